"""Every export of one network gives that network's embeddings, and another kind of model is refused."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
import torch
from onnxruntime import quantization

import samples
from stand_ins import lay_out
from tetra_study.backbones.in_torch import choose_device
from tetra_study.backbones.interface import Runtime
from tetra_study.backbones.registry import load_backbone
from tetra_study.data.embeddings import unit
from tetra_study.errors import InputError

rng = np.random.default_rng(0)
FACES = rng.integers(0, 256, (5, 112, 112, 3), dtype=np.uint8)
KERNEL = rng.normal(size=(2, 3, 28, 28)).astype(np.float32)
SCALED = (torch.tensor(FACES).permute(0, 3, 1, 2) - 127.5) / 127.5
EXPECTED = unit(torch.conv2d(SCALED, torch.tensor(KERNEL), stride=28).flatten(1).numpy())

AS_IT_IS = "y = Identity(x)"
SCALING = "f = Cast<to=1>(x)\n half = Constant<value=float{127.5}>()\n c = Sub(f, half)\n y = Div(c, half)"


def export(takes="float[n,3,112,112]", first=AS_IT_IS, gives="float[n,32] vector", **saving):
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 13]>
        net ({takes} x) => ({gives}) {{
            {first}
            maps = Conv<strides=[28,28]>(y, kernel)
            vector = Flatten(maps)
            length = ReduceL2<axes=[1]>(vector)
            logits = Softmax(vector)
        }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(KERNEL, "kernel"))
    onnx.save(model, "net.onnx", **saving)
    return "net.onnx"


def cosine(file):
    return (unit(load_backbone(file).embed(FACES)) * EXPECTED).sum(1).min()


@pytest.mark.usefixtures("cli")
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"takes": "float[4,3,112,112]"},
        {"takes": "float16[n,3,112,112]", "first": "y = Cast<to=1>(x)"},
        {"takes": "uint8[n,3,112,112]", "first": SCALING},
        {"first": "s = Shape(x)\n one = Div(s, s)\n same = Mul(s, one)\n y = Reshape(x, same)"},
        {"gives": "float[n,1] length, float[n,32] vector"},
    ],
)
def test_exports(changes):
    assert cosine(export(**changes)) > 0.9999


class Calibration(quantization.CalibrationDataReader):
    """One batch for ONNX Runtime's static quantiser."""

    def __init__(self, batch):
        self.batches = iter([{"x": batch}])

    def get_next(self):
        """Return the batch, and then nothing."""
        return next(self.batches, None)


@pytest.mark.usefixtures("cli")
@pytest.mark.parametrize("first", [AS_IT_IS, SCALING])
def test_what_onnx_runtime_quantised(first):
    unsigned = {"weight_type": quantization.QuantType.QUInt8}
    quantization.quantize_dynamic(export(first=first), "dynamic.onnx", **unsigned)
    batch = SCALED.numpy() if first == AS_IT_IS else SCALED.numpy() * 127.5 + 127.5
    quantization.quantize_static(
        "net.onnx",
        "static.onnx",
        Calibration(batch),
        activation_type=quantization.QuantType.QUInt8,
        **unsigned,
    )
    assert min(cosine("dynamic.onnx"), cosine("static.onnx")) > 0.99


@pytest.mark.usefixtures("cli")
def test_an_unclear_output_must_be_named():
    with pytest.raises(InputError, match="each of logits, vector could be the embedding"):
        load_backbone(export(gives="float[n,32] logits, float[n,32] vector"))
    Path("net.toml").write_text("channels = 'rgb'\nmean = 127.5\nscale = 127.5\noutput = 'vector'")
    assert cosine("net.onnx") > 0.9999


def test_other_models_are_refused(cli):
    with pytest.raises(InputError, match="is no face recogniser"):
        load_backbone(export(gives="float[n,1] length"))
    with pytest.raises(InputError, match="face recogniser"):
        load_backbone(samples.environment()["TETRA_STUDY_DETECTOR"])


def test_no_output_replaces_a_part_of_the_model(cli):
    lay_out([1], ["a.png"])
    export(save_as_external_data=True, location="net.data")
    Path("net.toml").write_text("channels = 'rgb'\nmean = 127.5\nscale = 127.5")
    for part in ("net.onnx", "net.data", "net.toml"):
        assert "also an input" in cli(f"embed a.png --backbone net.onnx -o {part}", fails=True)
    assert cosine("net.onnx") > 0.9999


def test_an_identity_that_saved_scenarios_hold_stays():
    assert load_backbone(samples.sface()).identity == "onnx:29491ccf871f9c47"


def test_a_gpu_that_this_build_cannot_use_is_passed_over(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device(Runtime()).type == "cpu"
    with pytest.raises(InputError, match="no GPU that it can use"):
        choose_device(Runtime("cuda"))
