"""The bundled backbones, when their published weights are in the models folder."""

import numpy as np
import pytest

import samples
from contracts.fill import images
from tetra_study.backbones.interface import Runtime
from tetra_study.backbones.registry import load_backbone
from tetra_study.data.embeddings import load_embeddings
from tetra_study.files import shipped

pytestmark = pytest.mark.usefixtures("published_models")

# The first outputs for a picture with three unlike channels, which pins the colour order and the scaling.
EXPECTED = {
    "arcface-mbf": [0.46909, -0.23489, 0.36838, 0.35737],
    "casia-mbf": [0.12645, -0.08171, -0.15422, -0.03359],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_output_and_identity(name):
    backbone = load_backbone(name, runtime=Runtime(precision="fp32"))
    assert np.allclose(backbone.embed(images(112))[0, :4], EXPECTED[name], atol=1e-4)
    assert backbone.identity == load_embeddings(shipped(f"bundle/muct.{name}.npz")).backbone


def test_verify_needs_nothing_but_the_weights(cli):
    first, again, other = (samples.orl() / name for name in ("s1/1.png", "s1/3.png", "s2/1.png"))
    assert cli(f"verify {first} {again}").startswith("accept")
    assert cli(f"verify {first} {other}").startswith("reject")
