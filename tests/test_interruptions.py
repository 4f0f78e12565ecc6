"""Kills, rivals, damage, a full disk and huge inputs lose nothing.

`KILLS=20 make test-all` kills more often.
"""

import io
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tetra_study.files import write_text
from tetra_study.report.publishing import drafting, is_current, publish

PROGRAM = Path(sys.executable).with_name("tetra-study")
# Root writes anywhere, unless it gives that right up.
AS_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def start(*words, before=(), **options):
    environment = {**os.environ, "TETRA_STUDY_CACHE": "cache"}
    command = [*before, PROGRAM, *(words or ["run", "--protocol", "vendor.toml"])]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def finish(process, fails=False):
    said = process.communicate(timeout=400)[1]
    assert process.returncode == fails and "Traceback" not in said, said
    return said


def published():
    return {file: file.read_bytes() for file in Path("results").rglob("[!.]*") if file.is_file()}


@pytest.mark.whole
@pytest.mark.usefixtures("vendor")
def test_a_run_survives_whatever_happens_to_it():
    began = time.monotonic()
    finish(start())
    duration, good, results = time.monotonic() - began, published(), Path("results/results.csv")
    assert b"tetra2" in good[results]

    Path("results/record.json").unlink()  # so that each of the next runs has work to do
    good = published()
    full_disk = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))}
    assert "File too large" in finish(start(**full_disk), fails=True)
    Path("results").chmod(0o555)
    assert "Permission denied" in finish(start(before=AS_USER), fails=True)
    Path("results").chmod(0o755)
    assert published() == good

    rng = random.Random(os.environ.get("KILL_SEED", "0"))
    for turn in range(int(os.environ.get("KILLS", "1"))):
        shutil.rmtree("cache")
        Path("results/record.json").unlink(missing_ok=True)
        killed = start(start_new_session=True)
        time.sleep(rng.uniform(0.1, 0.95) * duration)
        with suppress(ProcessLookupError):
            os.killpg(killed.pid, signal.SIGKILL)
        killed.communicate()
        assert results.read_bytes() == good[results]

        results.unlink()
        for entry in sorted(Path("cache").rglob("[!.]*.npz"))[::5]:
            entry.write_bytes(entry.read_bytes()[: rng.randrange(entry.stat().st_size)])
        said = [finish(run) for run in [start() for _ in range(1 if turn else 2)]]
        assert results.read_bytes() == good[results]
        assert turn or sum("Nothing has changed" in one for one in said) == 1


@pytest.mark.parametrize("renames", range(4))
def test_a_kill_while_publishing_is_noticed_by_the_next_run(tmp_path, monkeypatch, renames):
    def run(key):
        with drafting(tmp_path) as draft:
            for name in ("report.html", "tables/a.csv"):
                write_text(draft / name, key)
            if key == "killed":
                replace, allowed = Path.replace, iter(range(renames))
                monkeypatch.setattr(Path, "replace", lambda *paths: [next(allowed), replace(*paths)])
            publish(draft, tmp_path, {"key": key}, [])

    run("old")
    with pytest.raises((StopIteration, RuntimeError)):
        run("killed")
    monkeypatch.undo()
    contents = {(tmp_path / name).read_text() for name in ("report.html", "tables/a.csv")}
    assert is_current(tmp_path, "old") == (contents == {"old"}) and not is_current(tmp_path, "killed")


def test_inputs_past_the_limits_are_refused_in_little_memory(cli):
    Path("huge.ppm").write_bytes(b"P6 100000 100000 255 ")
    Path("faces.csv").write_text("path,subject,role\na,1,probe\n")
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": (100_000, 1_000_000)}
    )
    with zipfile.ZipFile("wide.npz", "w") as archive:
        archive.writestr("embedding.npy", header.getvalue())
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))}
    refusals = {
        "the limit is 8,192": start("audit", "faces.csv", "--embeddings", "wide.npz", **capped),
        "exceeds limit": start("morph", "huge.ppm", "huge.ppm", "-o", "m.png", **capped),
    }
    for message, process in refusals.items():
        assert message in finish(process, fails=True)
