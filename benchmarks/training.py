"""The headline protocol's four adapters, against a plain DataLoader loop that stops at the same validation loss."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.timing import Work, race, timed
from tetra_study.data.splits import Split
from tetra_study.defence.adapter import Adapter
from tetra_study.defence.quadruplets import Quadruplets
from tetra_study.defence.recipe import Recipe
from tetra_study.defence.scenarios import loss_methods
from tetra_study.defence.training import train_adapter
from tetra_study.parallel import in_threads
from tetra_study.study.experiments import prepare_experiment

LOSSES = loss_methods()


def _splits() -> list[Split]:
    return list(prepare_experiment("lfw-to-muct", "arcface-mbf", test=False)().splits.values())


def _ours(reached: Path) -> Work:
    train, validation = _splits()

    def work() -> str:
        order = sorted(LOSSES, key=lambda name: not name.endswith("2"))
        states = in_threads(lambda name: train_adapter(LOSSES[name], train, validation, Recipe(), 0), order)
        losses = {name: state["history"][:, 1].min() for name, state in zip(order, states, strict=True)}
        reached.write_text(json.dumps(losses))
        return f"mean loss {np.mean(list(losses.values())):.3f}"

    return work


def _plain_loop(name: str, train: Split, validation: Split, goal: float) -> float:
    torch.manual_seed(0)
    recipe, rng, criterion = Recipe(), np.random.default_rng(0), LOSSES[name].function()
    adapter, sampler = Adapter(train.embedding.shape[1], recipe.hidden), Quadruplets(train, any_anchor=True)
    optimiser = torch.optim.SGD(adapter.parameters(), recipe.learning_rate, recipe.momentum, nesterov=True)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, recipe.decay_epochs, recipe.decay)
    roles, lowest = LOSSES[name].takes, np.inf

    def loader(split: Split, rows: dict[str, np.ndarray]) -> DataLoader:
        columns = [torch.tensor(split.embedding[rows[role]]) for role in roles]
        return DataLoader(TensorDataset(*columns), recipe.batch_size)

    def loss(batch: list[torch.Tensor]) -> torch.Tensor:
        inputs = dict(zip(roles, batch, strict=True))
        through = [role for role in roles if not role.startswith("positive")]
        outputs = adapter(torch.cat([inputs[role] for role in through])).chunk(len(through))
        return criterion(**inputs | dict(zip(through, outputs, strict=True)))

    held_out = loader(validation, Quadruplets(validation).draw(4096, np.random.default_rng(0)))
    for _ in range(3 * recipe.decay_epochs):  # as long as ours runs
        adapter.train()
        for batch in loader(train, sampler.draw(recipe.epoch_batches * recipe.batch_size, rng)):
            optimiser.zero_grad()
            loss(batch).backward()
            optimiser.step()
        schedule.step()
        adapter.eval()
        with torch.no_grad():
            lowest = min(lowest, np.mean([loss(batch).item() for batch in held_out]))
        if lowest <= goal:
            break
    return lowest


def _peer(reached: Path) -> Work:
    splits, goals = _splits(), json.loads(reached.read_text())
    return lambda: (
        f"mean loss {np.mean([_plain_loop(name, *splits, goal) for name, goal in goals.items()]):.3f}"
    )


def table(folder: Path) -> pd.DataFrame:
    """Race once, since each side takes many seconds."""
    reached = folder / "losses.json"
    times = timed({"ours": partial(_ours, reached), "DataLoader loop": partial(_peer, reached)}, warm=False)
    return race("Four adapters", len(LOSSES), times.pop("ours"), times)
