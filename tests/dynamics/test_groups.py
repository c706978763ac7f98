import itertools

import numpy as np
import pandas as pd
import pytest

from experiments import dynamics
from experiments.analyses.dynamics.groups import compare_groups
from experiments.stats.bootstrap import Measure, bootstrap_curve
from plumbing import InputError
from vision import Features


def assigned(features, levels):
    level = features.labels["pair"].str[1:].astype(int).map(lambda p: levels[p % len(levels)])
    return Features(features.matrix, features.labels.assign(arm=level), features.provenance)


def measure_of(values):
    pair, repetition = np.indices(values.shape).reshape(2, -1)
    return Measure(values.ravel(), repetition, np.zeros_like(pair), pair)


def test_a_planted_difference_in_trend_is_found(simulate_study, tmp_path):
    hand = np.outer(np.arange(12) % 2, np.linspace(0, 2, 6))[:, None, :]
    result = dynamics(assigned(simulate_study(12, hand=hand), "ab"), by="arm", permutations=399)
    contrasts = result.groups.contrasts.set_index("test")
    assert (
        contrasts.loc["convergence", "difference"] > 0 > contrasts.loc["divergence", "difference"]
    )
    assert (contrasts.loc[["convergence", "divergence"], "p"] < 0.02).all()
    result.save(tmp_path)
    assert (tmp_path / "by_curves.svg").exists()


def test_p_matches_enumeration_of_the_assignments():
    values = np.random.default_rng(1).normal(size=(7, 5))
    slopes = np.polyfit(range(5), values.T, 1)[0]
    exact = np.array(
        [
            np.delete(slopes, a).mean() - slopes[list(a)].mean()
            for a in itertools.combinations(range(7), 3)
        ]
    )
    levels = pd.Series(list("aaabbbb"), name="arm")
    groups = compare_groups({"drift": measure_of(values)}, levels, 20_000, np.random.default_rng(0))
    assert groups.contrasts["difference"][0] == pytest.approx(exact[0])
    tail = min(np.mean(exact <= exact[0]), np.mean(exact >= exact[0]))
    assert groups.contrasts["p"][0] == pytest.approx(2 * tail, abs=0.02)


def test_bands_reflect_pairs_rather_than_rows():
    by_pair = np.random.default_rng(0).normal(size=200)
    pair = np.repeat(np.arange(200), 10)
    measure = Measure(by_pair[pair], np.zeros_like(pair), np.zeros_like(pair), pair)
    curve = bootstrap_curve(measure, np.ones(200, bool), np.random.default_rng(0))
    expected = 2 * 1.96 * by_pair.std() / np.sqrt(200)
    assert curve["high"][0] - curve["low"][0] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("by", "levels", "message"),
    [
        ("dose", "ab", "no such label"),
        ("target", "ab", "several values"),
        ("arm", "a", "needs 2 to"),
        ("arm", "aaaab", "at least 2 pairs"),
    ],
)
def test_an_unusable_label_is_refused(simulate_study, by, levels, message):
    with pytest.raises(InputError, match=message):
        dynamics(assigned(simulate_study(5), levels), by=by)
