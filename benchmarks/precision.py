"""Whether speed changes a result: the default path from pixels, against the bundle's float32 PyTorch embeddings."""

from pathlib import Path

import pandas as pd

from tetra_study.backbones.registry import load_backbone
from tetra_study.data.embeddings import unit
from tetra_study.data.splits import Split
from tetra_study.defence.scenarios import ORIGINAL
from tetra_study.study.experiments import open_experiment
from tetra_study.study.extraction import embed_photos
from tetra_study.study.images import Images
from tetra_study.study.protocols import BUNDLED_BACKBONES, read_protocol
from tetra_study.study.scoring import from_split


def table(_: Path) -> pd.DataFrame:
    """Make the test morphs again, and embed them and the photos. As for the bundle, no poor photo is corrected."""
    rows = []
    for protocol, database in {"lfw-to-muct": "muct", "lfw-to-frll": "frll"}.items():
        files = Images(read_protocol(protocol).rows["test"], database).files().tolist()
        tables = embed_photos(files, [load_backbone(name) for name in BUNDLED_BACKBONES], checked=False)
        for name, fresh in zip(BUNDLED_BACKBONES, tables, strict=True):
            stored = open_experiment(protocol, name).splits["test"]
            cosines = (unit(stored.embedding) * unit(fresh.embedding)).sum(1)
            is_morph = (stored.rows["role"] == "morph").to_numpy()
            before, after = (
                from_split(Split(stored.rows, own), ORIGINAL).points([1e-3, 1e-4, 1e-5])["riapar"]
                for own in (stored.embedding, fresh.embedding)
            )
            rows.append(
                {
                    "Database": database.upper(),
                    "Backbone": name,
                    "Photos, lowest cosine": f"{cosines[~is_morph].min():.5f}",
                    "Morphs, lowest": f"{cosines[is_morph].min():.5f}",
                    "Morphs below 0.99": f"{(cosines[is_morph] < 0.99).sum()} of {is_morph.sum():,}",
                    "Change of RIAPAR at FMR 0.1%, 0.01%, 0.001%": ", ".join(
                        f"{gap:+.4f}" for gap in after - before
                    ),
                }
            )
    return pd.DataFrame(rows)
