"""Whole-frame landmark morphs from files to files, against warping triangle by triangle. Landmarks are not timed."""

import shutil
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import Delaunay

from benchmarks.timing import Work, race, timed
from tetra_study.faces.images import find_images
from tetra_study.faces.mesh import COARSE
from tetra_study.files import Array, home
from tetra_study.morphs.pairs import plan_morphs
from tetra_study.morphs.sets import Morpher, make_morphs


def _pairs(files: list[Path]) -> pd.DataFrame:
    return pd.DataFrame({"source": list(map(str, files)), "source2": list(map(str, files[1:] + files[:1]))})


def _by_triangles(images: list[Array], shapes: list[Array], flags: int) -> Array:
    mean, morph = (shapes[0] + shapes[1]) / 2, np.zeros(images[0].shape, np.float32)
    sources = [image.astype(np.float32) for image in images]
    for corners in Delaunay(mean).simplices:
        left, top, width, height = cv2.boundingRect(mean[corners])
        target, patches = mean[corners] - np.float32([left, top]), []
        for source, shape in zip(sources, shapes, strict=True):
            x, y, across, down = cv2.boundingRect(shape[corners])
            transform = cv2.getAffineTransform(shape[corners] - np.float32([x, y]), target)
            patch = source[y : y + down, x : x + across]
            patches.append(
                cv2.warpAffine(
                    patch, transform, (width, height), None, flags, borderMode=cv2.BORDER_REFLECT_101
                )
            )
        mask = cv2.fillConvexPoly(
            np.zeros((height, width, 3), np.float32), target.astype(np.int32), (1, 1, 1)
        )
        window = morph[top : top + height, left : left + width]
        window[:] = window * (1 - mask) + (0.5 * patches[0] + 0.5 * patches[1]) * mask
    return morph.astype(np.uint8)


def _peer(files: list[Path], folder: Path, flags: int) -> Work:
    morpher, shapes = Morpher(), {}
    for file in files:
        face = morpher.face(file)
        corner = np.array(face.image.shape[1::-1]) - 1
        rim = [corner * (x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1) if (x, y) != (0.5, 0.5)]
        shapes[str(file)] = np.vstack([face.mesh.xy[COARSE].clip(0, corner), rim]).astype(np.float32)

    def work() -> None:
        for number, pair in enumerate(_pairs(files).to_numpy()):
            morph = _by_triangles([cv2.imread(file) for file in pair], [shapes[file] for file in pair], flags)
            cv2.imwrite(str(folder / f"{number}.jpg"), morph)

    return work


def _ours(files: list[Path], folder: Path) -> Work:
    morpher, planned = Morpher(), plan_morphs(_pairs(files), ["blend"])
    photos = pd.DataFrame({"path": planned["source"], "file": planned["source"]})

    def work() -> None:
        make_morphs(planned, photos, folder, morpher=morpher)
        shutil.rmtree(folder / "blend")

    return work


def table(folder: Path) -> pd.DataFrame:
    """Race at two sizes."""
    inputs = {
        "480 × 640 (MUCT)": sorted((home("data") / "muct").glob("i???qa*"))[:64],
        "1350 px (FRLL)": find_images(home("data") / "frll" / "neutral_front")[:16],
    }
    races = []
    for name, files in inputs.items():
        ours, linear, cubic = timed(
            {
                "ours": partial(_ours, files, folder),
                "linear": partial(_peer, files, folder, cv2.INTER_LINEAR),
                "cubic": partial(_peer, files, folder, cv2.INTER_CUBIC),
            }
        ).values()
        races.append(
            race(
                name, len(files), ours, {"Triangles, bilinear": linear}, {"Triangles, cubic like ours": cubic}
            )
        )
    return pd.concat(races)
