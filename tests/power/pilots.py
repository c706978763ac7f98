"""Simulated pilots, with or without trends."""

import numpy as np
import pandas as pd

from experiments.stats.permutation import flip_test
from experiments.stats.trends import Series
from experiments.study.series import number_series
from vision import Features, standardize

_WIDTH = 60


def simulate_pilot(n_pairs, seed, *, habit=0.0, n_targets=12, n_repetitions=6):
    """Each pair draws four targets. With `habit`, a series grows toward a way of its own.

    Drawings differ in how typical they are of their target, as people's do.
    """
    prototypes = np.random.default_rng(0).normal(size=(n_targets, _WIDTH))
    rng = np.random.default_rng([seed, n_pairs])
    rows, vectors = [], []
    for pair in range(n_pairs):
        for target in rng.choice(n_targets, 4, replace=False):
            own = rng.normal(size=_WIDTH)
            for repetition in range(n_repetitions):
                rows.append(
                    (f"p{pair}_t{target}_{repetition}", f"p{pair}", f"t{target}", repetition)
                )
                vectors.append(
                    rng.uniform(0.6, 1.6) * prototypes[target]
                    + rng.normal(size=_WIDTH)
                    + habit * np.sqrt(repetition / (n_repetitions - 1)) * own
                )
    labels = pd.DataFrame(rows, columns=["id", "pair", "target", "repetition"])
    return Features(np.array(vectors, np.float32), labels.assign(simulated=True), {"model": "none"})


def rejects(study, rng):
    """Whether each similarity test of `dynamics` gives p < .05."""
    series = Series(study.labels, number_series(study.labels), study.matrix, standardize)
    scores = series.similarity_scores(np.ones(len(study), bool))
    return {name: flip_test(found, 1000, rng).p < 0.05 for name, found in scores.items()}
