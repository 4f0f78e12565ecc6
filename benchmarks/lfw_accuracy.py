"""Print each backbone's verification accuracy on LFW's ten folds.

Usage: python benchmarks/lfw_accuracy.py [BACKBONE ...], after `tetra-study data fetch lfw lfw-pairs`.
Each fold is judged at the threshold that is best on the other nine. No photo is refused as poor.
"""

import sys

import numpy as np

from tetra_study.backbones.registry import load_backbone
from tetra_study.data.embeddings import unit
from tetra_study.faces.images import find_images
from tetra_study.files import home
from tetra_study.study.extraction import embed_photos

folder = home("data") / "lfw"
lines = [line.split() for line in (folder / "pairs.txt").read_text().splitlines()[1:]]
mated = np.array([len(words) == 3 for words in lines])
pairs = [(w[0], w[1], w[0], w[2]) if len(w) == 3 else w for w in lines]
sides = [[f"{pair[i]}_{int(pair[i + 1]):04d}" for pair in pairs] for i in (0, 2)]
fold = np.arange(len(pairs)) // 600

files = find_images(folder)
backbones = [load_backbone(name) for name in sys.argv[1:] or ["arcface-mbf", "casia-mbf"]]
tables = embed_photos(files, backbones, [file.stem for file in files], checked=False)
for backbone, table in zip(backbones, tables, strict=True):
    first, second = (unit(table.select(side).embedding) for side in sides)
    scores = (first * second).sum(1)
    correct = ((scores > np.sort(scores)[:, None]) == mated) & np.isfinite(scores)
    folds = [correct[correct[:, fold != k].mean(1).argmax(), fold == k].mean() for k in range(10)]
    print(
        f"{backbone.name}: {np.mean(folds):.2%} ± {np.std(folds):.2%}, {np.isnan(scores).sum()} pairs not acquired"
    )
