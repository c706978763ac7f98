import numpy as np
import pandas as pd
import pytest

from vision import Features


@pytest.fixture(scope="session")
def simulate_study():
    """Simulated features: a target's look, a pair's hand and noise, each weighted by repetition."""

    def simulate(pairs=10, targets=3, repetitions=6, *, hand=0.0, noise=1.0, seed=0, width=48):
        rng = np.random.default_rng(seed)
        shape = (pairs, targets, repetitions)
        hand, noise = (np.asarray(weight, float)[..., None] for weight in (hand, noise))
        matrix = (
            rng.normal(size=(1, targets, 1, width))
            + hand * rng.normal(size=(pairs, targets, 1, width))
            + noise * rng.normal(size=(*shape, width))
        )
        pair, target, repetition = np.indices(shape).reshape(3, -1)
        labels = pd.DataFrame(
            {
                "id": [f"p{p}_t{t}_{r}" for p, t, r in zip(pair, target, repetition, strict=True)],
                "pair": [f"p{p}" for p in pair],
                "target": [f"t{t}" for t in target],
                "repetition": repetition,
                "simulated": True,
            }
        )
        return Features(matrix.reshape(-1, width), labels, {"model": "none", "layer": "none"})

    return simulate
