"""What the notebooks cannot show with the example faces: real photos, and third parties' models."""

import numpy as np
import onnx
import pytest
import torch

import samples
from tetra_study.backbones.dlib import load_dlib
from tetra_study.backbones.interface import Runtime
from tetra_study.backbones.onnx_models import _scales_itself
from tetra_study.backbones.registry import load_backbone
from tetra_study.data.embeddings import unit
from tetra_study.databases.layouts import pose_errors
from tetra_study.detectors.registry import load_tuned
from tetra_study.faces.images import read_image
from tetra_study.faces.reading import FaceReader
from tetra_study.morphs.landmark_tools import splice
from tetra_study.morphs.ubo import load_ubo
from tetra_study.sources import shipped_weights
from tetra_study.study.extraction import embed_photos


def test_dlib_gives_what_compute_face_descriptor_gives():
    chip = (torch.arange(3 * 150 * 150) * 7 % 251).view(1, 150, 150, 3).permute(0, 3, 1, 2).float()
    found = load_dlib(samples.dlib()).describe(chip)[0, :4]
    assert found.tolist() == pytest.approx([-0.079727, 0.107574, 0.122607, -0.046716], abs=1e-5)


def test_sface_by_name_and_by_file():
    assert _scales_itself(onnx.load(samples.sface()).graph)
    assert load_backbone("sface", samples.sface()).identity == load_backbone(samples.sface()).identity


def test_a_turned_head_is_less_frontal():
    frontal, turned = pose_errors([samples.orl() / "s1" / "1.png", samples.orl() / "s1" / "5.png"])
    assert frontal < turned


def test_the_detector_scores_morphs_above_their_hosts():
    samples.dinov2()
    reader = FaceReader()
    hosts = [reader.face(samples.orl() / f"s{number}" / "1.png") for number in range(1, 9)]
    morphs = [reader.face_in(splice(host, hosts[number - 1])) for number, host in enumerate(hosts)]
    score = load_tuned(Runtime(precision="fp32"), shipped_weights("dinov2-tuning.safetensors"))
    assert (score(morphs) - score(hosts)).mean() > 1


def test_ubo_moves_from_host_to_guest_and_keeps_the_colours(monkeypatch):
    monkeypatch.syspath_prepend(samples.ubo())
    reddish = [read_image(samples.orl() / name / "1.png") // np.uint8([1, 2, 2]) for name in ("s1", "s5")]
    host, guest = (FaceReader().face(np.pad(one, [(30, 30), (30, 30), (0, 0)], "edge")) for one in reddish)
    morphs = [load_ubo(Runtime())(host, guest, alpha) for alpha in (0.1, 0.5, 0.9)]

    (table,) = embed_photos([host.image, guest.image, *morphs], load_backbone(samples.sface()), checked=False)
    vectors = unit(table.embedding)
    to_host, to_guest = vectors[:2] @ vectors[2:].T
    assert (np.diff(to_host) < 0).all() and (np.diff(to_guest) > 0).all()
    assert morphs[1][..., 0].mean() > 1.5 * morphs[1][..., 2].mean()
