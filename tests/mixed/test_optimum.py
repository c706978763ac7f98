"""Fits against answers that need none of the engine: closed forms and dense matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from experiments.stats.mixed import fit
from plumbing import InputError
from tests.mixed.cases import simulate


def grouped(n_groups=12, size=5, seed=0):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(n_groups), size)
    return pd.DataFrame({"g": g, "x": rng.normal(size=len(g)), "y": rng.normal(size=len(g))})


def test_zero_group_variance_gives_least_squares():
    table = grouped()
    table[["x", "y"]] -= table.groupby("g")[["x", "y"]].transform("mean")
    result, line = fit(table, "y ~ x + (1 | g)"), stats.linregress(table.x, table.y)
    assert result.singular
    assert result.random.sd[0] == 0
    assert result.effect("x") == pytest.approx(
        {
            "b": line.slope,
            "se": line.stderr,
            "t": line.slope / line.stderr,
            "df": 58,
            "p": line.pvalue,
        }
    )


@pytest.mark.parametrize("ratio", [1, 100, 1e4, 1e5])
def test_two_rows_a_group_give_the_paired_t_test(ratio):
    table = grouped(size=2).assign(after=[0, 1] * 12)
    table["y"] += ratio * np.random.default_rng(1).normal(size=12)[table.g]
    paired = stats.ttest_rel(table.y[1::2], table.y[::2])
    effect = fit(table, "y ~ after + (1 | g)").effect("after")
    assert [effect["t"], effect["df"]] == pytest.approx([paired.statistic, 11], rel=1e-3)


def test_units_change_nothing():
    table, formula = simulate(1), "y ~ x * f + (1 + x | g) + (1 | h)"
    plain = fit(table, formula)
    scaled = fit(table.assign(x=table.x * 1e-9, y=table.y * 1e12), formula)
    shifted = fit(table.assign(x=table.x + 1e5), formula)
    assert list(scaled.fixed.t) == pytest.approx(list(plain.fixed.t), abs=1e-5)
    assert shifted.effect("x") == pytest.approx(plain.effect("x"), rel=1e-5)
    assert plain.singular == scaled.singular == shifted.singular


def dense_criterion(table, ratio):
    same = table.g.to_numpy()[:, None] == table.g.to_numpy()
    inverse = np.linalg.inv(np.eye(len(table)) + ratio * same)
    residual, df = table.y - (inverse @ table.y).sum() / inverse.sum(), len(table) - 1
    determinants = np.log(inverse.sum()) - np.linalg.slogdet(inverse)[1]
    return determinants + df * (1 + np.log(2 * np.pi * (residual @ inverse @ residual) / df))


@pytest.mark.parametrize("gap", [2.4, 2.8, 3.2, 3.6, 4.0])
def test_the_lower_of_two_optima_is_found(gap):
    # Two large groups that agree ask for no variance, and a lone outlier asks for much.
    y = [*np.linspace(-1.6, 1.6, 20), *np.linspace(-1.6, 1.6, 20), gap]
    table = pd.DataFrame({"y": y, "g": [0] * 20 + [1] * 20 + [2]})
    inner = optimize.minimize_scalar(lambda r: dense_criterion(table, r), bounds=(0.5, 30))
    assert dense_criterion(table, 0) < dense_criterion(table, 0.01)
    lowest = min(inner.fun, dense_criterion(table, 0))
    assert fit(table, "y ~ (1 | g)").reml == pytest.approx(lowest, abs=1e-6)


def test_two_large_crossed_factors_recover_what_was_planted():
    rng = np.random.default_rng(0)
    a, b, x = (
        rng.integers(1500, size=20_000),
        rng.integers(400, size=20_000),
        rng.normal(size=20_000),
    )
    y = 0.5 * x + 2 * rng.normal(size=1500)[a] + rng.normal(size=400)[b] + rng.normal(size=20_000)
    result = fit(pd.DataFrame({"y": y, "x": x, "a": a, "b": b}), "y ~ x + (1 | b) + (1 | a)")
    assert result.effect("x")["b"] == pytest.approx(0.5, abs=0.03)
    assert list(result.random.group) == ["a", "b", "Residual"]
    assert list(result.random.sd) == pytest.approx([2, 1, 1], rel=0.1)


def test_thousands_of_nested_groups_recover_what_was_planted():
    rng = np.random.default_rng(0)
    a, b, x = rng.integers(9000, size=60_000), rng.integers(3, size=60_000), rng.normal(size=60_000)
    inner = rng.normal(size=(2, 27_000))[:, 3 * a + b]
    y = 3 * rng.normal(size=9000)[a] + 2 * inner[0] + 0.5 * inner[1] * x + rng.normal(size=60_000)
    result = fit(pd.DataFrame({"y": y, "x": x, "a": a, "b": b}), "y ~ (1 | a/b) + (0 + x | b:a)")
    assert list(result.random.group) == ["b:a", "b:a", "a", "Residual"]
    assert list(result.random.sd) == pytest.approx([2, 0.5, 3, 1], rel=0.05)


def test_a_factor_entered_twice_splits_its_variance():
    table = grouped().assign(twin=lambda t: t.g, y=lambda t: t.y + t.g / 3)
    once, twice = fit(table, "y ~ x + (1 | g)"), fit(table, "y ~ x + (1 | g) + (1 | twin)")
    assert twice.reml == pytest.approx(once.reml)
    assert list(twice.fixed.df) == pytest.approx(list(once.fixed.df), rel=1e-4)


@pytest.mark.parametrize("random", ["(1 | g)", "(1 + x | g)"])
@pytest.mark.parametrize("size", [5, 500])
def test_a_factor_cannot_be_both_fixed_and_random(random, size):
    table = grouped(size=size).assign(y=lambda t: t.y + t.x * np.sin(t.g))
    with pytest.raises(InputError, match="both fixed and random"):
        fit(table, f"y ~ x + factor(g) + {random}")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": 3.3}, "the response is constant"),
        ({"y": 0.0}, "the response is constant"),
        ({"y": lambda t: 2 * t.x + 1}, "give it exactly"),
        ({"y": lambda t: np.sin(t.g)}, "no residual variation"),
        ({"y": lambda t: np.sin(t.g) + t.x}, "no residual variation"),
        ({"g": "all"}, "one level"),
        ({"g": range(60)}, "cannot be told from the residuals"),
        ({"x": "same"}, "'same' in every complete row"),
        ({"y": np.nan}, "no value of y"),
        ({"y": [1, np.nan] * 30, "x": [np.nan, 1] * 30}, "no row with all"),
    ],
)
def test_meaningless_models_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        fit(grouped().assign(**change), "y ~ x + (1 | g)")
