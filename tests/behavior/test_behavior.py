import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

from experiments import behavior, design_recognition
from experiments.stats.mixed import fit
from plumbing import InputError

NAMES = ("phase", "phase_by_condition", "yoked_vs_shuffled", "communication_vs_yoked")


def fitted(results):
    return [name for name in NAMES if results[name] is not None]


def reasons(result):
    return result.sample.excluded.set_index("participant")["reason"].to_dict()


@pytest.mark.parametrize(("size", "blocks"), [(4, 6), (3, 4)])
def test_planted_effects_are_found_at_any_size(make_study, size, blocks):
    results = behavior(make_study(80, 80, size, blocks)).results()
    assert [np.sign(results[name]["t"]) for name in NAMES] == [1, 1, -1, -1]
    assert all(results[name]["p"] < 0.05 for name in NAMES)
    assert results["phase"]["n"] == 80 * 4 * size
    for name in NAMES[2:]:
        effect = results["logistic"][name]
        assert effect["b"] == pytest.approx(-0.15, abs=2.5 * effect["se"])


def test_efficiency_follows_its_two_definitions(study):
    trials = behavior(study).sample.trials
    for _, own in trials.groupby("participant"):
        assert len(own) == 40
        np.testing.assert_allclose(own["bis"], zscore(own["correct"]) - zscore(own["rt"]))
    own = trials.query("participant == 'yoked001' and condition == 'repeated'")
    score = zscore(own["correct"], ddof=1) - zscore(np.log(own["rt"]), ddof=1)
    np.testing.assert_allclose(own["bis_gain"], score - score[:4].mean())


def test_a_measure_without_variance_has_z_of_zero(study):
    study.loc[study["participant"] == "pair001", "correct"] = 1
    study.loc[study["participant"] == "pair002", "rt"] = 0.1
    trials = behavior(study).sample.trials.groupby("participant")
    flawless, steady = trials.get_group("pair001"), trials.get_group("pair002")
    np.testing.assert_allclose(flawless["bis"], -zscore(flawless["rt"]))
    np.testing.assert_allclose(steady["bis"], zscore(steady["correct"]))


def test_bands_resample_whole_participants(make_study):
    games = make_study(100, 0)
    # Every pair is all right or all wrong, so its four trials a block are worth one.
    games["correct"] = pd.factorize(games["pair"])[0] % 2
    curve = behavior(games).curves.query("measure == 'accuracy'")
    np.testing.assert_allclose(curve["high"] - curve["low"], 2 * 1.96 * 0.05, atol=0.025)


def test_neither_row_order_nor_division_into_tables_changes_a_result(study):
    whole = behavior(study).summary()
    shuffled = study.sample(frac=1, random_state=0)
    parts = behavior([rows for _, rows in shuffled.groupby("group")]).summary()
    np.testing.assert_allclose(parts[["b", "se"]], whole[["b", "se"]], rtol=1e-3)


def test_viewers_need_four_of_five_checks_which_count_for_nothing_else(study):
    checks = study[study["condition"] == "attention"].groupby("participant").groups
    study.loc[checks["yoked001"][:1], "correct"] = 0
    study.loc[checks["yoked002"][:2], "correct"] = 0
    result = behavior(study)
    assert result.sample.excluded.to_numpy().tolist() == [
        ["yoked", "yoked002", "failed attention checks", "3 of 5 right"]
    ]
    clean = behavior(study.query("condition != 'attention' and participant != 'yoked002'"))
    pd.testing.assert_frame_equal(result.summary(), clean.summary())


def test_an_unanswered_check_is_not_a_passed_one(study):
    checks = study.query("condition == 'attention' and participant == 'yoked001'").index
    study["correct"] = study["correct"].mask(study.index.isin(checks[:3]))
    assert behavior(study).sample.excluded["detail"].tolist() == ["2 of 5 right"]


def test_dropouts_are_listed_and_a_gap_is_not_a_dropout(study):
    study = study.astype({"correct": "Int64"})
    study.loc[study.eval("participant == 'pair001' and trial > 30"), "correct"] = None
    study.loc[study.eval("participant == 'yoked001'"), "correct"] = None
    study = study[~study.eval("participant == 'shuffled001' and trial > 20")]
    study = study[~study.eval("participant == 'pair002' and trial == 12")]
    result = behavior(study)
    assert reasons(result) == dict.fromkeys(
        ["pair001", "yoked001", "shuffled001"], "did not finish"
    )
    assert result.sample.gaps.to_numpy().tolist() == [["communication", "pair002", 39, 40]]
    assert "30 of 40 trials" in result.html()


