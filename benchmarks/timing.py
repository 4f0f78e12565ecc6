"""Time contenders one after the other, each in a process of its own with an empty cache."""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Work = Callable[[], str | None]  # what is timed; it may return a remark
Entry = Callable[[], Work]  # what sets it up
Timing = tuple[float, float, str]  # seconds, peak MiB, remark
Command = Sequence[str | Path]

PEERS = Path(__file__).with_name("peers")
PYTHON = Path(sys.executable)
PROGRAM = PYTHON.with_name("tetra-study")


def peak_memory(who: int = resource.RUSAGE_SELF) -> float:
    """Return the peak of this process, or of its largest child, in MiB."""
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _with_empty_cache(function: Callable[..., Any], *arguments: Any) -> Any:
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TETRA_STUDY_CACHE=cache, TQDM_DISABLE="1")
        return function(*arguments)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a fresh process."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([])
    os.environ["TQDM_DISABLE"] = "1"
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_with_empty_cache, function, *arguments).result()


def _timed(entry: Entry, warm: bool) -> Timing:
    work, times = entry(), list[float]()
    if warm:
        work()
    while sum(times) < 2:
        start = time.perf_counter()
        remark = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), peak_memory(), remark or ""


def timed(entries: Mapping[str, Entry], warm: bool = True) -> dict[str, Timing]:
    """Return each entry's median time over at least two seconds, after one untimed call if `warm`."""
    return {name: apart(_timed, entry, warm) for name, entry in entries.items()}


def _run(command: Command, folder: Path) -> tuple[float, float]:
    os.environ["TETRA_STUDY_CACHE"], start = str(folder / "cache"), time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True)
    seconds = time.perf_counter() - start
    if done.returncode and not done.stdout.startswith(b"reject"):
        raise RuntimeError(done.stderr.decode())
    return seconds, peak_memory(resource.RUSAGE_CHILDREN)


def timed_commands(contenders: Mapping[str, Sequence[Command]], folder: Path) -> dict[str, Timing]:
    """Return the median time of each contender's commands. They take turns, in `folder` and with its cache."""
    turns = [[apart(_run, one, folder) for one in turn] for turn in zip(*contenders.values(), strict=True)]
    medians = np.median(turns, axis=0).tolist()
    return {name: (*median, "") for name, median in zip(contenders, medians, strict=True)}


def race(
    stage: str,
    count: int | None,
    ours: Timing,
    peers: Mapping[str, Timing],
    others: Mapping[str, Timing] | None = None,
) -> pd.DataFrame:
    """Tabulate the rates for `count` items, or else the seconds. Each ratio is to the fastest of the `peers`."""

    def shown(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    best, rows = min((seconds for seconds, *_ in peers.values()), default=None), []
    for name, (seconds, memory, remark) in {"**tetra-study**": ours, **peers, **(others or {})}.items():
        speed = shown(count / seconds if count else seconds)
        ratio = f"{shown(round(best / seconds, 2))}×" if best else ""
        rows.append(["" if rows else stage, name, speed, ratio, f"{memory:,.0f}", remark])
    unit = "Per second" if count else "Seconds"
    return pd.DataFrame(rows, columns=["Input", "Contender", unit, "Ratio", "Peak MiB", "Remark"])
