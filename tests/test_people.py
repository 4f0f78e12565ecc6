"""Nobody is taken for another person, and nothing that a manifest says is passed over."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stand_ins import lay_out
from tetra_study.data.columns import relative_to
from tetra_study.data.embeddings import load_embeddings, unit
from tetra_study.defence.saved import load_scenario
from tetra_study.errors import InputError
from tetra_study.study.experiments import open_experiment
from tetra_study.study.manifests import read_manifest
from tetra_study.study.protocols import read_protocol


def people(cli, arguments):
    cli(f"manifest folders {arguments} -o m.csv")
    return read_manifest("m.csv").groupby("subject").size().to_dict()


def test_layouts(cli):
    for site, own in {"east": [1, 2], "west": [3]}.items():
        lay_out(own, [f"sites/{site}/p{{0}}/{number}.png" for number in range(2)])
    Path("sites/east/p1/again").symlink_to("../..")
    assert people(cli, "sites") == {"p1": 2, "p2": 2, "p3": 2}

    lay_out([1, 2], ["days/p{0}/monday/a.png", "days/p{0}/friday/a.png"])
    assert "--layout '{person}/**'" in cli("manifest folders days -o m.csv", fails=True)
    assert people(cli, "days --layout {person}/**") == {"p1": 2, "p2": 2}

    lay_out([1, 2], ["flat/p{0}.0.png", "flat/p{0}.1.png"])
    assert "not in one folder a person" in cli("manifest folders flat -o m.csv", fails=True)
    assert people(cli, "flat --layout {person}.#.png") == {"p1": 2, "p2": 2}


def test_columns_under_other_names(cli):
    rows = "a.png,1,reference,F,7,01\nb.png,1,probe,F,7,1\n"
    Path("m.csv").write_text("path,subject,role,Gender,family_id,Session ID\n" + rows)
    assert (
        read_manifest("m.csv")[["sex", "family", "session"]].to_numpy().tolist()
        == [["female", "7", "01"]] * 2
    )
    Path("m.csv").write_text("path,subject,role,sex,family,session\na.png,1,reference,NA,NA,-\n")
    assert read_manifest("m.csv")[["sex", "family", "session"]].to_numpy().tolist() == [["", "", ""]]
    for near, meant in {"twin_pair": "family", "capture_session": "session", "famly": "family"}.items():
        Path("m.csv").write_text(f"path,subject,role,sex,age,{near}\n" + rows)
        with pytest.raises(InputError, match=f"'{near}' may mean '{meant}'"):
            read_manifest("m.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b.png,7,probe", "'7' differs from '007' only in"),
        ("b.png,7.0,probe", "'7.0' differs from '007' only in"),
        ("./a.png,007,probe", "listed twice"),
        ("soft.png,007,probe", "listed twice"),
        ("hard.png,007,probe", "listed twice"),
    ],
)
def test_one_thing_under_two_names(cli, row, message):
    Path("a.png").touch()
    os.symlink("a.png", "soft.png")
    os.link("a.png", "hard.png")
    Path("m.csv").write_text(f"path,subject,role\na.png,007,reference\n{row}\n")
    with pytest.raises(InputError, match=message):
        read_manifest("m.csv")


@pytest.mark.parametrize("repeat", [os.symlink, shutil.copy])
def test_no_photo_or_person_is_in_two_splits(cli, repeat):
    lay_out([1, 2, 3], ["{0}a.png", "{0}b.png"])
    repeat("1a.png", "again.png")
    splits = {"train": 1, "validation": 2, "test": 3}
    Path("p.toml").write_text("".join(f"{name}.manifest = '{n}.csv'\n" for name, n in splits.items()))
    for n in splits.values():
        Path(f"{n}.csv").write_text(f"path,subject,role\n{n}a.png,{n},reference\n{n}b.png,{n},probe\n")
    assert len(read_protocol("p.toml").rows) == 3
    clean = Path("3.csv").read_text()
    for text, shared in {
        clean.replace("3a", "again"): "image 1a.png",
        clean.replace(",3,", ",01,"): "person 1",
    }.items():
        Path("3.csv").write_text(text)
        assert f"the {shared} is in two splits" in cli("run --protocol p.toml", fails=True)


def test_a_manifest_on_another_drive(cli, monkeypatch):
    def on_windows(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    Path("m.csv").write_text("path,subject,role\na.png,1,reference\n")
    rows = read_manifest("m.csv")
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", on_windows)
        moved = relative_to(rows, Path("elsewhere"))
    assert moved["path"].tolist() == rows["file"].tolist()


@pytest.mark.usefixtures("vendor")
def test_normalised_embeddings(cli):
    stored = dict(np.load("vendor.npz"))
    raw, is_test = stored["embedding"], np.char.startswith(stored["path"], "2-")[:, None]
    cli("train --scenario guard --protocol vendor.toml --backbone vendor -o saved")
    with pytest.raises(InputError, match="these are normalised"):
        load_scenario("saved").scenario.scores(unit(raw[:2]), unit(raw[:2]))

    np.savez("vendor.npz", path=stored["path"], embedding=np.where(is_test, unit(raw), raw))
    assert "normalised and the others are not" in cli("run --protocol vendor.toml", fails=True)
    np.savez("vendor.npz", path=stored["path"], embedding=unit(raw))
    experiment = open_experiment("vendor.toml", "vendor")
    guard = experiment.fit("guard")  # test_own_data.py reads what the report says of it
    assert experiment.normalised and guard.scores(raw[:3], raw[:3]) == pytest.approx(
        guard.scores(*[unit(raw[:3])] * 2), abs=1e-4
    )


def test_names_in_an_embedding_table(cli):
    np.savez("e.npz", path=["Müller.jpg".encode()], embedding=[[1, 2]])
    assert load_embeddings("e.npz").path.tolist() == ["Müller.jpg"]
    np.savez("e.npz", path=pd.Series(["a.jpg"]), embedding=[[1, 2]])
    with pytest.raises(InputError, match=r"np\.array\(names, dtype=str\)"):
        load_embeddings("e.npz")


def test_a_set_grows_tool_by_tool_and_can_be_imported(cli, sface, caplog):
    lay_out(range(1, 5), ["faces/{0:03}/a{0}.png", "faces/{0:03}/b{0}.png"])
    cli("manifest folders faces -o faces.csv")
    pd.read_csv("faces.csv", dtype=str).assign(age="031", file="scan 4").to_csv("faces.csv", index=False)
    for tool in ("blend", "hull", "hull"):
        cli(f"morph faces.csv --tool {tool} --backbone {sface} -o set")
    listed = pd.read_csv("set/manifest.csv", dtype=str)
    assert listed["tool"].value_counts().to_dict() == {"blend": 4, "hull": 4}
    assert listed[["age", "file"]].dropna().to_numpy().tolist() == [["031", "scan 4"]] * 8

    Path("theirs").mkdir()
    for name, morph in zip(("001_002.jpg", "003_003.jpg"), Path("set/blend").iterdir(), strict=False):
        shutil.copy(morph, Path("theirs", name))
    cli("manifest folders faces --morphs ours=set/manifest.csv --morphs theirs -o all.csv")
    morphs = read_manifest("all.csv").query("role == 'morph'")
    assert morphs["tool"].value_counts().to_dict() == {"blend": 4, "hull": 4, "theirs": 1}
    assert (morphs["source"] != "").sum() == 8 and "with themselves" in caplog.text
