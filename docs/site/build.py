"""Build the site into `_docs/`: hand the notebooks with their stored outputs, and the manual, to nbdev."""

import base64
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import yaml

import api

HERE = Path(__file__).parent
ROOT, BIN = HERE.parents[1], Path(sys.executable).parent
WORK = ROOT / "build" / "site"
PAGES = WORK / "pages"
FOLDERS = {
    "": "Foundations",
    "metrics": "Metrics",
    "faces": "Faces",
    "data": "Data",
    "backbones": "Backbones",
    "databases": "Databases",
    "morphs": "Morphs",
    "detectors": "Detectors",
    "defence": "Defences",
    "study": "The study",
    "ablations": "Side studies",
    "rebuild": "Rebuilding",
    "report": "The report",
    "cli": "Command line",
}
PROJECT = """
[project]
name = "tetra-study"

[tool.nbdev]
nbs_path = "pages"
custom_sidebar = true
skip_procs = "add_links"
"""


def lay_out(notebook: Path) -> None:
    """Make a notebook a page that shows its introduction and its source, with the imports folded away."""
    content = nbformat.read(notebook, 4)
    title, summary, *introduction = content.cells[0].source.split("\n\n", 2)  # nbdev keeps only the first two
    content.cells[:1] = map(nbformat.v4.new_markdown_cell, [f"{title}\n\n{summary}", *introduction])
    for cell in [cell for cell in content.cells if cell.cell_type == "code"]:
        cell.source = cell.source.removeprefix("#| export\n")
        if re.match(r"(import|from) ", cell.source):
            cell.source = f"#| code-fold: true\n#| code-summary: Imports and constants\n{cell.source}"
        elif notebook.parent.name == "analyses":
            cell.source = f"#| code-fold: true\n{cell.source}"
        for output in cell.outputs:
            html = output.get("data", {}).get("text/html")
            if html:  # for HTML, Quarto would load scripts from the web
                output.data = {"text/markdown": f"```{{=html}}\n{html}\n```"}
    nbformat.write(content, notebook)


def front_page() -> None:
    """Write the first page: what this is, and the findings' stored summary and pictures."""
    cells = nbformat.read(PAGES / "nbs" / "analyses" / "09_findings.ipynb", 4).cells
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    summary = next(data["text/markdown"] for data in shown if "text/markdown" in data)
    pictures = (data["image/png"] for data in shown if "image/png" in data)
    for name, picture in zip(("tradeoff.png", "morph.png"), pictures, strict=False):
        (PAGES / name).write_bytes(base64.b64decode(picture))
    (PAGES / "index.md").write_text((HERE / "index.md").read_text().replace("{{ findings }}", summary))


def settings() -> None:
    """Write Quarto's settings, with the library in its reading order in the sidebar."""
    quarto = yaml.safe_load((HERE / "quarto.yml").read_text())
    (library,) = [
        entry
        for entry in quarto["website"]["sidebar"]["contents"]
        if "section" in entry and entry["section"] == "Library"
    ]
    for folder, title in FOLDERS.items():
        pages = sorted((PAGES / "nbs" / folder).glob("[0-9]*.ipynb"))
        library["contents"].append(
            {"section": title, "contents": [page.relative_to(PAGES).as_posix() for page in pages]}
        )
    (PAGES / "_quarto.yml").write_text(yaml.safe_dump(quarto))
    shutil.copy(HERE / "styles.css", PAGES)
    (WORK / "pyproject.toml").write_text(PROJECT)


def main() -> None:
    """Build it."""
    if not shutil.which("quarto"):
        sys.exit(
            "The site needs Quarto on the PATH: see https://quarto.org, or conda-forge's package `quarto`."
        )
    shutil.rmtree(WORK, ignore_errors=True)
    for folder in ("nbs", "docs", "data_manifests/examples"):
        shutil.copytree(
            ROOT / folder,
            PAGES / folder,
            ignore=shutil.ignore_patterns(".*", "_*", "*.html", "site", "results"),
        )
    for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md"):
        shutil.copy(ROOT / name, PAGES / name.replace("README", "overview"))
    (PAGES / "docs" / "api.md").write_text(api.page())
    for page in PAGES.rglob("*.md"):
        page.write_text(re.sub(r"\A# (.*)", r'---\ntitle: "\1"\n---', page.read_text()))
    notebooks = sorted(PAGES.rglob("*.ipynb"))
    front_page()
    for notebook in notebooks:
        lay_out(notebook)
    settings()
    subprocess.run([BIN / "nbdev-docs"], cwd=WORK, check=True)
    shutil.rmtree(ROOT / "_docs", ignore_errors=True)
    shutil.move(WORK / "_docs", ROOT)
    print(
        "Search needs a server: run `python -m http.server -b 127.0.0.1 -d _docs`, and open http://127.0.0.1:8000"
    )


if __name__ == "__main__":
    main()
