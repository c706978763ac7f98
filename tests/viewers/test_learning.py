"""The learner's shortcuts against ridge regressions fitted one block at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from experiments import Learner
from experiments.agents.viewers import Examples
from plumbing import InputError

WIDTH, N_SKETCHERS = 6, 3


def spread(vectors, sketchers, sharing):
    """Weights that all sketchers share, beside a private set for each."""
    private = [vectors * (sketchers == one)[:, None] for one in range(N_SKETCHERS)]
    return np.hstack([np.sqrt(sharing) * vectors, np.sqrt(1 - sharing) * np.hstack(private)])


@given(st.booleans(), st.booleans(), st.sampled_from([0, 0.2, 1]), st.integers(0, 10**6))
def test_corrections_equal_explicit_fits(anchor, rehearsal, sharing, seed):
    rng = np.random.default_rng(seed)
    examples = Examples(
        vectors=rng.normal(size=(20, WIDTH)),
        errors=rng.normal(size=(20, 4)),
        block=np.arange(20) // 5,
        sketcher=rng.integers(N_SKETCHERS, size=20),
        is_subset=rng.random(20) < 0.5,
    )
    asked = rng.normal(size=(5, WIDTH))
    learner = Learner(anchor=anchor, rehearsal=rehearsal, sharing=sharing)

    inputs = spread(examples.vectors, examples.sketcher, sharing)
    weights, expected = np.zeros((inputs.shape[1], 4)), [np.zeros(4)]
    for block, query in enumerate(spread(asked, np.zeros(5), sharing)[1:]):
        rows = examples.block <= block if rehearsal else examples.block == block
        start = 0 * weights if rehearsal else weights
        ridge = Ridge(0.1 if anchor else 0.001, fit_intercept=False).fit(
            inputs[rows],
            examples.errors[rows] - inputs[rows] @ start,
            sample_weight=np.where(examples.is_subset[rows], 0.25, 1),
        )
        weights = start + ridge.coef_.T
        expected.append(query @ weights)
    found = [
        learner.fit(Examples(*(part[examples.block < block] for part in examples))) @ asked[block]
        for block in range(5)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_sharing_is_a_share():
    with pytest.raises(InputError, match="from 0 to 1"):
        Learner(sharing=20)
