"""Study 1 against lme4 1.1.31's lmer and glmer, fitted to the same rows."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.bench_behavior_nulls import count_rejections
from experiments import behavior

# b, se, t, df
LMER = {
    "phase": (1.44657, 0.101116, 14.3060, 137.218),
    "phase_by_condition": (0.64821, 0.209739, 3.0906, 94.629),
    "yoked_vs_shuffled": (-0.09715, 0.019876, -4.8877, 326.26),
    "communication_vs_yoked": (-0.050880, 0.023356, -2.17842, 90.101),
}
# b, se, z. The first two are with tolPwrss = 1e-12, since glmer's default stops early on them.
GLMER = {
    "phase": (0.7392011, 0.2016827, 3.665168),
    "phase_by_condition": (0.6679065, 0.3394636, 1.967535),
    "yoked_vs_shuffled": (-0.07872698, 0.02658540, -2.961286),
    "communication_vs_yoked": (-0.09265397, 0.03576262, -2.590805),
}


@pytest.fixture(scope="module")
def folder(shared_data, run_command, tmp_path_factory):
    out = tmp_path_factory.mktemp("behavior")
    run_command("behavior", shared_data / "study1" / "trials.csv", "--out", out)
    return out


@pytest.fixture(scope="module")
def results(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("name", LMER)
def test_efficiency_matches_lmer(results, name):
    b, se, t, df = LMER[name]
    effect = results[name]
    assert effect["b"] == pytest.approx(b, abs=2e-4)
    assert effect["se"] == pytest.approx(se, rel=0.002)
    assert effect["t"] == pytest.approx(t, abs=0.02)
    assert effect["df"] == pytest.approx(df, rel=0.01)
    assert effect["singular"]


@pytest.mark.parametrize("name", GLMER)
def test_accuracy_matches_glmer(results, name):
    b, se, z = GLMER[name]
    effect = results["logistic"][name]
    assert effect["b"] == pytest.approx(b, abs=0.001)
    assert effect["se"] == pytest.approx(se, rel=0.01)
    assert effect["z"] == pytest.approx(z, abs=0.04)


def test_accuracies_and_times_are_the_published_ones(results):
    accuracy, time = results["accuracy"], results["time"]
    game = accuracy["communication"]
    starts = [game["repeated"]["first"], game["control"]["first"]]
    assert starts == pytest.approx([0.757, 0.761], abs=6e-4)
    cells = [*game.values(), accuracy["yoked"]["repeated"], accuracy["shuffled"]["repeated"]]
    gains = [cell["change"] for cell in cells]
    assert gains == pytest.approx([0.145, 0.071, 0.158, 0.056], abs=6e-4)
    seconds = [
        time[group]["repeated"][end]
        for group in ("communication", "yoked")
        for end in ("first", "last")
    ]
    assert seconds == pytest.approx([10.92, 5.84, 4.66, 3.31], abs=0.005)


def test_the_folder_is_complete_and_drops_nobody(folder, results):
    assert len(pd.read_csv(folder / "efficiency.csv")) == 11_600
    assert results["exclusions"] == [] and not results["simulated"]
    assert {"repetitions.svg", "pre_post.svg", "participants.svg"} < set(results["files"])
    assert "b = 1.45, t(137) = 14.31, p &lt; .001" in (folder / "report.html").read_text()


def test_outliers_are_dropped_only_on_request_and_only_once(shared_data, folder, results):
    assert len(results["outliers"]) == 2
    again = behavior(shared_data / "study1" / "trials.csv", exclude=folder / "outliers.csv")
    assert not again.sample.trials["pair"].isin(results["outliers"]).any()
    assert again.results()["groups"]["communication"]["participants"] == 65
    assert again.results()["outliers"] == results["outliers"]
    assert again.sample.outliers["excluded"].all()


def test_destroyed_effects_are_rarely_found_and_intervals_rarely_miss(shared_data):
    trials = behavior(shared_data / "study1" / "trials.csv").sample.trials
    shares = pd.Series(count_rejections(trials, 12, 15, np.random.default_rng(0)))
    is_interval = shares.index.str.contains(" of ")
    assert len(shares) == 16
    assert shares[is_interval].mean() < 0.075 and shares[~is_interval].mean() < 0.08
