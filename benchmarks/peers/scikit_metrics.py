"""What a user would write in place of `tetra-study metrics FILE`."""

import sys

import pandas as pd
from sklearn.metrics import det_curve

rows = pd.read_csv(sys.argv[1]).query("kind != 'morph'")
fmr, fnmr, thresholds = det_curve(rows["kind"] == "mated", rows["score"])
print(fnmr[fmr <= 0.001].min())
