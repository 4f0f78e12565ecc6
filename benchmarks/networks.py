"""Aligned faces to embeddings. The ResNets have random weights, which cost the same time as real ones.

Each contender imports its own library, so that no other one counts in its memory.
"""

import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import Work, apart, race, timed
from tetra_study.backbones import eight_bits
from tetra_study.backbones.interface import Runtime
from tetra_study.backbones.registry import load_backbone
from tetra_study.data.embeddings import unit
from tetra_study.files import Array, home
from tetra_study.sources import weights_file

FACES = {"arcface-mbf": 128, "adaface-r50": 16, "adaface-r100": 16}
Embed = Callable[[Array], Array]


def _weights(name: str, folder: Path) -> Path:
    return weights_file(name) if name == "arcface-mbf" else folder / f"{name}.pt"


def _network(name: str) -> Any:
    import torch

    from tetra_study.backbones.iresnet import ADAFACE, IResNet
    from tetra_study.backbones.mobilefacenet import load_arcface_mbf

    torch.manual_seed(0)
    if name == "arcface-mbf":
        return load_arcface_mbf(weights_file(name))
    return IResNet(int(name.removeprefix("adaface-r")), ADAFACE).eval().requires_grad_(False)


def export(name: str, file: Path) -> None:
    """Write a network as ONNX, for the peers."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        example, batch = (torch.zeros(1, 3, 112, 112),), {"faces": {0: "n"}}
        torch.onnx.export(
            _network(name), example, file, dynamo=False, input_names=["faces"], dynamic_axes=batch
        )


def _prepare(name: str, folder: Path) -> None:
    """Write the faces and the weights, and do each contender's one-time translation."""
    import torch

    from tetra_study.faces.alignment import align
    from tetra_study.faces.detection import Detector
    from tetra_study.faces.images import find_images

    detect, files = Detector(), find_images(home("data") / "lfw")[::80]
    faces = np.stack([align(*detect.in_file(file)) for file in files[: FACES[name]]])
    torch.save(_network(name).state_dict(), folder / f"{name}.pt")
    export(name, folder / "float.onnx")
    np.savez(folder / "faces.npz", faces=faces, exact=_onnxruntime(name, folder)(faces))
    for precision in ("auto", "int8"):
        _ours(name, folder, Runtime("cpu", precision))(faces[:1])


def _eager(name: str, _: Path) -> Embed:
    import torch

    from tetra_study.backbones.in_torch import fold_batch_norms

    network = _network(name)
    fold_batch_norms(network)
    network.to(memory_format=torch.channels_last)

    def embed(faces: Array) -> Array:
        with torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
            batches = torch.tensor(faces).permute(0, 3, 1, 2).float().split(8)
            return torch.cat([network(batch) for batch in batches]).float().numpy()

    return embed


def _onnxruntime(_: str, folder: Path) -> Embed:
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "float.onnx")

    def embed(faces: Array) -> Array:
        batches = np.split(np.ascontiguousarray(faces.transpose(0, 3, 1, 2), np.float32), len(faces) // 8)
        return np.concatenate([session.run(None, {"faces": batch})[0] for batch in batches])

    return embed


def _ours(name: str, folder: Path, runtime: Runtime) -> Embed:
    os.environ["TETRA_STUDY_CACHE"] = str(folder / "cache")
    eight_bits.LEAST_COSINE = 0  # time it even where it would refuse
    return load_backbone(name, _weights(name, folder), runtime).embed


def _entry(contender: Callable[[str, Path], Embed], name: str, folder: Path) -> Work:
    embed, (faces, exact) = contender(name, folder), np.load(folder / "faces.npz").values()
    embed(faces)  # with the untimed call, this gets int8 past its check
    return lambda: f"lowest cosine {(unit(embed(faces)) * unit(exact)).sum(1).min():.5f}"


def _products() -> Work:
    matrix = np.ones((2000, 2000), np.float32)
    return lambda: f"GFLOP, on {len(matrix @ matrix):,} rows"


def table(folder: Path) -> pd.DataFrame:
    """Race each network, and measure the processor's limit."""
    import torch

    runtimes = {"ours": Runtime("cpu"), "tetra-study, int8": Runtime("cpu", "int8")}
    if torch.cuda.is_available():
        runtimes["tetra-study, CUDA"] = Runtime("cuda")
    contenders = {"PyTorch": _eager, "ONNX Runtime": _onnxruntime}
    contenders |= {label: partial(_ours, runtime=runtime) for label, runtime in runtimes.items()}
    races = []
    for name, count in FACES.items():
        apart(_prepare, name, folder)
        times = timed({label: partial(_entry, one, name, folder) for label, one in contenders.items()})
        peers = {label: times.pop(label) for label in ("PyTorch", "ONNX Runtime")}
        races.append(race(name, count, times.pop("ours"), peers, times))
    limit = timed({"NumPy": _products})
    return pd.concat(
        [*races, race("Matrix product", 16, limit["NumPy"], limit)[1:].assign(Input="Matrix product")]
    )
