"""No command replaces or deletes a file that it did not write, unless `-o` names that file."""

import json
from pathlib import Path

import pytest

from stand_ins import lay_out
from tetra_study.errors import InputError
from tetra_study.files import sha256, write_text
from tetra_study.report.publishing import drafting, publish


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("mine", "command"),
    [
        ("results.csv", "run -o ."),
        ("report.html", "run -o ."),
        ("record.json", "run -o ."),
        ("muct.csv", "bundle -o ."),
        ("set/manifest.csv", "morph faces.csv -o set"),
        ("curve.csv", "metrics scores.txt --det curve.csv"),
        ("model.onnx", "train --onnx model.onnx -o saved"),
    ],
)
def test_it_stops_before_any_work(cli, mine, command):
    lay_out([1], ["a.png"])
    Path("faces.csv").write_text("path,subject,role\na.png,1,reference\n")
    Path("scores.txt").write_text("1 0.9\n-1 0.1\n")
    write_text(mine, "path,subject,role\n../a.png,1,reference\n")
    before = contents()
    assert "left alone" in cli(command, fails=True) and contents() == before


def run(names, text):
    with drafting(Path.cwd()) as draft:
        for name in names:
            write_text(draft / name, text)
        publish(draft, Path.cwd(), {"key": text}, [])


@pytest.mark.usefixtures("cli")
def test_a_run_among_the_users_files():
    for name in (".scratch/notes.txt", ".lock", "tables/mine.csv"):
        write_text(name, "mine")
    mine = contents()
    run(["results.csv", "tables/a.tex", "tables/b.tex"], "first")
    assert mine.items() <= contents().items()

    write_text("tables/a.tex", "edited")
    before = contents()
    for clash in ("tables/mine.csv", "tables/a.tex"):
        with pytest.raises(InputError, match="left alone"):
            run(["results.csv", clash], "second")
        assert contents() == before
    run(["results.csv"], "third")
    assert sorted(file.name for file in Path("tables").iterdir()) == ["a.tex", "mine.csv"]


@pytest.mark.usefixtures("cli")
def test_a_run_of_format_version_1_is_replaced():
    write_text("results.csv", "old")
    write_text(
        "record.json",
        json.dumps({"version": 1, "key": "k", "outputs": {"results.csv": sha256("results.csv")}}),
    )
    run(["results.csv"], "new")
    assert Path("results.csv").read_text() == "new"
