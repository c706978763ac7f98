"""Formulas and tables as people write them, and the `fit` command."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.stats.mixed import fit
from plumbing import InputError
from tests.mixed.cases import simulate

TABLE = simulate(3)[:150]
FORMULA = "gappy ~ x * f + flag + factor(step) + (1 | g)"


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("", "empty"),
        ("x + (1 | g)", "needs a response"),
        ("y ~ x", "no random term"),
        ("y ~ x + 1 | g", "needs brackets"),
        ("y ~ x + (1 | [g)", r"cannot have \["),
        ("y ~ x + (1 | TRUE)", "one level"),
        ("y ~ x + (1 | g", "matching bracket"),
        ("y ~ x + + (1 | g) *", "misplaced"),
        ("y ~ x z + (1 | g)", "Missing operator"),
        ("y ~ nothing + (1 | g)", "no column nothing. Its columns are: y, x"),
        ("y ~ y + (1 | g)", "also among the predictors"),
        ("f ~ x + (1 | g)", "row 1: f is '.', not a finite number"),
        ("y ~ x * (1 | g)", "can only be added"),
        ("y ~ x + (0 | g)", "no effects"),
        ("y ~ x + (1 | g + h)", "Group by a column"),
        ("y ~ 2 * x + (1 | g)", r"needs I\(\)"),
        ("y ~ x:1 + (1 | g)", r"needs I\(\)"),
        ("y ~ I(1 < x < 2) + (1 | g)", "can only be columns"),
        ("y ~ I(" + "-" * 4000 + "x) + (1 | g)", "200 operators"),
        ("y ~ x^2 + (1 | g)", r"I\(x\^2\)"),
        ("y ~ bs(x) + (1 | g)", "cannot use 'bs'"),
        ("y ~ poly(step, 6) + (1 | g)", "distinct values, which is 6"),
        ("y ~ poly(x, 2, 3, 4) + (1 | g)", "arguments of poly are"),
        ("y ~ log(step) + (1 | g)", r"row \d+: log\(step\) is infinite"),
        ("y ~ sqrt(x - 100) + (1 | g)", "row 1: .* is undefined"),
        ("y ~ I(f == 'q') + (1 | g)", "not a level. They are: a, b, c"),
        ("y ~ factor(x) * factor(z) + (1 | g)", "the limit is"),
        ("y ~ x + (factor(x) | g)", "the limit is 20"),
        ("y ~ " + "x + " * 2000 + "(1 | g)", "5,000 characters"),
        ("y ~ " + "I(" * 400 + "x" + ")" * 400 + " + (1 | g)", "levels of brackets"),
        ("y ~ " + "*".join(f"I(x + {i})" for i in range(30)) + " + (1 | g)", "500 terms"),
    ],
    ids=lambda text: text[:30],
)
def test_faulty_formulas_name_their_cause(formula, cause):
    with pytest.raises(InputError, match=cause):
        fit(TABLE, formula)


@pytest.mark.parametrize(
    ("right", "terms"),
    [  # as R's model.matrix names them
        ("x + -1", ["x"]),
        ("(0 + x) * z", ["x", "z", "x:z"]),
        ("z:x + x - (z + 1)", ["x", "z:x"]),
        ("I(x**-1)+I((x*z)+.50)", ["(Intercept)", "I(x^-1)", "I((x * z) + 0.5)"]),
        (
            "0+scale(`x`,center=F)+I(k=='on'):z",
            ["scale(x, center = F)", 'I(k == "on")FALSE:z', 'I(k == "on")TRUE:z'],
        ),
    ],
)
def test_terms_are_named_and_ordered_as_in_r(right, terms):
    assert list(fit(TABLE, f"y ~ {right} + (1 | g)").fixed.term) == terms


@pytest.mark.parametrize("template", ["{}", "{{{}}}", "I({})", "poly(x, {})", "(1 | {})"])
def test_a_formula_runs_no_code(template, tmp_path):
    code = f"open('{tmp_path / 'made'}', 'w')"
    with pytest.raises(InputError):
        fit(TABLE, f"y ~ {template.format(code)} + (1 | g)")
    assert not list(tmp_path.iterdir())


PIECES = [*"xzfg+-*/:^()|~,=`'.012 []{%", "||", "poly(", "I(", "log(", "factor(", "(1|h)", "TRUE"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=8))
def test_any_formula_is_fitted_or_refused(pieces):
    for piece in pieces:
        try:
            result = fit(TABLE, f"y ~ {piece} + (1 | k)")
        except InputError:
            continue
        assert np.isfinite(result.reml)


def test_a_file_gives_the_data_frame_s_result(tmp_path):
    TABLE.to_csv(tmp_path / "plain.csv", index=False)
    european = TABLE.rename(columns=str.upper).to_csv(
        sep=";", decimal=",", na_rep="NA", index=False
    )
    (tmp_path / "european.csv").write_text(f"Our pilot\n\n{european}", encoding="utf-8-sig")
    expected = fit(TABLE, FORMULA)
    assert expected.n_missing == TABLE.gappy.isna().sum() > 0
    for name in ("plain.csv", "european.csv"):
        result = fit(tmp_path / name, FORMULA)
        pd.testing.assert_frame_equal(result.fixed, expected.fixed, rtol=1e-5)
        assert (result.n, result.n_missing) == (expected.n, expected.n_missing)


def test_a_typo_among_numbers_is_not_taken_for_a_factor(tmp_path):
    table = TABLE.astype({"step": object})
    table.loc[40, "step"] = "3o"
    table.to_csv(tmp_path / "typo.csv", index=False)
    with pytest.raises(InputError, match=r"typo\.csv, line 42: step is '3o'"):
        fit(tmp_path / "typo.csv", "y ~ step + (1 | g)")
    assert "factor(step)3o" in list(fit(table, "y ~ factor(step) + (1 | g)").fixed.term)


def test_a_categorical_s_first_level_is_the_baseline():
    table = TABLE.assign(f=pd.Categorical(TABLE.f, ["c", "unused", "b", "a"]))
    assert list(fit(table, "y ~ f + (1 | g)").fixed.term) == ["(Intercept)", "fb", "fa"]


def test_numeric_levels_are_in_numeric_order(tmp_path):
    TABLE.assign(step=TABLE.step % 3 * 5 + 2).to_csv(tmp_path / "steps.csv", index=False)
    terms = fit(tmp_path / "steps.csv", "y ~ 0 + factor(step) + (1 | g)").fixed.term
    assert list(terms) == ["factor(step)2", "factor(step)7", "factor(step)12"]


def test_a_number_is_one_level_however_written_but_long_ids_are_not_rounded():
    spelled = TABLE.step.astype(str) + np.resize(["", ".0"], len(TABLE))
    long_ids = (TABLE.step + 10**18).astype(str)
    for labels in (spelled, long_ids):
        assert fit(TABLE.assign(g=labels), "y ~ x + (1 | g)").groups == {"g": 6}


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    "names", [["1.1", "1.10", "1.2", "2.1"], ["007", "7", "8", "9"], ["NA", "EU", "AS", "AF"]]
)
def test_a_name_is_text(names, as_file, tmp_path):
    table = TABLE[["y", "x", "g"]].assign(who=np.resize(names, len(TABLE)))
    table.to_csv(tmp_path / "names.csv", index=False)
    source = tmp_path / "names.csv" if as_file else table
    expected = fit(table.assign(who="name " + table.who), "y ~ x + (1 | who)")
    result = fit(source, "y ~ x + (1 | who)")
    assert (result.groups, result.n) == ({"who": 4}, len(table))
    assert result.reml == pytest.approx(expected.reml)
    terms = fit(source, "y ~ 0 + factor(who) + (1 | g)").fixed.term
    assert sorted(terms) == sorted(f"factor(who){name}" for name in names)


def test_spellings_of_a_name_are_one_level_and_gaps_among_numbers_are_none():
    spelled = np.resize(["café", "cafe\u0301", "Café", "bar", "pub", "inn"], len(TABLE))
    assert fit(TABLE.assign(g=spelled), "y ~ x + (1 | g)").groups == {"g": 4}
    result = fit(TABLE.assign(g=["1", "2", "3", "4", "NaN"] * 30), "y ~ x + (1 | g)")
    assert (result.groups, result.n_missing) == ({"g": 4}, 30)


def test_a_thousands_mark_is_not_a_decimal_point(tmp_path):
    table = TABLE[["g", "x"]].assign(rt=np.random.default_rng(0).integers(600, 2500, len(TABLE)))
    grouped = table.assign(rt=[f"{rt:,}".replace(",", ".") for rt in table.rt])
    grouped.to_csv(tmp_path / "times.csv", sep=";", decimal=",", index=False)
    result, expected = (fit(one, "rt ~ x + (1 | g)") for one in (tmp_path / "times.csv", table))
    assert result.effect("x") == pytest.approx(expected.effect("x"))


def test_a_row_of_totals_is_not_data(tmp_path):
    table, formula = TABLE[["g", "step", "y"]], "y ~ step + (1 | g)"
    totals = pd.DataFrame({"g": ["Total"], "step": table.step.sum(), "y": table.y.sum()})
    pd.concat([table, totals]).to_csv(tmp_path / "sheet.csv", index=False)
    result, expected = fit(tmp_path / "sheet.csv", formula), fit(table, formula)
    assert result.effect("step") == pytest.approx(expected.effect("step"))
    with pytest.raises(InputError, match="row 151: this is a total"):
        fit(pd.read_csv(tmp_path / "sheet.csv"), formula)


def test_what_was_left_out_is_printed():
    text = str(fit(TABLE, "gappy ~ x + twice + (1 | g)"))
    assert f"missing value: {TABLE.gappy.isna().sum()}." in text
    assert "other columns determine them: twice." in text


def test_names_stay_text_in_a_notebook():
    table = TABLE.assign(f=TABLE.f.replace("c", "z<script>"))
    assert "<script>" not in fit(table, "y ~ f + (1 | g)")._repr_html_()


def test_command_prints_json_and_loads_nothing_heavy(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    arguments = ["fit", tmp_path / "table.csv", "y ~ x + (x | g)", "--json"]
    command = [sys.executable, "-X", "importtime", "-m", "sketchcomm", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    printed, expected = json.loads(done.stdout), fit(TABLE, "y ~ x + (x | g)")
    assert printed["fixed"][1] == pytest.approx({"term": "x", **expected.effect("x")})
    assert [row["group"] for row in printed["random"]] == ["g", "g", "g", "Residual"]
    assert (printed["reml"], printed["singular"]) == (
        pytest.approx(expected.reml),
        expected.singular,
    )
    assert not {"torch", "matplotlib"} & set(done.stderr.split())
