import itertools
from collections import Counter

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from experiments.stats.bootstrap import ANY, SHARE, SIZE, Measure, bootstrap_curve
from experiments.stats.permutation import (
    Scores,
    difference_test,
    flip_test,
    permutation_p,
    scramble,
)


def apart(one, other):
    """Two sets' scores, as those of the same games."""
    pads = ((0, len(other.total)), (len(one.total), 0))
    sets = zip((one, other), pads, strict=True)
    return [Scores(np.pad(s.total, pad), np.pad(s.weight, pad)) for s, pad in sets]


def equally_weighted(values):
    return Scores(np.asarray(values, float), np.ones(len(values)))


def test_p_is_never_zero_and_counts_ties():
    null = np.arange(99.0)
    assert permutation_p(1000.0, null) == pytest.approx(2 / 100)
    assert permutation_p(-1000.0, null) == pytest.approx(2 / 100)
    assert permutation_p(97.0, null) == pytest.approx(2 * 3 / 100)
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


@pytest.mark.parametrize("n_games", [8, 13])
def test_flips_give_scipy_s_exact_p(n_games):
    values = np.random.default_rng(0).normal(0.5, size=n_games)
    exact = stats.permutation_test([values], np.mean, permutation_type="samples").pvalue
    found = flip_test(equally_weighted(values), 5000, np.random.default_rng(0))
    assert found.p == pytest.approx(exact, abs=1e-12 if n_games == 8 else 0.03)


@pytest.mark.parametrize("values", [[9, 8, 7.5, 1, 2, 3, 2.5], [9, 30, 5, 1, 2, 3, 2.5]])
def test_a_difference_has_the_larger_of_the_exact_p_and_welch_s(values):
    values, deals = np.array(values), map(list, itertools.combinations(range(7), 3))
    tests = [stats.ttest_ind(values[a], np.delete(values, a), equal_var=False) for a in deals]
    exact = 2 * np.mean([test.statistic >= tests[0].statistic for test in tests])
    sets = apart(*map(equally_weighted, (values[:3], values[3:])))
    found = difference_test(*sets, 20_000, np.random.default_rng(0))
    assert found.estimate == pytest.approx(values[:3].mean() - values[3:].mean())
    assert found.p == pytest.approx(max(exact, tests[0].pvalue), abs=0.01)


@pytest.mark.parametrize("gaps", [[1, 2, 3, 1, -1, 2, 4, 0.5], [1, 2, 3, 1, 9, 2, 40, 0.5]])
def test_a_paired_difference_has_the_larger_of_the_exact_p_and_student_s(gaps):
    rng = np.random.default_rng(0)
    base = 100 * rng.normal(size=8)
    found = difference_test(equally_weighted(base + gaps), equally_weighted(base), 20_000, rng)
    exact = stats.permutation_test([gaps], np.mean, permutation_type="samples").pvalue
    assert found.estimate == pytest.approx(np.mean(gaps))
    assert found.p == pytest.approx(max(exact, stats.ttest_1samp(gaps, 0).pvalue), abs=0.005)


def test_five_paired_games_are_never_significant():
    sets = [equally_weighted(values) for values in ([5, 5.1, 5.2, 5.3, 5.4], [0] * 5)]
    for seed in range(50):
        assert difference_test(*sets, 99, np.random.default_rng(seed)).p >= 2 / 32


@given(
    st.lists(st.tuples(st.integers(-2, 6), st.integers(0, 3)), max_size=24),
    st.sampled_from([1, 39, 40, 199, 1000]),
)
def test_interval_side_and_p_always_agree(games, permutations):
    total, weight = np.array(games, float).reshape(-1, 2).T
    rng, halves = np.random.default_rng(0), (slice(0, None, 2), slice(1, None, 2))
    one, other = (
        Scores(total[halves[0]], weight[halves[0]]),
        Scores(-total[halves[1]], weight[halves[1]]),
    )
    for found in (
        flip_test(Scores(total, weight), permutations, rng),
        difference_test(*apart(one, other), permutations, rng),
        difference_test(
            Scores(total, weight), Scores(total[::-1], weight[::-1]), permutations, rng
        ),
    ):
        assert (found.p < 0.05) == (found.side != "inside") == (not found.low <= 0 <= found.high)


def test_intervals_hold_a_planted_effect_95_times_in_100():
    rng, held = np.random.default_rng(0), []
    for _ in range(600):
        weight = rng.integers(1, 9, 20).astype(float)
        total = weight * 3 + np.sqrt(weight) * rng.normal(size=20)
        one, other = Scores(total[:12], weight[:12]), Scores(total[12:] - weight[12:], weight[12:])
        alone, both = flip_test(one, 400, rng), difference_test(*apart(one, other), 400, rng)
        held.append([alone.low <= 3 <= alone.high, both.low <= 1 <= both.high])
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.025)


def test_bands_reflect_pairs_rather_than_rows():
    by_pair = np.random.default_rng(0).normal(size=200)
    pair = np.repeat(np.arange(200), 10)
    measure = Measure(by_pair[pair], np.zeros_like(pair), pair)
    curve = bootstrap_curve(measure, np.random.default_rng(0))
    expected = 2 * 1.96 * by_pair.std() / np.sqrt(200)
    assert curve["high"][0] - curve["low"][0] == pytest.approx(expected, rel=0.1)


def test_no_band_passes_what_a_value_can_be():
    def band(values, bounds):
        measure = Measure(np.array(values, float), np.zeros(3), np.arange(3), bounds=bounds)
        return bootstrap_curve(measure, np.random.default_rng(0)).loc[0, ["low", "high"]].tolist()

    assert band([1, 1, 30], ANY)[0] < 0 == band([1, 1, 30], SIZE)[0]
    wilson = scipy.stats.binomtest(3, 3).proportion_ci(method="wilson")
    assert band([1, 1, 1], SHARE) == pytest.approx(list(wilson), abs=1e-4)
