"""The published drawings, against stock VGG-16 and lme4."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.dynamics import calibration

REFERENCE = {
    "strokes": (2079, -5.86),
    "drift": (1813, -4.89),
    "convergence": (1819, 7.59),
    "divergence": (16442, -2.12),
}


@pytest.fixture(scope="module")
def out(shared_data, study1_features, run_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study1")
    run_command("dynamics", shared_data / "study1" / "svg", "--model", "vgg16", "--out", folder)
    return folder


@pytest.fixture(scope="module")
def results(out):
    return json.loads((out / "results.json").read_text())


@pytest.mark.parametrize("name", REFERENCE)
def test_n_and_t_are_the_references(results, name):
    n, t = REFERENCE[name]
    assert results[name]["n"] == n
    assert results[name]["t"] == pytest.approx(t, abs=0.005 if name == "strokes" else 0.1)


def test_the_nulls_are_the_references(results):
    drift, convergence, divergence = (results[name]["permutation"] for name in list(REFERENCE)[1:])
    assert (drift["side"], convergence["side"]) == ("below", "above")
    assert drift["null_t"] == pytest.approx([-2.9, 0.1], abs=0.4)
    assert convergence["null_t"] == pytest.approx([-2.2, 0.7], abs=0.4)
    assert divergence["null_t"] == pytest.approx([-2.2, 2.2], abs=0.4)
    assert divergence["null_b"] == pytest.approx([-0.5, 0.5], abs=0.12)
    assert drift["p"] == convergence["p"] == 2 / 1001
    assert results["counts"]["read"] == 2599
    assert results["counts"]["missing"] == 1


@pytest.fixture(scope="module")
def real(study1_features):
    return calibration.RealStudy.read(study1_features)


@pytest.mark.parametrize("design", ["complete", "dropouts", "half stop early"])
def test_shuffled_drawings_seldom_show_a_trend(real, design):
    shares = calibration.false_trends(real, 16, design, 150)
    assert max(shares.values()) <= 0.1  # 5%, and 2.8 standard errors
    assert 0.02 < np.mean(list(shares.values())) <= 0.065


def test_a_level_that_stops_early_does_not_pass_for_different(real):
    assert calibration.false_differences(real, 16, "half stop early", 100)["by"] <= 0.075


def test_targets_given_levels_at_random_seldom_differ(real):
    assert max(calibration.false_paired_differences(real, 16, "complete", 40).values()) <= 0.1


def test_bands_hold_the_true_mean(real):
    assert np.mean(list(calibration.band_misses(real, 16, 150).values())) <= 0.065


def test_the_tables_follow_those_from_the_authors_rasters(out, shared_data):
    for name in ("drift", "convergence", "divergence"):
        ours, theirs = (pd.read_csv(f / f"{name}.csv") for f in (out, shared_data / "reference"))
        assert list(ours.columns) == list(theirs.columns)
        if name != "divergence":
            both = ours.merge(theirs, on=["pair", "target", "repetition"])
            assert len(both) == len(ours)
            assert np.corrcoef(both["similarity_x"], both["similarity_y"])[0, 1] > 0.95


def test_the_report_opens_offline_and_its_gallery_turns(out, browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
    page.goto((out / "report.html").as_uri())
    shown = page.locator(".gallery .series:visible")
    first = shown.all_inner_texts()
    page.get_by_role("button", name="Next").click()
    assert shown.all_inner_texts() != first
    assert shown.locator("svg").count() == 32
    assert "2,079 drawings" in page.locator(".methods").inner_text()
    assert problems == []
    page.close()
