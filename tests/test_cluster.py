"""Two worker processes on loopback give the local results, though one is killed in the middle of each job."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stand_ins import lay_out
from tetra_study.cluster import use_cluster
from tetra_study.data.embeddings import load_embeddings
from tetra_study.report.runner import run_study
from tetra_study.study.experiments import open_experiment
from tetra_study.study.results import evaluate
from tetra_study.study.variants import KEY


@contextmanager
def losing_a_worker(client):
    def kill():
        for _ in range(3000):
            if busy := [worker for worker, tasks in client.processing().items() if tasks]:
                time.sleep(0.5)
                return os.kill(processes[busy[0]], signal.SIGKILL)
            time.sleep(0.02)
        raise AssertionError("no work reached the cluster")

    client.wait_for_workers(2)
    processes = client.run(os.getpid)
    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(kill)
        yield client.scheduler.address
        killed.result()


@pytest.mark.whole
def test_morphing_and_embedding(cli, sface, client, monkeypatch):
    lay_out(range(1, 41), [f"faces/p{{0}}/{n}.png" for n in range(5)])
    cli("manifest folders faces -o faces.csv")
    cli(f"embed faces.csv --backbone {sface} -o faces.npz")
    morph = "morph faces.csv --embeddings faces.npz --tool blend --tool hull"
    cli(f"{morph} -o here")
    cli(f"embed here/manifest.csv --backbone {sface} -o here.npz")

    monkeypatch.setenv("TETRA_STUDY_CACHE", "other-cache")
    with losing_a_worker(client) as address:
        cli(f"{morph} -o there --scheduler {address}")
    with losing_a_worker(client) as address:
        cli(f"embed there/manifest.csv --backbone {sface} -o there.npz --scheduler {address}")

    here, there = load_embeddings("here.npz"), load_embeddings("there.npz")
    assert len(here.path) == 280 and np.array_equal(here.path, there.path)
    assert np.array_equal(here.embedding, there.embedding, equal_nan=True)
    assert "is 92 × 112" in cli(
        f"embed faces --aligned --backbone {sface} -o e.npz --scheduler {address}", fails=True
    )


@pytest.mark.whole
@pytest.mark.usefixtures("vendor")
def test_the_grid_of_notebooks(client, monkeypatch):
    here = evaluate(open_experiment("vendor.toml", "vendor"), seeds=2)[0]
    monkeypatch.setenv("TETRA_STUDY_CACHE", "other-cache")
    with losing_a_worker(client) as address, use_cluster(address):
        run_study(["vendor.toml"], seeds=2)
    there = here[KEY].merge(pd.read_csv("results/results.csv"))
    pd.testing.assert_frame_equal(here, there, check_exact=True)
    assert len(list(Path("results/notebooks").glob("*00_seed.ipynb"))) == 2


def test_an_address_that_is_none(cli):
    assert "no Dask scheduler" in cli("run --scheduler nonsense://127.0.0.1", fails=True)
