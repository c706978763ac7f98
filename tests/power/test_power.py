import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from experiments.analyses.dynamics.rows import (
    LINEAR_TERM,
    Similarities,
    build_comparisons,
    cells_of,
)
from experiments.analyses.power import power
from experiments.analyses.power.estimates import Effect, Scores, estimate_power
from experiments.analyses.power.studies import Pilot, draw_halves, draw_pairs
from experiments.stats.mixed import MixedModel, fit
from plumbing import InputError
from tests.power.pilots import simulate_pilot


def prepare(features, name):
    similarities = Similarities(features.matrix, features.labels.target)
    return build_comparisons(features.labels)[name], similarities


@pytest.mark.parametrize("name", ["drift", "convergence", "divergence"])
def test_a_simulated_study_is_the_study_of_those_pairs_alone(name):
    pilot = simulate_pilot(20, 0, habit=0.5)
    pilot = pilot.take(np.flatnonzero(np.random.default_rng(0).random(len(pilot)) < 0.95))
    test, similarities = prepare(pilot, name)
    rng = np.random.default_rng(0)
    chosen = draw_pairs(20, 9, 3, rng)
    studies = Pilot(test, pilot.labels, similarities).simulate(chosen, rng)
    for pairs, t in zip(chosen, studies.observed, strict=True):
        alone, own = prepare(
            pilot.take(np.flatnonzero(pairs[cells_of(pilot.labels, "pair")])), name
        )
        expected = fit(alone.table(own), alone.formula).effect(LINEAR_TERM)["t"]
        assert t == pytest.approx(expected, abs=1e-3)


def test_a_study_s_null_is_that_of_its_own_pairs_and_follows_its_baseline():
    pilot, rng = simulate_pilot(30, 0), np.random.default_rng(0)
    test, similarities = prepare(pilot, "convergence")
    chosen = np.repeat(draw_pairs(30, 12, 8, rng), 150, axis=0)
    studies = Pilot(test, pilot.labels, similarities).simulate(chosen, rng)
    centres = studies.scrambled.reshape(8, -1).mean(axis=1)
    assert stats.pearsonr(centres, studies.baseline[::150]).statistic > 0.9

    alone, own = prepare(
        pilot.take(np.flatnonzero(chosen[0][cells_of(pilot.labels, "pair")])), "convergence"
    )
    orders = np.tile(np.arange(len(alone.cells)), (300, 1))
    for cell in np.unique(alone.cells):
        orders[:, alone.cells == cell] = rng.permuted(orders[:, alone.cells == cell], axis=1)
    responses = np.array([own.between(alone.first, alone.second, order) for order in orders])
    null = MixedModel(alone.formula, alone.table(own)).refit(responses).t[:, 1]
    assert stats.ks_2samp(null, studies.scrambled[:150]).pvalue > 0.01


def test_halves_share_no_pair():
    halves = draw_halves(9, 50, np.random.default_rng(0))
    assert (halves.sum(axis=1) == 4).all()
    assert not (halves[::2] & halves[1::2]).any()


@pytest.mark.parametrize("size", [10, 30, 40, 90])
def test_power_of_a_normal_mean_is_the_textbook_s(size):
    rng = np.random.default_rng(0)
    values = stats.zscore(rng.normal(size=40), ddof=1) + 0.4

    def scores(chosen):
        return Scores(chosen @ values / np.sqrt(chosen.sum(axis=1)), rng.normal(size=len(chosen)))

    effect = Effect.of(40, scores(np.ones((9, 40))), scores(draw_halves(40, 20_000, rng)))
    found = estimate_power(
        effect, size, scores(draw_pairs(40, min(size, 40), 20_000, rng)), 0.05, rng
    )
    shift = 0.4 * np.sqrt(size)
    expected = stats.norm.sf(1.96 - shift) + stats.norm.cdf(-1.96 - shift)
    assert found.face_value == pytest.approx(expected, abs=0.025)
    assert found.low < found.power < found.face_value <= found.high


def test_an_effect_that_did_not_grow_within_the_pilot_does_not_grow_beyond_it():
    noise = np.random.default_rng(0).normal(size=(2, 4000))
    effect = Effect.of(40, Scores(np.full(9, 3.0), noise[1]), Scores(3 + noise[0], noise[1]))
    assert effect.growth(400) < 1.05


def test_no_effect_gives_about_five_percent():
    tables = [power(simulate_pilot(28, seed), [14, 28], simulations=300).table for seed in range(5)]
    typical = pd.concat(tables).groupby("pairs").power.median()
    assert typical.between(0.03, 0.08).all()


@pytest.fixture(scope="module")
def planted():
    return power(simulate_pilot(30, 0, habit=0.3), [60, 5, 15, 30], simulations=200)


def test_power_grows_with_pairs_where_there_is_an_effect(planted):
    rows = planted.table.query("test == 'convergence'")
    assert list(rows.pairs) == [5, 15, 30, 60]
    assert list(rows.extrapolated) == [False, False, False, True]
    assert rows.power.is_monotonic_increasing
    assert rows.power.iloc[0] < 0.5 < 0.9 < rows.power.iloc[-1]


def test_one_seed_gives_one_result_whatever_other_sizes_are_asked(planted):
    pilot = simulate_pilot(30, 0, habit=0.3)
    expected = planted.table.query("pairs == 15").reset_index(drop=True)
    pd.testing.assert_frame_equal(power(pilot, 15, simulations=200).table, expected)
    assert not power(pilot, 15, simulations=200, rng=1).table.equals(expected)


def test_studies_too_small_to_analyse_are_counted_as_misses():
    result = power(simulate_pilot(16, 0, habit=2, n_targets=40), 3, simulations=200)
    row = result.table.query("test == 'divergence'").iloc[0]
    assert row.too_small > 0.3
    assert row.power <= 1 - row.too_small
    assert "too small for the model" in result.html()


@pytest.mark.parametrize(
    ("n_pairs", "settings", "cause"),
    [
        (5, {"pairs": 10}, "a pilot needs 6"),
        (8, {"pairs": [10, 2]}, "pairs must be a whole number from 3"),
        (8, {"pairs": [7.5]}, "not 7.5"),
        (8, {"pairs": []}, "Give from 1 to 100"),
        (8, {"pairs": 5, "simulations": 10}, "simulations must be"),
        (8, {"pairs": 5, "alpha": 0.001}, "needs 5,000 simulations"),
        (8, {"pairs": 5, "alpha": 5}, "between 0 and 1"),
    ],
)
def test_impossible_requests_say_what_is_needed(n_pairs, settings, cause):
    with pytest.raises(InputError, match=cause):
        power(simulate_pilot(n_pairs, 0), **settings)


def test_command_takes_several_sizes_and_writes_a_report(run_command, tmp_path):
    simulate_pilot(12, 0, habit=0.5).save(tmp_path / "pilot.npz")
    sizes = ["--pairs", 6, "9,12", 24]
    done = run_command(
        "power", *sizes, "pilot.npz", "--simulations", 100, "--out", "out", cwd=tmp_path
    )
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results["convergence"]["pairs"] == [6, 9, 12, 24]
    assert results["simulated"]
    assert "(simulated)" in done.stdout
    table = pd.read_csv(tmp_path / "out" / "power.csv").query("test == 'convergence'")
    assert list(table.power) == pytest.approx(results["convergence"]["power"], abs=1e-4)
    assert "extrapolated from the growth" in (tmp_path / "out" / "report.html").read_text()
    assert (tmp_path / "out" / "power.svg").exists()
