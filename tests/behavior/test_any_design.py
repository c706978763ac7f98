"""Designs other than the source's, and tables under other people's names."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from plumbing import InputError
from sketchcomm import behavior, fit

COLUMNS = ["game", "target", "repetition", "correct"]


def play(games=24, repetitions=4, receivers=1, levels="ab", within=False, effect=1, seed=0):
    """Each repetition adds 0.4 log odds and saves a stroke. Level b has -1 and 3 more strokes."""
    rng = np.random.default_rng(seed)
    shape = (games, repetitions, 6, receivers)
    game, repetition, target, receiver = np.indices(shape).reshape(4, -1)
    level = (target + game if within else game) % len(levels)
    is_b, skill = effect * (level == 1), rng.normal(0, 0.3, games)[game]
    noise = rng.normal(0, 1, shape[:3]).repeat(receivers)
    return pd.DataFrame(
        {
            "game": [f"g{number}" for number in game],
            "trial": 1 + 6 * repetition + target,
            "repetition": repetition + 1,
            "target": [f"t{number}" for number in target],
            "sender": "A",
            "receiver": np.array(list("BCD"))[receiver],
            "arm": np.array(list(levels))[level],
            "correct": (rng.logistic(skill + 0.4 * repetition - is_b) > 0) * 1,
            "rt": rng.lognormal(2 - 0.1 * repetition + skill + 0.3 * is_b, 0.3),
            "strokes": (12 - repetition + 3 * is_b + 2 * skill + noise).round(),
        }
    )


def meet(starts, games=12, seed=0):
    """Words fall by one a repetition, from each partner's start."""
    rng = np.random.default_rng(seed)
    game, stage, step, target = np.indices((games, len(starts), 3, 4)).reshape(4, -1)
    own = rng.normal(0, 0.3, (games, len(starts)))[game, stage]
    words = np.array(starts)[stage] - step + own + rng.normal(0, 0.7, len(game))
    return pd.DataFrame(
        {"game": game, "stage": stage + 1, "repetition": 3 * stage + step, "target": target}
    ).assign(correct=1, text=["so " * round(n) for n in words])


def covers(effect, truth):
    return effect["b"] == pytest.approx(truth, abs=3 * effect["se"]) and effect["p"] < 0.05


@pytest.mark.parametrize(("within", "receivers"), [(False, 1), (True, 1), (False, 3)])
def test_planted_effects_are_recovered_and_each_formula_runs(within, receivers, tmp_path):
    trials = play(within=within, receivers=receivers)
    result = behavior(trials, by="Arm")
    report = result.save(tmp_path).read_text()
    results = json.loads((tmp_path / "results.json").read_text())
    planted = {"accuracy": (0.4, -1), "time": (-0.1, 0.3), "strokes": (-1, 3)}
    for measure, (slope, difference) in planted.items():
        trend = results["trends"][measure]
        assert covers(trend["repetition"], slope) and covers(trend["differences"]["b"], difference)
        assert trend["repetition"]["df"] < 24
        assert ("b_vs_a + practice:b_vs_a || game" in trend["formula"]) == within
    # Efficiency standardised within games could never differ between them.
    assert results["trends"]["efficiency"]["differences"]["b"]["high"] < 0
    assert results["by_condition"]["varies"] == ("within" if within else "between")
    assert results["trends"]["strokes"]["repetition"]["n"] == len(trials) / receivers
    assert ("(1 | game:receiver)" in results["trends"]["accuracy"]["formula"]) == (receivers > 1)
    means = trials.groupby("repetition")[["correct", "strokes"]].mean()
    assert results["by_repetition"]["repetition"] == [1, 2, 3, 4]
    assert results["by_repetition"]["accuracy"] == pytest.approx(means["correct"].tolist())
    assert results["by_repetition"]["size"] == pytest.approx(means["strokes"].tolist())
    for trend in result.trends:
        assert trend.fit.formula in report
        again = fit(tmp_path / "measures.csv", trend.fit.formula, family=trend.fit.family)
        pd.testing.assert_frame_equal(again.fixed, trend.fit.fixed, rtol=2e-3)


def test_who_target_and_outcome_are_enough():
    trials = play()
    few = trials[["game", "target", "correct"]].set_axis(["Subject ID", "word", "Outcome"], axis=1)
    results = behavior(few.replace({"Outcome": {1: "Correct", 0: "wrong"}})).results()
    assert covers(results["trends"]["accuracy"]["repetition"], 0.4)
    assert list(results["by_repetition"]) == ["repetition", "accuracy"]
    assert results["exclusions"] == [] and results["by_condition"] is None


