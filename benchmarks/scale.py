"""Operating points and intervals for ever more people: copies of MUCT, each turned at random in embedding space."""

import math
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import apart, peak_memory
from tetra_study.data.splits import Split
from tetra_study.defence.scenarios import ORIGINAL
from tetra_study.files import Array
from tetra_study.metrics.estimates import measure, summarise
from tetra_study.metrics.rates import POINTS
from tetra_study.parallel import cores
from tetra_study.study.experiments import open_experiment
from tetra_study.study.scoring import from_split


def _enlarged(copies: float) -> Split:
    rng = np.random.default_rng(0)
    test = open_experiment("lfw-to-muct", "arcface-mbf").splits["test"]
    frames, vectors = [], []
    for copy in range(math.ceil(copies)):
        part = test.of_people(test.people.index[: round(min(copies - copy, 1) * len(test.people))])
        names = part.rows[["path", "subject", "subject2", "source", "source2", "family"]]
        frames.append(part.rows.assign(**names.mask(names != "", f"{copy}/" + names)))
        vectors.append(part.embedding @ np.linalg.qr(rng.normal(size=(128, 128)))[0].astype(np.float32))
    return Split(pd.concat(frames, ignore_index=True), np.concatenate(vectors))


def _one_size(copies: float) -> dict[str, str]:
    split, products = _enlarged(copies), []
    start = time.perf_counter()
    scored = from_split(split, ORIGINAL)
    listed, scorer = time.perf_counter(), scored.nonmated.scorer

    def watched(rows: Array, columns: Array) -> Array:
        before = time.thread_time()
        block = scorer(rows, columns)
        products.append(time.thread_time() - before)
        return block

    scored = replace(scored, nonmated=replace(scored.nonmated, scorer=watched))
    scored.points([1e-2, 1e-3, 1e-4, 1e-5], [0.01, 0.05])
    pointed, share, memory = time.perf_counter(), sum(products) / cores(), peak_memory()
    summarise(measure(scored, POINTS))
    return {
        "Non-mated comparisons": f"{len(scored.nonmated):,}",
        "Mated and morph scores, s": f"{listed - start:.2f}",
        "Operating points, s": f"{pointed - listed:.2f}",
        "Of that, matrix product": f"{share / (pointed - listed):.0%}",
        "Peak MiB": f"{memory:,.0f}",
        "Intervals, s": f"{time.perf_counter() - pointed:.1f}",
        "Peak MiB with them": f"{peak_memory():,.0f}",
    }


def table(_: Path) -> pd.DataFrame:
    """Measure at 1, 10 and 100 times the headline's comparisons, and above a billion."""
    return pd.DataFrame([apart(_one_size, times**0.5) for times in (1, 10, 100, 450)])
