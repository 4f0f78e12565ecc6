"""Store the notebooks' outputs in them: those of the named ones, or of all whose code has changed."""

import base64
import hashlib
import io
import sys
import tempfile
from pathlib import Path

import nbformat
from papermill import PapermillExecutionError
from PIL import Image

from tetra_study.errors import InputError
from tetra_study.parallel import in_threads
from tetra_study.report.kernels import execute

NBS = Path(__file__).resolve().parents[2] / "nbs"
LIBRARY = sorted(
    path for path in NBS.rglob("*.ipynb") if not {"analyses", ".ipynb_checkpoints"} & set(path.parts)
)


# The analyses that need only the bundle, each with the parameters of its stored outputs.
_FIVE_SEEDS = ("01_defences", "05_summary", "12_tetraloss", "15_guard")
_AS_THEY_ARE = (
    "02_scores",
    "03_embedding_space",
    "04_faces",
    "06_recipes",
    "09_findings",
    "13_morph_tools",
    "14_detectors",
)
STUDY = {
    **{NBS / "analyses" / f"{name}.ipynb": {"seeds": 5} for name in _FIVE_SEEDS},
    **{NBS / "analyses" / f"{name}.ipynb": {} for name in _AS_THEY_ARE},
}


def code_checksum(notebook: nbformat.NotebookNode) -> str:
    """Return a checksum of a notebook's code. Prose can change without a new run."""
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    return hashlib.sha256("\0".join(code).encode()).hexdigest()[:16]


def is_stale(path: Path) -> bool:
    """Tell whether a notebook's code has changed since its outputs were stored."""
    notebook = nbformat.read(path, 4)
    return notebook.metadata.get("outputs_of") != code_checksum(notebook)


def compact(png: str) -> str:
    """Return a base64 PNG with a palette of 256 colours, which takes a third of the room."""
    picture = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=1).save(
        stream := io.BytesIO(), "PNG", optimize=True
    )
    return base64.b64encode(stream.getvalue()).decode()


def renew(path: Path) -> None:
    """Run a notebook, and keep what its visible cells show, apart from progress bars and warnings."""
    notebook = nbformat.read(path, 4)
    with tempfile.TemporaryDirectory() as folder:
        parameters = {**STUDY[path], "output": folder} if path in STUDY else {}
        execute(path, Path(folder, path.name), parameters, threads=1)
        ran = nbformat.read(Path(folder, path.name), 4).cells
    ran = [cell for cell in ran if "injected-parameters" not in cell.metadata.tags]
    for cell, done in zip(notebook.cells, ran, strict=True):
        if cell.cell_type == "code":
            shown = [] if cell.source.startswith("#| hide") else done.outputs
            cell.outputs = [output for output in shown if output.get("name") != "stderr"]
            for shown in (output.data for output in cell.outputs if "image/png" in output.get("data", {})):
                shown["image/png"] = compact(shown["image/png"])
    notebook.metadata["outputs_of"] = code_checksum(notebook)
    nbformat.write(notebook, path)


def attempt(path: Path) -> bool:
    """Renew a notebook, or say why that failed. The others go on."""
    try:
        renew(path)
    except (PapermillExecutionError, InputError) as error:
        print(f"{path.name} failed: {error}", file=sys.stderr)
        return False
    print(path.name)
    return True


if __name__ == "__main__":
    chosen = [Path(name).resolve() for name in sys.argv[1:]] or filter(is_stale, [*LIBRARY, *STUDY])
    failures = list(in_threads(attempt, chosen)).count(False)
    sys.exit(f"{failures} notebooks failed" if failures else 0)
