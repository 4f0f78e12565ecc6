"""The public functions and classes, and their reference page. Each is linked to the notebook that defines it."""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

NBS = Path(__file__).resolve().parents[2] / "nbs"
PUBLIC = {
    "The four calls": {"": "verify detect embed morph"},
    "Running the study": {
        "report.runner": "run_study",
        "study.experiments": "open_experiment Experiment.fit Experiment.comparisons",
        "study.results": "evaluate",
        "study.baselines": "differences",
        "cluster": "use_cluster",
    },
    "Metrics": {
        "metrics": "operating_points det_curve equal_error_rate detection_points read_scores",
        "metrics.comparisons": "Comparisons.points",
        "metrics.score_differences": "score_differences",
        "metrics.vulnerability": "Attempts.decide mmpmr_minmax mmpmr_prodavg rmmr fmmpmr gmap map_counts",
        "metrics.map_files": "read_map_folder",
    },
    "Losses and defences": {
        "defence.losses": "TetraLoss TetraLoss.forward TripletLoss TripletLoss.forward "
        "Tetra2Loss Tetra2Loss.forward Triplet2Loss Triplet2Loss.forward",
        "defence.adapter": "Adapter Adapter.forward",
        "defence.scenarios": "Scenario.scores",
        "study.verification": "calibrate",
        "defence.saved": "save_scenario load_scenario export_onnx",
    },
    "Faces and morphs": {
        "faces.images": "read_image",
        "faces.reading": "FaceReader.face",
        "faces.examples": "example_photo",
        "morphs.landmark_tools": "blend hull splice seamless",
        "morphs.mlsd": "slerp mlsd",
    },
    "Backbones and data": {
        "backbones.interface": "Runtime Backbone Backbone.embed",
        "backbones.registry": "load_backbone",
        "study.extraction": "embed_photos",
        "study.manifests": "read_manifest write_manifest",
        "data.embeddings": "load_embeddings EmbeddingTable.save unit",
        "data.audit": "audit",
    },
    "Plug-in decorators": {"plugins": "loss comparator detector morph_tool backbone"},
}


def entries(chapter: str) -> Iterator[tuple[str, str, Any]]:
    """Yield the module, the name and the object of each entry."""
    for place, names in PUBLIC[chapter].items():
        module = f"tetra_study.{place}".rstrip(".")
        for name in names.split():
            found = importlib.import_module(module)
            for part in name.split("."):
                found = getattr(found, part)
            yield module, name, found


def arguments(found: Any) -> list[inspect.Parameter]:
    """Return what a caller passes, without annotations."""
    listed = inspect.signature(found).parameters.values()
    return [one.replace(annotation=one.empty) for one in listed if one.name != "self"]


def _notebook(found: Any) -> str:
    source = re.search(
        r"File to edit: \S*nbs/(\S+\.ipynb)", Path(inspect.getfile(inspect.unwrap(found))).read_text()
    )
    return f"../nbs/{source[1]}"


def page() -> str:
    """Return the page as Markdown. An entry's anchor is its full name."""
    lines = [
        "# API reference",
        "The names that programs can rely on. All else is in [the notebooks](../nbs/index.ipynb).",
    ]
    for chapter in PUBLIC:
        lines.append(f"## {chapter}")
        for module, name, found in entries(chapter):
            call = f"{name}({', '.join(map(str, arguments(found)))})"
            lines.append(f"### `{name}` {{#{module}.{name}}}")
            lines.append(f"```python\nfrom {module} import {name.split('.')[0]}\n\n{call}\n```")
            lines += [inspect.getdoc(found), f"[Its notebook]({_notebook(found)})"]
    return "\n\n".join(lines) + "\n"
