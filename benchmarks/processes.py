"""`metrics`, `verify` and `detect` as whole processes, against what a user would otherwise run."""

import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import polars

from benchmarks.timing import PEERS, PROGRAM, PYTHON, race, timed_commands
from tetra_study.faces.images import find_images
from tetra_study.files import home


def write_scores(file: Path, count: int) -> None:
    """Write a score file, a million rows at a time."""
    rng, kinds = np.random.default_rng(0), polars.Series(["nonmated", "morph", "mated"])
    with file.open("wb") as stream:
        for start in range(0, count, 10**6):
            kind = rng.choice(3, min(count - start, 10**6), p=[0.9, 0.05, 0.05])
            rows = polars.DataFrame({"kind": kinds.gather(kind), "score": rng.normal(kind, 0.5)})
            rows.write_csv(stream, include_header=not start, float_precision=6)


def _metrics(folder: Path, count: int) -> pd.DataFrame:
    write_scores(folder / "scores.csv", count)
    commands = {"ours": [[PROGRAM, "metrics", "scores.csv"]] * 3}
    if count <= 20 * 10**6:
        commands["pandas and scikit-learn"] = [[PYTHON, PEERS / "scikit_metrics.py", "scores.csv"]] * 3
    times = timed_commands(commands, folder)
    return race(f"`metrics`, {count:,} rows", None, times.pop("ours"), times)


def _one_call(folder: Path, command: str, photos_taken: int) -> pd.DataFrame:
    """Give each call photos that the cache has not seen. Only the first finds the cache empty."""
    photos = iter(sorted((home("data") / "muct").glob("*qa*")))
    first, *later = ([PROGRAM, *command.split(), *islice(photos, photos_taken)] for _ in range(8))
    shutil.rmtree(folder / "cache", ignore_errors=True)
    cold = timed_commands({"The first time": [first]}, folder)
    imports = [[PYTHON, "-c", "import torch, cv2"]] * len(later)
    times = timed_commands({"ours": later, "`import torch, cv2`": imports}, folder)
    return race(f"`{command}`", None, times.pop("ours"), times, cold)


def _many_photos(folder: Path) -> pd.DataFrame:
    (folder / "photos").mkdir()
    for photo in find_images(home("data") / "muct")[-1000:]:
        shutil.copy(photo, folder / "photos")
    loop = [PYTHON, PEERS / "transformers_loop.py"]
    commands = {
        "ours": [[PROGRAM, "detect", "photos", "-o", "found.csv"]],
        "`transformers`, the same networks": [[*loop, "same", "photos"]],
        "`transformers`, all of DINOv2 at 224 px": [[*loop, "whole", "photos"]],
    }
    times = timed_commands(commands, folder)
    return race("`detect`, 1,000 photos", None, times.pop("ours"), times)


def table(folder: Path) -> pd.DataFrame:
    """Race each command."""
    races = [_metrics(folder, count) for count in (10_000, 4 * 10**6, 20 * 10**6, 100 * 10**6)]
    photos_taken = {"verify --scenario original": 2, "verify": 2, "detect": 1}
    races += [_one_call(folder, command, count) for command, count in photos_taken.items()]
    return pd.concat([*races, _many_photos(folder)])