def test_several_levels_are_set_against_the_first_with_holms_correction():
    names = {"a": "2 <b>", "b": "10", "c": "=x"}
    result = behavior(play(levels="abc").replace({"arm": names}).drop(columns="rt"), by="arm")
    tests = result.results()["trends"]["strokes"]["differences"]
    assert result.design.levels == ["10", "2 <b>", "=x"]
    assert all(covers(test, -3) for test in tests.values())
    smallest = min(tests.values(), key=lambda test: test["p"])
    assert smallest["p_holm"] == pytest.approx(2 * smallest["p"], abs=0, rel=1e-9)
    assert "2 <b>" not in result.html()


@pytest.mark.parametrize(
    "name", ["group", "feedback", "context", "stage", "medium", "level", "phase"]
)
def test_a_factor_may_share_its_name_with_one_of_our_columns(name):
    trials = play(8)[[*COLUMNS, "arm"]]
    found = behavior(trials.rename(columns={"arm": name}), by=name).results()["by_condition"]
    expected = trials.groupby("arm")["correct"].mean().to_dict()
    assert {level: by["accuracy"]["mean"] for level, by in found["levels"].items()} == expected


@pytest.mark.parametrize(
    ("name", "convert", "unit"),
    [
        ("RT", lambda s: 1000 * s, None),
        ("log_rt", lambda s: np.log(1000 * s), None),
        ("latency", np.log, "log-s"),
        ("latency", lambda s: np.log10(1000 * s), "log10-ms"),
    ],
)
def test_times_in_other_units_give_the_same_seconds(name, convert, unit):
    trials = play(3)
    theirs = trials[COLUMNS].assign(**{name: convert(trials["rt"])})
    result = behavior(theirs, columns={"rt": name} if unit else None, time_unit=unit)
    np.testing.assert_allclose(result.sample.trials["rt"], trials["rt"])
    assert "seconds." in str(result)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t.drop(columns="game"), {}, "no column for who.*columns are: trial"),
        (lambda t: t[["game", "target"]], {}, "no column for the outcome"),
        (lambda t: t, {"by": "age"}, "`by=` names age, but the columns are"),
        (lambda t: t, {"columns": "rt=speed"}, "names speed, but the columns are"),
        (lambda t: t, {"columns": "speed=rt"}, "cannot be 'speed'"),
        (lambda t: t, {"columns": "rt"}, "our name, = and yours"),
        (lambda t: t.assign(logRT=np.log(t.pop("rt"))), {}, "logarithm of a time"),
        (lambda t: t.assign(rt=t["rt"].mask(t["game"] == "g0", 5000)), {}, "milliseconds"),
        (lambda t: t.assign(group=t["arm"].replace("a", "yoked")), {}, "group is 'b'.*`values="),
        (lambda t: t.assign(strokes=-t["strokes"]), {}, "row 1: strokes is -.*not a count"),
        (lambda t: pd.concat([t, t]), {}, "duplicate"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_way_out(change, settings, message):
    trials = play(3)
    with pytest.raises(InputError, match=message):
        behavior(change(trials), **settings)


def test_numbers_that_start_again_in_each_game_or_block_are_told_apart():
    trials = play(6, receivers=2).drop(columns=["sender", "strokes", "rt"])
    local = behavior(trials.rename(columns={"receiver": "subject"}))
    assert local.sample.trials["participant"].nunique() == 12
    assert local.trends[0].fit.groups["game"] == 6
    restarting = behavior(trials.assign(trial=(trials["trial"] - 1) % 6))
    assert restarting.sample.trials["trial"].tolist() == trials["trial"].tolist()


def test_games_that_stop_early_are_kept_and_listed():
    result = behavior(play(8).query("game != 'g0' or trial < 10"))
    assert result.sample.excluded.empty and result.sample.gaps["participant"].tolist() == ["g0"]
    assert "Stopping early was no ground for exclusion" in result.html()


def test_drawing_alone_has_sizes_and_times_but_no_accuracy():
    result = behavior(play(8).assign(receiver="", correct=None))
    results = result.results()
    assert list(results["trends"]) == ["time", "strokes"]
    assert results["by_repetition"]["accuracy"] == [None] * 4
    assert "8 participants" in result.html() and "ccuracy " not in str(result)


def test_strokes_and_words_are_never_pooled():
    trials = play(8)
    is_typed = trials["arm"] == "b"
    mixed = trials.assign(
        strokes=trials["strokes"].mask(is_typed), words=trials["strokes"].where(is_typed)
    )
    trends = behavior(mixed, by="arm").results()["trends"]
    assert all(covers(trends[size]["repetition"], -1) for size in ("strokes", "words"))
    assert trends["words"]["differences"] == {} and trends["accuracy"]["differences"]


@pytest.mark.parametrize(
    ("starts", "pattern"),
    [
        ((12, 11, 10), "partial pooling"),
        ((12, 12, 12), "no pooling"),
        ((12, 10, 8), "complete pooling"),
        ((14, 11, 8), "complete pooling"),
        ((8, 10, 12), None),
    ],
)
def test_each_way_of_pooling_is_recognised(starts, pattern):
    partners = behavior(meet(starts)).results()["partners"]
    assert partners["pattern"] == pattern
    step = starts[1] - starts[0]
    assert partners["jump"]["b"] == pytest.approx(2 + step, abs=0.3)
    assert partners["generalisation"]["b"] == pytest.approx(step, abs=0.2)


def test_the_jump_is_a_test_over_games_however_repetitions_are_numbered(tmp_path):
    trials = meet((12, 11, 10))
    trials["text"] += np.where(trials["repetition"] % 3 == 0, trials["game"] % 4, 0) * pd.Series(
        "so ", trials.index, object
    )
    means = trials.assign(n=trials["text"].str.count("so")).pivot_table("n", "game", "repetition")
    expected = ttest_1samp((means[3] + means[6] - means[2] - means[5]) / 2, 0)
    for repetition in (trials["repetition"], trials["repetition"] % 3):
        result = behavior(trials.assign(repetition=repetition))
        jump = result.results()["partners"]["jump"]
        assert [jump["t"], jump["p"]] == pytest.approx(
            [expected.statistic, expected.pvalue], rel=0.01
        )
    result.save(tmp_path)
    for model in result.partners.fits.values():
        again = fit(tmp_path / "partners.csv", model.formula)
        pd.testing.assert_frame_equal(again.fixed, model.fixed, rtol=1e-3)


def test_a_swap_counts_only_with_both_of_its_sides():
    trials = meet((12, 11, 10), games=4).query("game > 0 or stage < 3")
    rows = behavior(trials).partners.rows.dropna(subset="new_partner")
    assert rows.query("game == '0'").groupby(["partner", "repetition"]).size().to_dict() == {
        (1, 3): 4,
        (2, 1): 4,
    }


def test_longer_games_on_the_same_curve_do_not_differ():
    trials = play(repetitions=8, effect=0).query("arm == 'b' or repetition <= 4")
    trials["strokes"] += trials["repetition"] + (20 * 0.5 ** trials["repetition"]).round()
    results = behavior(trials.drop(columns="rt"), by="arm").results()
    trend, levels = results["trends"]["strokes"], results["by_condition"]["levels"]
    assert min(trend[name]["b"]["p"] for name in ("differences", "interactions")) > 0.05
    assert levels["a"]["strokes"]["mean"] == pytest.approx(levels["b"]["strokes"]["mean"], abs=0.6)
    assert len(results["by_repetition"]["strokes"]) == 8
    assert "some level lacks their repetitions" in " ".join(results["notes"])


def test_a_condition_that_always_comes_second_is_not_compared():
    trials = play(games=6).drop(columns="rt").eval("late = repetition > 2")
    results = behavior(trials, by="late").results()
    assert results["by_condition"] is None
    assert "no repetition has all of its levels" in " ".join(results["notes"])


def test_dropouts_do_not_turn_the_stated_means_against_the_trend():
    trials = play(levels="a").drop(columns="rt")
    is_terse = trials["game"].str[1:].astype(int) < 12
    trials = trials.assign(strokes=trials["strokes"] + 10 * ~is_terse)
    trials = trials[~is_terse | (trials["repetition"] < 4)]
    first, last = trials[~is_terse[trials.index]].groupby("repetition")["strokes"].mean()[[1, 4]]
    stated = f"strokes fell over repetitions, going from {first:.1f} to {last:.1f} among those who"
    assert stated in str(behavior(trials))


def test_dropouts_in_one_condition_do_not_make_it_steeper():
    trials = play(repetitions=6, effect=0).drop(columns=["rt", "correct"])
    trials["strokes"] += trials["repetition"] + (20 * 0.5 ** trials["repetition"]).round()
    trials = trials.query("arm == 'a' or game in ['g1', 'g3', 'g5'] or repetition <= 3")
    trend = behavior(trials, by="arm").results()["trends"]["strokes"]
    assert "bend" in trend["formula"] and abs(trend["interactions"]["b"]["b"]) < 0.2
