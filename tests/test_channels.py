"""A protocol's [channels], from photos: both tracks of detectors, and the defences."""

from pathlib import Path

import pytest

import samples
from documents import documented
from stand_ins import lay_out, use_random_arcface_mbf
from tetra_study.backbones.interface import Runtime
from tetra_study.registry import use_plugins
from tetra_study.sources import sources
from tetra_study.study import images
from tetra_study.study.experiments import open_experiment
from tetra_study.study.loading import SplitLoader
from tetra_study.study.protocols import read_protocol
from tetra_study.study.results import evaluate


@pytest.mark.whole
def test_both_tracks_in_each_channel(cli, sface, monkeypatch):
    samples.dinov2()
    monkeypatch.setitem(sources()[0], "arcface-mbf", sources()[0]["arcface-mbf"])  # put back afterwards
    use_random_arcface_mbf()
    lay_out(range(1, 7), ["faces/p{0}/a.png", "faces/p{0}/b.png"])
    cli("manifest folders faces --split test=1 -o faces.csv")
    cli(f"morph faces.csv --tool splice --tool seamless --backbone {sface} -o morphs")
    channels = documented("your-own-data.md", "Channels", "toml")
    Path("own.toml").write_text(f'test = {{ manifest = "morphs/manifest.csv" }}\n{channels}')
    Path("mine.py").write_text(documented("plugins.md", "A differential detector", "python"))

    with use_plugins("mine.py"):
        experiment = open_experiment("own.toml", str(samples.sface()))
        tracks = {name: experiment.track(name) for name in experiment.detectors}
        results = evaluate(experiment)[0].query("metric == 'deer' and morph_tool == 'all' and group != 'all'")
        own, cosine = (
            experiment.detections(name)["printed"] for name in ("distance", "original as a detector")
        )
    assert tracks == {
        **dict.fromkeys(["traces", "dinov2"], "single"),
        **dict.fromkeys(["demorphing", "distance", "original as a detector"], "differential"),
    }
    rates = results.pivot_table("value", "scenario", "group")
    assert set(rates.index) == set(tracks) and set(rates) == {"digital", "passport", "printed"}
    assert rates["digital"]["demorphing"] < 0.4 and rates.notna().all(axis=None)
    assert 1 + own.morphs["all"].score == pytest.approx(cosine.morphs["all"].score, abs=0.15)

    digital, printed = (experiment.splits[name] for name in ("digital", "printed"))
    is_same = (digital.embedding == printed.embedding).all(1)
    assert is_same.tolist() == (digital.rows["role"] == "probe").tolist()


def test_another_backbone_does_without_ubo(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TETRA_STUDY_DATA", str(tmp_path))
    (tmp_path / "frll").mkdir()
    monkeypatch.setattr("tetra_study.study.loading.util.find_spec", lambda name: None)
    met = []
    monkeypatch.setattr(images, "Images", lambda rows, *_: met.append(set(rows["tool"])))

    SplitLoader(read_protocol("lfw-to-frll"), str(samples.sface()), Runtime()).prepare("passport", [])
    assert met == [{"", "seamless"}] and "pip install --no-deps ubo-morph" in caplog.text
