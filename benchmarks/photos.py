"""Photos on disk to embeddings, against the usual loop with the same two networks."""

import logging
import shutil
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pandas as pd

from benchmarks.timing import Work, apart, race, timed
from tetra_study.faces.alignment import TEMPLATE
from tetra_study.faces.images import find_images
from tetra_study.files import home
from tetra_study.sources import weights_file


def _twelve_megapixels(files: list[Path], folder: Path) -> list[Path]:
    """Enlarge photos to a phone's 3000 × 4000, with a sensor's noise so that they compress as poorly."""
    noise = np.random.default_rng(0).normal(0, 3, (4000, 3000, 1)).astype(np.float32)
    for file in files:
        large = cv2.resize(cv2.imread(str(file))[:, 169:-169], (3000, 4000), interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(
            str(folder / file.name),
            (large + noise).clip(0, 255).astype(np.uint8),
            [cv2.IMWRITE_JPEG_QUALITY, 92],
        )
    return [folder / file.name for file in files]


def _export(file: Path) -> None:
    from benchmarks.networks import export

    export("arcface-mbf", file)


def _usual_loop(files: list[Path], model: Path) -> Work:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    detector, options = (
        cv2.FaceDetectorYN.create(str(weights_file("yunet")), "", (640, 640), 0.7),
        onnxruntime.SessionOptions(),
    )
    options.add_session_config_entry(
        "session.intra_op.allow_spinning", "0"
    )  # it would take a core from OpenCV
    session = onnxruntime.InferenceSession(model, options)

    def work() -> None:
        for file in files:
            image = cv2.imread(str(file))
            scale = min(640 / max(image.shape), 1)
            small = cv2.resize(image, None, fx=scale, fy=scale)
            detector.setInputSize(small.shape[1::-1])
            points = detector.detect(small)[1][0, 4:14].reshape(5, 2) / scale
            face = cv2.warpAffine(
                image, cv2.estimateAffinePartial2D(points, TEMPLATE, method=cv2.LMEDS)[0], (112, 112)
            )
            session.run(None, {"faces": cv2.dnn.blobFromImage(face, swapRB=True)})

    return work


def _ours(files: list[Path]) -> Work:
    from tetra_study.backbones.interface import Runtime
    from tetra_study.backbones.registry import load_backbone
    from tetra_study.study.extraction import embed_photos

    logging.disable(logging.WARNING)
    backbone = load_backbone("arcface-mbf", runtime=Runtime("cpu"))

    def work() -> str:
        failed = embed_photos(files, [backbone])[0].failed.sum()
        shutil.rmtree(home("cache") / "embeddings")
        return f"{failed} failed" if failed else ""

    return work


def table(folder: Path) -> pd.DataFrame:
    """Race at three sizes."""
    apart(_export, folder / "model.onnx")
    portraits = find_images(home("data") / "frll" / "smiling_front")
    inputs = {
        "250 px (LFW)": find_images(home("data") / "lfw")[::50][:256],
        "1350 px (FRLL)": portraits,
        "12 megapixels": _twelve_megapixels(portraits[:24], folder),
    }
    races = []
    for name, files in inputs.items():
        times = timed(
            {
                "ours": partial(_ours, files),
                "The usual loop": partial(_usual_loop, files, folder / "model.onnx"),
            }
        )
        races.append(race(name, len(files), times.pop("ours"), times))
    return pd.concat(races)
