"""The paper's networks compute what their authors' code computes."""

import numpy as np
import pytest
import safetensors.torch
import torch

from contracts.fill import images
from stand_ins import CONTRACTS, checkpoint, tensors
from tetra_study.backbones.interface import Runtime
from tetra_study.backbones.registry import load_backbone
from tetra_study.data.embeddings import unit
from tetra_study.defence.saved import load_scenario
from tetra_study.errors import InputError

EXACT = Runtime(precision="fp32")
LAYOUTS = {
    "arcface-r50": "arcface_iresnet50",
    "arcface-r100": "arcface_iresnet100",
    "magface-r50": "magface_iresnet50",
    "magface-r100": "magface_iresnet100",
    "adaface-r50": "adaface_ir50",
    "adaface-r100": "adaface_ir101",
}


def assert_golden(embedding, layout):
    golden = np.load(CONTRACTS / "golden" / f"{layout}.npz")
    assert np.abs(unit(embedding) - golden["embedding"]).max() < 1e-4
    assert np.allclose(np.linalg.norm(embedding, axis=1), golden["norm"], rtol=1e-4)


@pytest.mark.parametrize(("name", "layout"), LAYOUTS.items())
def test_backbone(name, layout, tmp_path):
    file = checkpoint(layout, tmp_path / "weights.pth")
    assert_golden(load_backbone(name, file, EXACT).embed(images(112)), layout)
    file.unlink()


def test_magface_from_data_parallel_training(tmp_path):
    torch.save({"state_dict": tensors("magface_iresnet50", "module.features.")}, tmp_path / "w.pth")
    assert_golden(
        load_backbone("magface-r50", tmp_path / "w.pth", EXACT).embed(images(112)), "magface_iresnet50"
    )


def test_adaface_from_hugging_face_follows_its_stated_colour_order(tmp_path):
    file, settings = tmp_path / "model.safetensors", tmp_path / "pretrained_model" / "model.yaml"
    safetensors.torch.save_file(tensors("adaface_ir50", "model.net."), file)
    with pytest.raises(InputError, match="must give the color_space"):
        load_backbone("adaface-r50", file)

    settings.parent.mkdir()
    identities = set()
    for order, faces in [("BGR", images(112)), ("RGB", images(112)[..., ::-1])]:
        settings.write_text(f"color_space: {order}\n")
        backbone = load_backbone("adaface-r50", file, EXACT)
        assert_golden(backbone.embed(faces), "adaface_ir50")
        identities.add(backbone.identity)
    assert len(identities) == 2


def test_wrong_and_truncated_checkpoints_are_refused(tmp_path):
    file = checkpoint("arcface_iresnet50", tmp_path / "backbone.pth")
    for name, message in [
        ("arcface-r100", "missing"),
        ("magface-r50", "not the expected"),
        ("adaface-r50", "unexpected"),
    ]:
        with pytest.raises(InputError, match=message):
            load_backbone(name, file)
    file.write_bytes(file.read_bytes()[:1_000_000])
    with pytest.raises(InputError, match="truncated"):
        load_backbone("arcface-r50", file)


def test_the_authors_adapter_loads_as_a_scenario(tmp_path):
    golden = np.load(CONTRACTS / "golden" / "tetraloss_adapter.npz")
    published = load_scenario(checkpoint("tetraloss_adapter", tmp_path / "adapter.pt"))
    scores = published.scenario.scores(golden["input"], golden["input"])
    assert np.abs(scores - golden["embedding"] @ golden["embedding"].T).max() < 1e-4

    published.check("adaface-r100", "adaface-r100:any", 512)
    with pytest.raises(InputError, match="made for the backbone adaface-r100"):
        published.check("arcface-r100", "arcface-r100:any", 512)
