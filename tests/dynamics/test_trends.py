import itertools

import numpy as np
import pandas as pd
import pytest

from experiments.stats.mixed import fit
from experiments.stats.permutation import flip_test, scramble
from experiments.stats.trends import SIMILARITY_TESTS, Series
from experiments.study.series import number_series
from sketchcomm import Features, dynamics
from vision import standardize

RISING = np.linspace(0, 1.5, 6)


def scores_of(features):
    series = Series(features.labels, number_series(features.labels), features.matrix, standardize)
    return series.similarity_scores(np.ones(len(features), bool))


def test_the_change_is_the_slope_within_pairs_less_the_slope_between_them(simulate_study):
    features = simulate_study(4, 2, 5, hand=RISING[:5])
    correlation = np.corrcoef(features.matrix).reshape(4, 2, 5, 4, 2, 5)
    correlation = np.einsum("atrbts->abrs", correlation) / 2
    same, later = np.eye(4, dtype=bool), np.arange(1, 5)
    within, between = correlation[same].mean(axis=0), correlation[~same].mean(axis=0)
    curves = {
        "drift": (within - between)[0, later],
        "convergence": (within - between)[later - 1, later],
        "divergence": between.diagonal(),
    }
    for name, scores in scores_of(features).items():
        slope = np.polyfit(range(len(curves[name])), curves[name], 1)[0]
        assert scores.total.sum() / scores.weight.sum() == pytest.approx(slope, abs=1e-6)


@pytest.mark.parametrize("name", SIMILARITY_TESTS)
def test_p_is_that_of_running_every_set_of_pairs_backwards(simulate_study, name):
    features = simulate_study(6, 2, 4, hand=0.3 * RISING[:4])
    drawings = features.matrix.reshape(6, 2, 4, -1)
    backwards = drawings[:, :, [0, 3, 2, 1] if name == "drift" else [3, 2, 1, 0]]
    totals = []
    for flips in itertools.product([False, True], repeat=6):
        matrix = np.where(np.reshape(flips, (6, 1, 1, 1)), backwards, drawings).reshape(48, -1)
        totals.append(scores_of(Features(matrix, features.labels, {}))[name].total.sum())
    tail = min(np.mean(np.array(totals) <= totals[0]), np.mean(np.array(totals) >= totals[0]))
    assert dynamics(features, permutations=63).trends[name].change.p == min(1, 2 * tail)


def test_a_trend_that_all_pairs_share_is_neither_drift_nor_convergence(simulate_study):
    rng, found = np.random.default_rng(0), []
    for seed in range(150):
        study = simulate_study(12, 2, 6, noise=0.5 + np.sqrt(RISING), seed=seed)
        labels = study.labels
        scores = scores_of(study.take(((labels.pair < "p4") | (labels.repetition < 4)).to_numpy()))
        found.append([flip_test(scores[name], 199, rng).p < 0.05 for name in SIMILARITY_TESTS])
    drift, convergence, divergence = np.mean(found, axis=0)
    assert max(drift, convergence) < 0.09
    assert divergence > 0.9


def test_several_senders_in_a_game_count_as_one_game(simulate_study):
    study = simulate_study(12, 2, 4, hand=RISING[:4])
    number = study.labels["pair"].str[1:].astype(int)
    labels = study.labels.assign(pair="g" + (number // 2).astype(str), sender=number % 2)
    results = dynamics(Features(study.matrix, labels, {}), permutations=99).results()
    assert results["convergence"]["change"]["pairs"] == 6
    assert results["convergence"]["n"] == 12 * 2 * 3
    assert results["divergence"]["n"] == (66 - 6) * 2 * 4


def test_five_pairs_are_told_that_no_result_can_be_significant(simulate_study):
    result = dynamics(simulate_study(5, hand=RISING), permutations=99)
    assert result.trends["convergence"].permutation["p"] == 2 / 32
    assert "needs 6 pairs, and had 5" in result.html()


def test_the_published_scrambles_match_exact_enumeration(simulate_study):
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
    drift = dynamics(features, permutations=2000).trends["drift"]
    null, t = drift.null.t, drift.effect["t"]
    assert t == pytest.approx(exact[0], abs=1e-3)
    assert np.abs(null[:, None] - exact).min(axis=1).max() < 0.01
    assert np.mean(null <= t + 0.01) == pytest.approx(np.mean(exact <= t + 0.01), abs=0.04)


def test_divergence_refits_are_fits_of_scrambled_repetitions(simulate_study):
    features = simulate_study(5, 3, 4, hand=0.7)
    features = features.take(np.argsort(features.labels["target"].to_numpy(), kind="stable"))
    null = dynamics(features, permutations=3).trends["divergence"].null.t
    cells = features.labels.groupby(["pair", "target"]).ngroup().to_numpy()
    labels = features.labels.assign(place=range(len(features)))
    rows = labels.merge(labels, on=["target", "repetition"]).query("pair_x < pair_y")
    formula = (
        "s ~ poly(repetition, 2) + (1 + repetition | pair_x:pair_y) + (1 + repetition | target)"
    )
    for t, order in zip(
        null, scramble(cells, 3, np.random.default_rng(0).spawn(4)[3].spawn(1)[0]), strict=True
    ):
        similarity = np.corrcoef(features.matrix[order])[rows.place_x, rows.place_y]
        assert t == pytest.approx(fit(rows.assign(s=similarity), formula).fixed["t"][1], abs=0.01)


@pytest.mark.parametrize(
    ("name", "side", "planted"),
    [
        ("drift", "below", {"hand": 2 - RISING}),
        ("convergence", "above", {"hand": RISING}),
        ("divergence", "below", {"hand": RISING}),
    ],
)
def test_planted_effects_are_found(simulate_study, name, side, planted):
    result = dynamics(simulate_study(16, **planted), permutations=199)
    permutation, change = (result.results()[name][key] for key in ("permutation", "change"))
    assert (permutation["side"], permutation["p"]) == (side, pytest.approx(0.01))
    assert change["low"] < change["estimate"] < change["high"]
    sentence = result.sections()[0].blocks[0].sentences[SIMILARITY_TESTS.index(name)]
    assert {"above": " rose", "below": " fell"}[side] in sentence
    assert sentence.count("p = ") == sentence.count("95% CI") == 1


def test_one_seed_gives_one_result_in_any_order(simulate_study):
    features = simulate_study(5, 2, 4, hand=0.5)
    shuffled = features.take(np.random.default_rng(0).permutation(len(features)))
    first = dynamics(features, permutations=30, rng=7).results()
    assert dynamics(shuffled, permutations=30, rng=7).results() == first
    assert dynamics(features, permutations=30, rng=8).results() != first
