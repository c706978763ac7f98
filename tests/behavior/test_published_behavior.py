"""Study 1 against lme4 1.1.31's lmer and glmer, fitted to the same rows."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import bench_trend_nulls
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


def test_the_table_as_published_needs_only_flags(shared_data, run_command, tmp_path):
    """It is the same study, less two pairs' games."""
    columns = ["--columns", "group=version", "participant=gameID", "pair=orig_gameID"]
    values = ["--values", "communication=refgame,shuffled=scrambled40"]
    table = shared_data / "tables" / "study1_as_published.csv"
    run_command("behavior", *columns, table, *values, "--out", tmp_path)
    found = json.loads((tmp_path / "results.json").read_text())
    ours = pd.read_csv(shared_data / "study1" / "trials.csv")
    is_shared = ours["participant"].isin(pd.read_csv(table)["gameID"])
    assert ours.loc[~is_shared, "sketch"].isna().all() and (~is_shared).sum() == 80
    expected = behavior(ours[is_shared]).results()
    for name in LMER:
        assert found[name]["t"] == pytest.approx(expected[name]["t"], abs=0.01)
    assert found["by_repetition"]["time"] == pytest.approx(expected["by_repetition"]["time"], 1e-4)


def test_recognition_of_close_and_far_drawings(shared_data):
    results = behavior(shared_data / "tables" / "close_far_recognition.csv").results()
    means = [by["accuracy"]["mean"] for by in results["by_condition"]["levels"].values()]
    assert means == pytest.approx([0.542, 0.375], abs=5e-4)
    assert results["trends"]["accuracy"]["differences"]["further"]["b"] == pytest.approx(
        -0.806, abs=0.01
    )


def test_groups_of_four_generalise_over_partners(shared_data):
    results = behavior(shared_data / "refbank" / "hawkins2023_frompartners").results()
    split_at_spaces = [7.87, 6.23, 4.92, 4.14, 6.27, 4.56, 4.20, 3.27, 5.48, 3.88, 3.20, 2.82]
    assert results["by_repetition"]["size"] == pytest.approx(split_at_spaces, rel=0.04)
    partners = results["partners"]
    assert partners["jump"]["low"] > 0 > partners["generalisation"]["high"]
    assert partners["pattern"] == "partial pooling"


@pytest.mark.parametrize("kind", ["within", "partners"])
def test_destroyed_trends_are_rarely_found(shared_data, kind):
    counts = bench_trend_nulls.count_rejections(shared_data, kind, 12, 12, np.random.default_rng(1))
    rejected, ran = np.sum(list(counts.values()), axis=0)
    assert ran >= 36 and rejected / ran < 0.15
