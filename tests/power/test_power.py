import json

import numpy as np
import pandas as pd
import pytest

from sketchcomm import InputError, power
from tests.power.pilots import rejects, simulate_pilot


def test_power_is_the_share_of_the_pilot_s_samples_that_reject():
    """With a large pilot, its samples are as good as new studies."""
    pilot, rng = simulate_pilot(150, 0, habit=0.3), np.random.default_rng(0)
    pairs, found = pilot.labels["pair"], []
    for _ in range(250):
        sample = pairs.isin(rng.choice(pairs.unique(), 14, replace=False)).to_numpy()
        found.append(rejects(pilot.take(sample), rng)["convergence"])
    estimate = power(pilot, 14).table.set_index("test").loc["convergence"]
    assert 0.3 < np.mean(found) < 0.9
    assert estimate["power"] == pytest.approx(np.mean(found), abs=0.08)
    assert estimate["low"] < estimate["power"] == estimate["face_value"] < estimate["high"]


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
    result = power(simulate_pilot(16, 0, habit=2, n_targets=60), 6, simulations=200)
    row = result.table.query("test == 'divergence'").iloc[0]
    assert row.too_small > 0.3
    assert row.power <= 1 - row.too_small
    assert "too small for the test" in result.html()


@pytest.mark.parametrize(
    ("n_pairs", "settings", "cause"),
    [
        (5, {"pairs": 10}, "a pilot needs 6"),
        (8, {"pairs": [10, 2]}, "pairs=` must be a whole number from 3"),
        (8, {"pairs": [7.5]}, "not 7.5"),
        (8, {"pairs": []}, "Give from 1 to 100"),
        (8, {"pairs": 5, "simulations": 10}, "simulations=` must be"),
        (8, {"pairs": 5, "alpha": 5}, "alpha=` must be"),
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
    assert "simulated drawings" in (tmp_path / "out" / "report.html").read_text()
    assert (tmp_path / "out" / "power.svg").exists()
