"""The study from the command line, with FRLL at hand so that it draws its faces."""

import shutil
from pathlib import Path

import pandas as pd

from benchmarks.timing import PROGRAM, timed_commands


def table(folder: Path) -> pd.DataFrame:
    """Run the default study and the full one, each from an empty cache."""
    times = timed_commands({"`run`, from an empty cache": [[PROGRAM, "run"]]}, folder)
    times |= timed_commands({"`run`, when nothing has changed": [[PROGRAM, "run"]] * 5}, folder)
    shutil.rmtree(folder / "cache")
    times |= timed_commands({"`run --full`, from an empty cache": [[PROGRAM, "run", "--full"]]}, folder)
    rows = [(name, f"{seconds:,.1f}", f"{memory:,.0f}") for name, (seconds, memory, _) in times.items()]
    return pd.DataFrame(rows, columns=["Command", "Seconds", "Largest process, MiB"])
