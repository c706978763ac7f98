"""Logistic models, sum contrasts and likelihood-ratio tests."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from experiments.stats.mixed import fit, layout, logistic
from plumbing import InputError
from sketchcomm.cli.fit import fit as command
from tests.mixed.cases import HERE, simulate_answers

KEPT = json.loads((HERE / "lme4_tests.json").read_text())
TABLE = simulate_answers(0)
CROSSED = "(1 | gameID) + (1 | target)"


@pytest.fixture(scope="module")
def close_far(shared_data):
    return pd.read_csv(shared_data / "tables" / "close_far_recognition.csv")


@pytest.mark.parametrize("as_if_large", [False, True])
@pytest.mark.parametrize("kept", KEPT, ids=lambda kept: kept["formula"])
def test_fits_and_tests_are_lme4_s(kept, as_if_large, monkeypatch):
    if as_if_large:
        monkeypatch.setattr(layout, "_FEW_EFFECTS", 0)
        monkeypatch.setattr(logistic, "_FEW_EFFECTS", 0)
        monkeypatch.setattr(logistic, "_DENSE_SHARE", 1)
    settings = {name: kept[name] for name in ("formula", "against", "family", "contrasts")}
    result = fit(simulate_answers(kept["seed"]), **settings)
    criterion = result.deviance if kept["family"] == "binomial" else result.reml
    assert criterion == pytest.approx(kept["criterion"], abs=1e-4)
    assert list(result.fixed.term) == kept["term"]
    assert result.singular == kept["singular"]
    assert list(result.fixed.b) == pytest.approx(kept["b"], abs=2e-4)
    assert list(result.fixed.se) == pytest.approx(kept["se"], rel=3e-3)
    assert sorted(result.random.variance) == pytest.approx(sorted(kept["variance"]), abs=1e-3)
    assert result.comparison["chi2"] == pytest.approx(kept["chi2"], abs=1e-3)
    assert result.comparison["df"] == kept["df"]


def test_command_on_the_close_and_far_study(shared_data):
    path = shared_data / "tables" / "close_far_recognition.csv"
    arguments = [str(path), f"correct ~ condition + {CROSSED}", "--family", "binomial"]
    arguments += ["--against", f"correct ~ {CROSSED}"]
    printed = json.loads(CliRunner().invoke(command, [*arguments, "--json"]).stdout)
    effect, test = printed["fixed"][1], printed["comparison"]
    assert list(effect) == ["term", "b", "se", "z", "p"]
    # glmer with tolPwrss = 1e-12. At its default it gives -0.80571 and -14.520.
    assert [effect["b"], effect["z"]] == pytest.approx([-0.805817, -14.47408], rel=1e-4)
    assert [test["chi2"], test["df"]] == pytest.approx([215.35, 1], abs=0.005)
    assert (printed["reml"], printed["deviance"]) == (None, pytest.approx(8278.139, abs=1e-3))
    assert "chi-squared(1) = 215.35" in CliRunner().invoke(command, arguments).stdout


@pytest.mark.parametrize(("family", "y"), [("binomial", "correct"), ("gaussian", "log(rt)")])
def test_a_shuffled_condition_is_seldom_significant(close_far, family, y):
    rng = np.random.default_rng(0)
    rows = close_far.loc[close_far.rt > 0, ["correct", "rt", "gameID", "target", "condition"]][:800]
    p = []
    for _ in range(30):
        shuffled = rows.assign(condition=rng.permutation(rows.condition))
        result = fit(
            shuffled, f"{y} ~ condition + {CROSSED}", family=family, against=f"{y} ~ {CROSSED}"
        )
        p.append([result.fixed.p[1], result.comparison["p"]])
    assert (np.less(p, 0.05).sum(axis=0) <= 4).all()
    assert np.mean(p, axis=0) == pytest.approx(0.5, abs=0.15)


def test_no_group_variance_gives_the_odds_ratio_of_the_table():
    cell = [(0, 0)] * 3 + [(0, 1)] * 2 + [(1, 0)] + [(1, 1)] * 4
    table = pd.DataFrame([(g, *row) for g in range(10) for row in cell], columns=["g", "x", "y"])
    result = fit(table, "y ~ x + (1 + x | g)", family="binomial")
    se = np.sqrt(1 / 30 + 1 / 20 + 1 / 10 + 1 / 40)
    assert [result.fixed.b[1], result.fixed.se[1]] == pytest.approx([np.log(6), se], rel=1e-4)
    assert result.singular and not result.random.variance.any()


def test_a_factor_entered_twice_leaves_the_standard_errors_alone():
    once = fit(TABLE, "right ~ x + (1 | g)", family="binomial")
    twice = fit(TABLE.assign(twin=TABLE.g), "right ~ x + (1 | g) + (1 | twin)", family="binomial")
    assert list(twice.fixed.se) == pytest.approx(list(once.fixed.se), rel=1e-3)


def test_units_and_the_coding_of_answers_change_nothing():
    plain = fit(TABLE, "right ~ x + (x | g)", family="binomial")
    other = TABLE.assign(x=TABLE.x * 1e6 + 1e8, right=np.where(TABLE.right, "hit", "miss"))
    turned = fit(other, 'I(right == "miss") ~ x + (x | g)', family="binomial")
    assert turned.fixed.z[1] == pytest.approx(-plain.fixed.z[1], rel=1e-3)


@pytest.mark.parametrize(
    ("right", "cause"),
    [
        (1, "Every response is 1"),
        (TABLE.right.mask(TABLE.f == "c", 1), "no finite estimate for fc: .*separation"),
        (TABLE.right.mask(TABLE.f == "a", 0), r"estimate for \(Intercept\), fb, fc:"),
        (TABLE.x > 0.3, "no finite estimate for .*x"),
        (TABLE.h % 2, "Each level of h .*separation"),
        ((TABLE.h % 2).mask(TABLE.index == 0, 1 - TABLE.h % 2), "variance of h .*separation"),
        (TABLE.right.mask(TABLE.index == 6, 2), "row 7: right is 2; .* needs 0 or 1"),
    ],
    ids=range(7),
)
def test_answers_with_no_finite_fit_are_refused(right, cause):
    with pytest.raises(InputError, match=cause):
        fit(TABLE.assign(right=right), "right ~ x + f + (1 | h)", family="binomial")


def test_one_miss_in_a_condition_and_flawless_people_are_not_separation():
    right = TABLE.right.mask((TABLE.f == "c") | (TABLE.h < 2), 1)
    right[((TABLE.f == "c") & (TABLE.h > 1)).idxmax()] = 0
    result = fit(TABLE.assign(right=right), "right ~ f + (1 | h)", family="binomial")
    assert result.effect("fc")["se"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("y ~ k + (1 | g)", "not nested"),
        ("y ~ x + (1 | h)", "not nested"),
        ("y ~ x + (0 + x | g)", "not nested"),
        ("y ~ f * x + (1 | g) - f:x", "not nested"),
        ("y ~ x + (x | g)", "not nested"),
        ("y ~ x + f + gappy + (1 | g)", r"different rows \(1,199 and 1,200\)"),
        ("I(2 * y) ~ x + (1 | g)", "different responses"),
    ],
)
def test_models_that_cannot_be_compared_are_refused(other, cause):
    with pytest.raises(InputError, match=cause):
        fit(TABLE.assign(gappy=TABLE.y.shift()), "y ~ x + f + (1 | g)", against=other)


def test_sum_contrasts_say_which_level_each_is():
    result = fit(TABLE, "y ~ f + (1 | g)", contrasts="sum")
    means = fit(TABLE, "y ~ 0 + f + (1 | g)").fixed.b
    assert list(result.fixed.b) == pytest.approx([means.mean(), *(means - means.mean())[:2]])
    assert "f1 is a, f2 is b." in str(result)


def test_a_linear_model_of_0_and_1_gets_a_note_unless_it_was_asked_for(capsys):
    fit(TABLE, "right ~ x + (1 | g)", family="gaussian")
    fit(TABLE, "y ~ x + (1 | g)")
    assert not capsys.readouterr().err
    fit(TABLE, "right ~ x + (1 | g)")
    assert "binomial" in capsys.readouterr().err
