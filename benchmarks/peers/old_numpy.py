"""Time bob.measure or pyeer on stored scores, in the peers' own environment. Prints seconds and peak KiB."""

import resource
import sys
import timeit

import numpy as np

peer, stored = sys.argv[1], dict(np.load(sys.argv[2]))
mated, nonmated = stored["mated"].astype(float), stored["nonmated"].astype(float)


def with_bob() -> object:
    """Sort once, and find each threshold and its rates."""
    from bob import measure

    negatives, positives = np.sort(nonmated), np.sort(mated)
    thresholds = [measure.far_threshold(negatives, positives, x, True) for x in stored["fmr"]]
    thresholds += [measure.frr_threshold(negatives, positives, x, True) for x in stored["fnmr"]]
    return [measure.farfrr(negatives, positives, threshold) for threshold in thresholds]


def with_pyeer() -> object:
    """Compute the curve, and read each point off it."""
    from pyeer import eer_stats

    _, fmr, fnmr = eer_stats.calculate_roc(mated, nonmated)
    points = [eer_stats.get_fmr_op(fmr, fnmr, x) for x in stored["fmr"]]
    return points + [eer_stats.get_fnmr_op(fmr, fnmr, x) for x in stored["fnmr"]]


seconds = min(timeit.repeat({"bob.measure": with_bob, "pyeer": with_pyeer}[peer], number=1, repeat=2))
print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
