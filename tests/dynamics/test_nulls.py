import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from experiments import dynamics
from experiments.analyses.dynamics.nulls import permutation_p, permute, scramble
from experiments.analyses.dynamics.rows import LINEAR_TERM, Similarities, build_comparisons
from experiments.stats.mixed import MixedModel, fit

RISING = np.linspace(0, 1.5, 6)


def null_and_t(features, name, permutations, seed=0):
    test = build_comparisons(features.labels)[name]
    similarities = Similarities(features.matrix, features.labels["target"])
    model = MixedModel(test.formula, test.table(similarities))
    null = permute(test, similarities, model, permutations, rng=np.random.default_rng(seed))
    return null.t, model.fit().effect(LINEAR_TERM)["t"]


def test_p_is_never_zero_and_counts_ties():
    null = np.arange(99.0)
    assert permutation_p(1000.0, null) == pytest.approx(2 / 100)
    assert permutation_p(-1000.0, null) == pytest.approx(2 / 100)
    assert permutation_p(97.0, null) == pytest.approx(2 * 3 / 100)
    assert permutation_p(97.0 + 1e-9, null) == pytest.approx(2 * 3 / 100)
    assert permutation_p(5.0, np.full(99, 5.0)) == 1
    assert permutation_p(1000.0, np.append(null[1:], np.nan)) == pytest.approx(2 * 2 / 100)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=40), st.integers(0, 99))
def test_a_scramble_is_a_permutation_within_cells(cells, seed):
    cells = np.array(cells)
    for order in scramble(cells, 3, np.random.default_rng(seed)):
        assert sorted(order) == list(range(len(cells)))
        assert (cells[order] == cells).all()


def test_every_scramble_is_equally_likely():
    orders = scramble(np.array([0, 1, 0, 2, 1, 0, 2]), 12_000, np.random.default_rng(0))
    counts = Counter(map(tuple, orders))
    assert len(counts) == 6 * 2 * 2
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_a_tiny_study_matches_exact_enumeration(simulate_study):
    """Three pairs and four repetitions have 6^3 arrangements, up to renaming the pairs."""
    features = simulate_study(3, 1, 4, hand=[0.5, 0.3, 1.0, 1.2], seed=3)
    correlation = np.corrcoef(features.matrix).reshape(3, 4, 3, 4)
    exact = []
    for later in itertools.product(itertools.permutations(range(3)), repeat=3):
        rows = pd.DataFrame(
            {"pair": f"p{p}", "repetition": r, "similarity": correlation[p, 0, later[r - 1][p], r]}
            for p in range(3)
            for r in (1, 2, 3)
        )
        exact.append(fit(rows, "similarity ~ poly(repetition, 2) + (1 | pair)").fixed["t"][1])
    exact = np.array(exact)
    null, t = null_and_t(features, "drift", 6000)
    assert t == pytest.approx(exact[0], abs=1e-3)
    assert np.abs(null[:, None] - exact).min(axis=1).max() < 0.01
    tail = min(np.mean(exact <= exact[0] + 1e-6), np.mean(exact >= exact[0] - 1e-6))
    assert permutation_p(t, null) == pytest.approx(2 * tail, abs=6 * np.sqrt(tail / 6000))


def test_divergence_refits_are_fits_of_scrambled_repetitions(simulate_study):
    features = simulate_study(5, 3, 4, hand=0.7)
    null, _ = null_and_t(features, "divergence", 3)
    cells = features.labels.groupby(["pair", "target"]).ngroup().to_numpy()
    labels = features.labels.assign(place=range(len(features)))
    rows = labels.merge(labels, on=["target", "repetition"]).query("pair_x < pair_y")
    formula = (
        "s ~ poly(repetition, 2) + (1 + repetition | pair_x:pair_y) + (1 + repetition | target)"
    )
    for t, order in zip(
        null, scramble(cells, 3, np.random.default_rng(0).spawn(1)[0]), strict=True
    ):
        similarity = np.corrcoef(features.matrix[order])[rows.place_x, rows.place_y]
        assert t == pytest.approx(fit(rows.assign(s=similarity), formula).fixed["t"][1], abs=0.01)


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        # Drawings are exchangeable across pairs, though similarity falls with repetition.
        ("drift", {"noise": 0.5 + RISING[:4]}),
        ("convergence", {"noise": 0.5 + RISING[:4]}),
        # Repetitions are exchangeable, though each pair has its own hand.
        ("divergence", {"hand": 1.0}),
    ],
)
def test_about_one_in_twenty_null_studies_is_rejected(simulate_study, name, truth):
    studies = 160
    p = []
    for seed in range(studies):
        null, t = null_and_t(simulate_study(5, 2, 4, seed=seed, **truth), name, 39, seed)
        p.append(permutation_p(t, null))
    low, high = stats.binom.interval(0.995, studies, 0.05)
    assert 0 < low <= np.sum(np.array(p) <= 0.05) <= high


@pytest.mark.parametrize(
    ("name", "side", "planted"),
    [
        ("drift", "below", {"hand": 2 - RISING}),
        ("convergence", "above", {"hand": RISING}),
        ("divergence", "below", {"hand": RISING}),
    ],
)
def test_planted_effects_are_found(simulate_study, name, side, planted):
    result = dynamics(simulate_study(**planted), permutations=199).results()[name]["permutation"]
    assert (result["side"], result["p"]) == (side, pytest.approx(0.01))


def test_one_seed_gives_one_result_in_any_order(simulate_study):
    features = simulate_study(5, 2, 4, hand=0.5)
    shuffled = features.take(np.random.default_rng(0).permutation(len(features)))
    first = dynamics(features, permutations=30, rng=7).results()
    assert dynamics(shuffled, permutations=30, rng=7).results() == first
    assert dynamics(features, permutations=30, rng=8).results() != first
