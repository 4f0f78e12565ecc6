"""Files shaped like the publishers' checkpoints and databases, for what cannot be shipped."""

import argparse
import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image

import samples
from contracts.fill import fill
from tetra_study import demo
from tetra_study.sources import sources

CONTRACTS = Path(__file__).parent / "contracts"
QUICK = "\n[recipe]\nhidden = 32\nepochs = 3\nepoch_batches = 10\n"


def tensors(layout, prefix=""):
    filled = fill(json.loads((CONTRACTS / "layouts" / f"{layout}.json").read_text()))
    return {prefix + name: torch.from_numpy(values) for name, values in filled.items()}


def checkpoint(layout, path):
    """Save a layout as its publisher does: wrapper, prefix, classifier and all."""
    head = torch.zeros(9, 512)
    if layout.startswith("magface"):
        stored = {
            "epoch": 25,
            "state_dict": {**tensors(layout, "features.module."), "parallel_fc.weight": head},
        }
    elif layout.startswith("adaface"):
        settings = {
            "hyper_parameters": argparse.Namespace(lr=0.1),
            "callbacks": {json.JSONDecoder: {"best": 1}},
        }
        stored = {"state_dict": {**tensors(layout, "model."), "head.kernel": head}, **settings}
    else:
        stored = tensors(layout)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.save(stored, path)
    return Path(path)


def lay_out(people, names):
    """Copy ORL photos to the paths in `names`, in which {0} is the person's number."""
    for person in people:
        for photo, name in zip(sorted(samples.orl().glob(f"s{person}/*.png")), names, strict=False):
            target = Path(name.format(person))
            target.parent.mkdir(parents=True, exist_ok=True)
            Image.open(photo).convert("RGB").save(target, quality=95)


def random_arcface_mbf(folder):
    """Write a MobileFaceNet with random weights, and return the entry that takes it for `arcface-mbf`."""
    network = demo.random_mobilefacenet().eval()
    values = []
    for layer in network.modules():  # in the order of ncnn's files
        if isinstance(layer, torch.nn.Conv2d):
            values += [torch.zeros(1), layer.weight, layer.bias]
        elif isinstance(layer, torch.nn.BatchNorm2d):
            values += [layer.weight, layer.running_mean, layer.running_var + layer.eps, layer.bias]
        elif isinstance(layer, torch.nn.PReLU):
            values.append(layer.weight)
    file = Path(folder, "random.bin").absolute()
    torch.cat([one.detach().flatten() for one in values if one is not None]).numpy().tofile(file)
    return replace(sources()[0]["arcface-mbf"], file=str(file), sha256="")


def use_random_arcface_mbf():
    sources()[0]["arcface-mbf"] = random_arcface_mbf(".")


def run_examples(notebook):
    """Run a notebook with the test models in place of those that it would download. Tells whether it passed."""
    import nbdev.test

    with tempfile.TemporaryDirectory() as folder:
        if re.search(r"PerceptualLoss\(\)|CompactSpace\(", notebook.read_text()):
            sources()[0]["arcface-mbf"] = random_arcface_mbf(folder)
        if "dinov2" in notebook.read_text():
            samples.dinov2()
        demo.BACKBONE = str(samples.sface())
        return nbdev.test.test_nb(notebook)[0]
