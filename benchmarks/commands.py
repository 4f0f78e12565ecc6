"""The other commands, each from a cold process, on a small and a large input."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import PROGRAM, timed_commands
from tetra_study.faces.images import find_images
from tetra_study.files import home

COMMANDS = {
    "`--help`": "--help",
    "`map`, 100 morphs on 4 systems": "map 100 info.json",
    "`map`, 20,000 morphs": "map 20000 info.json",
    "`embed`, 1 photo": "embed host.jpg -o e.npz",
    "`manifest`, 612 photos": "manifest frll DATA/frll -o frll.csv",
    "`manifest`, 3,755 photos": "manifest muct DATA/muct -o muct.csv",
    "`embed`, 3,755 photos": "embed muct.csv -o e.npz",
    "`audit`, 612 photos": "audit frll.csv",
    "`audit`, 3,755 embeddings": "audit muct.csv --embeddings e.npz",
    "`morph`, 1 pair at 1350 px": "morph host.jpg guest.jpg -o morph.png",
    "`morph`, 751 pairs at 640 px": "morph muct.csv --embeddings e.npz --tool splice -o set",
    "`score`, 1 pair": "score 1-pairs.csv -o out.csv",
    "`score`, 374,544 pairs of 612 photos": "score 612-pairs.csv -o out.csv",
    "`train --scenario tetra`": "train -o saved",
}


def _write_inputs(folder: Path) -> None:
    rng, photos = np.random.default_rng(0), find_images(home("data") / "frll")
    shutil.copy(photos[102], folder / "host.jpg")
    shutil.copy(photos[104], folder / "guest.jpg")
    pd.Series({system: [0.5, True] for system in "ABCD"}).to_json(folder / "info.json")
    for count in (100, 20_000):
        (folder / str(count)).mkdir()
        for system in "ABCD":
            attempts = pd.DataFrame(
                rng.random((2 * count, 10)), pd.MultiIndex.from_product([range(count), ["x", "y"]])
            )
            attempts.to_csv(
                folder / str(count) / f"{system}.txt", sep="\t", header=False, float_format="%.4f"
            )
    for count in (1, len(photos)):
        pairs = pd.MultiIndex.from_product([list(map(str, photos[:count]))] * 2, names=["reference", "probe"])
        pairs.to_frame().to_csv(folder / f"{count}-pairs.csv", index=False)


def table(folder: Path) -> pd.DataFrame:
    """Run each command once, in order, with one cache that starts empty."""
    _write_inputs(folder)
    commands = {
        name: [[PROGRAM, *(word.replace("DATA", str(home("data"))) for word in command.split())]]
        for name, command in COMMANDS.items()
    }
    times = timed_commands(commands, folder)
    rows = [(name, f"{seconds:.1f}", f"{memory:,.0f}") for name, (seconds, memory, _) in times.items()]
    return pd.DataFrame(rows, columns=["Command", "Seconds", "Peak MiB"])
