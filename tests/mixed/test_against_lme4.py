import json

import numpy as np
import pandas as pd
import pytest

from experiments.stats.mixed import fit, layout, products
from tests.mixed.cases import HERE, simulate

KEPT_FITS = json.loads((HERE / "lme4_fits.json").read_text())
WITHIN = "similarity ~ poly(repetition, 2) + (1 | pair) + (1 | target)"
BETWEEN = (
    "similarity ~ poly(repetition, 2)"
    " + (1 + repetition | pair_of_pairs) + (1 + repetition | target)"
)
# From lme4 1.1.31 with lmerTest: the REML criterion, b, t, df and the standard deviations.
STUDY_1 = {
    "drift": (
        WITHIN,
        -2558.997,
        [0.628948, -0.542261, 0.354146],
        [54.29876, -4.76175, 3.10986],
        [26.1538, 1740.6384, 1740.6384],
        [0.060680, 0.033479, 0.113878],
    ),
    "convergence": (
        WITHIN,
        -2641.398,
        [0.707270, 0.849959, -0.452069],
        [65.48319, 7.55039, -4.01583],
        [21.2744, 1739.6995, 1739.6995],
        [0.039806, 0.036878, 0.112572],
    ),
    "divergence": (
        BETWEEN,
        -23127.762,
        [0.536741, -0.929514, 0.571319],
        [47.05860, -1.91078, 5.07586],
        [15.3970, 14.7053, 14452.8205],
        [0.0498648, 0.0060551, 0.0430412, 0.0063603, 0.1125561],
    ),
}


@pytest.mark.parametrize("name", STUDY_1)
def test_similarity_tables_of_study_1(shared_data, name):
    formula, reml, b, t, df, sd = STUDY_1[name]
    result = fit(shared_data / "reference" / f"{name}.csv", formula)
    assert list(result.fixed.term) == [
        "(Intercept)",
        "poly(repetition, 2)1",
        "poly(repetition, 2)2",
    ]
    assert result.reml == pytest.approx(reml, abs=1e-3)
    assert list(result.fixed.b) == pytest.approx(b, abs=1e-5)
    assert list(result.fixed.t) == pytest.approx(t, abs=0.002)
    assert list(result.fixed.df) == pytest.approx(df, rel=1e-3)
    assert list(result.random.sd.dropna()) == pytest.approx(sd, rel=1e-3)
    assert not result.singular


def test_singular_four_by_four_covariance_of_study_1(shared_data):
    trials = pd.read_csv(shared_data / "study1" / "trials.csv").query("group == 'communication'")
    by_pair = trials.groupby("participant")[["correct", "rt"]]
    z = by_pair.transform(lambda x: (x - x.mean()) / (x.std(ddof=0) or 1))
    rows = trials.assign(
        bis=z.correct - z.rt,
        phase=(trials.repetition == 7) - 0.5,
        repeated=(trials.condition == "repeated") - 0.5,
    ).query("repetition in (0, 7)")
    result = fit(rows, "bis ~ phase * repeated + (1 + phase * repeated | participant)")
    assert result.singular
    assert list(result.fixed.b) == pytest.approx([-0.42302, 1.44657, 0.35670, 0.64821], abs=1e-5)
    assert list(result.fixed.t) == pytest.approx([-7.7300, 14.3060, 2.5265, 3.0906], abs=0.002)
    assert list(result.fixed.df) == pytest.approx([125.83, 137.22, 70.835, 94.629], rel=0.01)


@pytest.mark.parametrize(
    ("groups", "random", "expected"),
    [
        (["yoked", "shuffled"], "(1 + repetition | participant)", [-0.09715, -4.8877, 326.26]),
        (
            ["communication", "yoked"],
            "(1 + group * repetition | pair)",
            [-0.05088, -2.17842, 90.101],
        ),
    ],
)
def test_singular_group_comparisons_of_study_1(shared_data, groups, random, expected):
    trials = pd.read_csv(shared_data / "study1" / "trials.csv")
    rows = trials[trials.group.isin(groups) & (trials.condition == "repeated")]
    rows = rows.assign(time=np.log(rows.rt), group=pd.Categorical(rows.group, groups))
    z = rows.groupby("participant")[["correct", "time"]].transform(
        lambda x: (x - x.mean()) / (x.std() or 1)
    )
    bis = z.correct - z.time
    start = bis.where(rows.repetition == 0).groupby(rows.participant).transform("mean")
    result = fit(rows.assign(bis=bis - start), f"bis ~ group * repetition + {random}")
    effect = result.effect(f"group{groups[1]}:repetition")
    assert result.singular
    assert [effect["b"], effect["t"], effect["df"]] == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("as_if_large", [False, True])
@pytest.mark.parametrize("kept", KEPT_FITS, ids=lambda kept: f"{kept['seed']}: {kept['formula']}")
def test_simulated_tables(kept, as_if_large, monkeypatch):
    if as_if_large:
        # The ways in which large designs are solved.
        monkeypatch.setattr(products, "_MAX_TABLE_VALUES", 0)
        monkeypatch.setattr(layout, "_FEW_EFFECTS", 0)
    result = fit(simulate(kept["seed"]), kept["formula"])
    assert list(result.fixed.term) == kept["term"]
    assert result.n == kept["n"]
    assert result.reml <= kept["reml"] + 1e-5
    if result.reml < kept["reml"] - 1e-4:
        # lme4 stopped short of the optimum, so its estimates are only near ours.
        assert list(result.fixed.t) == pytest.approx(kept["t"], rel=0.1, abs=0.1)
        return
    assert result.singular == kept["singular"]
    assert np.abs((result.fixed.b - kept["b"]) / result.fixed.se).max() < 1e-3
    assert list(result.fixed.t) == pytest.approx(kept["t"], rel=1e-4, abs=1e-3)
    assert list(result.fixed.df) == pytest.approx(kept["df"], rel=0.005)
    near = 1e-3 * max(kept["variance"])
    assert sorted(result.random.variance) == pytest.approx(sorted(kept["variance"]), abs=near)