def test_dropouts_are_found_even_when_they_are_most(make_study):
    games = make_study(9, 0).query("pair > 'pair005' or trial <= 16")
    assert list(reasons(behavior(games))) == [f"pair00{number}" for number in range(1, 6)]


def test_an_excluded_pair_takes_its_drawings_and_its_yoked_viewer_along(study):
    viewer = study.query("group == 'yoked' and pair == 'pair003' and condition == 'control'")
    result = behavior(study, exclude=["pair003", "shuffled002"])
    assert reasons(result) == {
        "pair003": "named in the exclusions",
        "shuffled002": "named in the exclusions",
        viewer["participant"].iloc[0]: "saw only an excluded pair's drawings",
    }
    trials = result.sample.trials
    assert "pair003" not in set(trials["pair"])
    assert set(trials.query("phase == 'post'")["repetition"]) == {7}


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (["communication"], NAMES[:2]),
        (["yoked", "shuffled"], NAMES[2:3]),
        (["communication", "yoked"], (*NAMES[:2], NAMES[3])),
        (["shuffled"], ()),
    ],
)
def test_with_only_some_groups_it_runs_what_applies(study, groups, expected):
    result = behavior(study[study["group"].isin(groups)])
    results = result.results()
    assert fitted(results) == fitted(results["logistic"]) == list(expected)
    assert set(results["not_fitted"]["efficiency"]) == set(NAMES) - set(expected)
    assert list(results["accuracy"]) == groups and "there is no" in str(result)


def test_model_viewers_beside_real_games_are_labelled_and_get_accuracy_only(study, tmp_path):
    is_viewer = study["group"] != "communication"
    viewers = study[is_viewer].assign(rt=None, simulated=True)
    viewers.loc[viewers["condition"] == "attention", "correct"] = 0
    result = behavior([study[~is_viewer], viewers])
    report = result.save(tmp_path).read_text()
    results = json.loads((tmp_path / "results.json").read_text())
    assert fitted(results) == list(NAMES[:2]) and fitted(results["logistic"]) == list(NAMES)
    assert results["simulated"] and results["exclusions"] == []
    assert [group["simulated"] for group in results["groups"].values()] == [False, True, True]
    assert "12 pairs, 12 simulated yoked viewers" in report
    assert "yoked (simulated)" in (tmp_path / "repetitions.svg").read_text()
    assert "(partly simulated)" in report
    assert "simulated" not in (tmp_path / "pre_post.svg").read_text()
    curves = pd.read_csv(tmp_path / "curves.csv")
    assert (curves["simulated"] == (curves["group"] != "communication")).all()


def test_real_and_simulated_trials_never_share_a_group(study):
    with pytest.raises(InputError, match=r"yoked group holds both.*yoked001"):
        behavior(study.assign(simulated=study["participant"] == "yoked001"))


def test_perfect_accuracy_has_no_logistic_model_and_the_rest_runs(study):
    results = behavior(study.assign(correct=1)).results()
    assert fitted(results) == list(NAMES) and fitted(results["logistic"]) == []
    assert set(results["not_fitted"]["accuracy"].values()) == {"every answer is right"}


def test_a_flawless_post_test_gives_a_reason_rather_than_huge_odds(study):
    study.loc[study.eval("repetition == 7 and condition == 'repeated'"), "correct"] = 1
    results = behavior(study).results()
    assert fitted(results["logistic"]) == list(NAMES[2:])
    assert "no finite estimate" in results["not_fitted"]["accuracy"]["phase"]


@pytest.mark.parametrize(
    "rows", ["pair == 'pair001'", "repetition == 0", "condition == 'control'", "trial == 1"]
)
def test_too_little_for_any_comparison_still_gives_a_report(make_study, rows, tmp_path):
    result = behavior(make_study(4, 0).query(rows))
    assert fitted(result.results()) == fitted(result.results()["logistic"]) == []
    assert "no model of " in result.save(tmp_path).read_text()


def test_a_trial_without_a_time_counts_for_accuracy_and_is_reported(study):
    study.loc[0, "rt"] = None
    result = behavior(study)
    results = result.results()
    assert results["logistic"]["phase"]["n"] == results["phase"]["n"] + 1 == 12 * 16
    assert "1 trial without a time" in str(result)


def test_an_unplayed_design_is_refused(study):
    with pytest.raises(InputError, match="has not been played"):
        behavior(study.assign(correct=None))


def test_names_stay_text_in_the_report(study):
    name = "<img src=x onerror=alert(1)>"
    report = behavior(study.replace("yoked001", name), exclude=[name]).html()
    assert name not in report and "&lt;img src=x" in report


@pytest.mark.parametrize("shorter", [{"blocks": 4}, {"size": 3}])
@pytest.mark.parametrize("rows", ["trial > 0", "condition == 'repeated'"])
def test_pairs_who_finished_a_shorter_design_are_analysed(make_study, shorter, rows):
    short = make_study(4, 0, **shorter).replace("pair0", "short", regex=True)
    games = pd.concat([make_study(9, 0), short]).query(rows)
    games = games[~games.eval("pair == 'pair001' and repetition > 5")]
    games = games[~games.eval("pair == 'short01' and repetition > 3")]
    # Where there are no control objects, only the others who stop there mark an end.
    is_unclear = "blocks" in shorter and "repeated" in rows
    result = behavior(games)
    assert list(reasons(result)) == ["pair001", "short01"][is_unclear:]
    assert result.sample.gaps.empty
    post = result.sample.trials.query("phase == 'post'")
    assert post["pair"].nunique() == 11 + is_unclear
    shown = result.tests.query("measure == 'accuracy' and repetition == 1")
    assert shown["n"].sum() == len(post)


def test_a_dropout_from_a_longer_design_is_no_finisher_of_the_usual_one(make_study):
    long = make_study(2, 0, blocks=10).replace("pair0", "long", regex=True)
    games = pd.concat([make_study(6, 0), long.query("pair == 'long01' or repetition < 10")])
    assert reasons(behavior(games)) == {"long02": "did not finish"}


def test_interrupted_trials_count_for_accuracy_only(study):
    is_cut = study.index.isin(range(0, 400, 10))
    result = behavior(study.assign(interrupted=is_cut, rt=study["rt"] + 200 * is_cut))
    untimed = behavior(study.assign(rt=study["rt"].mask(is_cut)))
    pd.testing.assert_frame_equal(result.summary(), untimed.summary())
    assert "40 interrupted trials" in str(result) and "without a time" not in str(result)


def test_trials_from_zero_give_the_same_results(study):
    study = study[~study.eval("participant == 'pair002' and trial == 36")]
    from_zero = study.assign(
        trial=study["trial"]
        - study["pair"].isin(["pair001", "pair002"]) * (study["group"] == "communication")
    )
    pd.testing.assert_frame_equal(behavior(from_zero).summary(), behavior(study).summary())


def test_each_printed_formula_gives_its_result_on_the_saved_table(study, tmp_path):
    study.loc[::50, "rt"] = None
    result = behavior(study)
    report = result.save(tmp_path).read_text()
    for model in result.models:
        assert model.fit.formula in report
        again = fit(tmp_path / "efficiency.csv", model.fit.formula, family=model.fit.family)
        assert again.n == model.fit.n
        pd.testing.assert_frame_equal(again.fixed, model.fit.fixed, rtol=1e-4)


def test_a_band_of_perfect_accuracy_has_width_and_stays_a_share(make_study):
    games = make_study(5, 0)
    games.loc[games["repetition"] == 3, "correct"] = 1
    curve = behavior(games).curves.query("measure == 'accuracy'").set_index("repetition")
    assert curve.loc[3, "low"] == pytest.approx(20 / (20 + 1.96**2))
    assert curve[["low", "high"]].stack().between(0, 1).all()


def test_conditions_of_ones_own_are_summarised(make_study, tmp_path):
    games = make_study(4, 0).replace({"repeated": "close", "control": "far"})
    result = behavior(games)
    assert set(result.changes["condition"]) == {"close", "far"}
    assert "far against close" in result.save(tmp_path).read_text()


def test_a_factor_between_groups_takes_them_all_and_lets_pairs_vary(make_study):
    study = make_study(10, 10, size=3, blocks=3).assign(rt=None)
    accuracy = behavior(study, by="group").results()["trends"]["accuracy"]
    assert list(accuracy["differences"]) == ["shuffled", "yoked"]
    assert "| pair)" in accuracy["formula"] and accuracy["repetition"]["df"] <= 9


def test_norming_viewers_get_a_report(make_study):
    games = make_study(6, 0, size=3, blocks=2)
    viewers = design_recognition(games, norming=6).trials
    right = (np.random.default_rng(0).random(len(viewers)) < 0.5) | (
        viewers["condition"] == "attention"
    )
    result = behavior(viewers.assign(correct=right * 1))
    assert result.sample.excluded.empty and "6 norming viewers" in result.html()
