import numpy as np
import pandas as pd
import pytest

from experiments import dynamics
from plumbing import InputError
from vision import Features


def relabel(features, **labels):
    return Features(features.matrix, features.labels.assign(**labels), features.provenance)


def without(features, *ids):
    return features.take(~features.labels["id"].isin(ids).to_numpy())


def test_rows_hold_the_right_correlations(simulate_study):
    features = simulate_study(3, 2, 4, hand=1.0)
    ids = features.labels["id"]
    correlation = pd.DataFrame(np.corrcoef(features.matrix), ids, ids)
    tables = dynamics(features, permutations=1).tables()
    for pair, target, r, value in tables["drift"].to_numpy():
        series = f"{pair}_{target}"
        assert value == pytest.approx(correlation[f"{series}_{r}"][f"{series}_0"], abs=1e-5)
    for pair, target, r, value in tables["convergence"].to_numpy():
        series = f"{pair}_{target}"
        assert value == pytest.approx(correlation[f"{series}_{r}"][f"{series}_{r - 1}"], abs=1e-5)
    for couple, target, r, value in tables["divergence"].to_numpy():
        one, other = (f"{pair}_{target}_{r}" for pair in couple.split("+"))
        assert value == pytest.approx(correlation[one][other], abs=1e-5)
    assert [len(tables[name]) for name in ("drift", "convergence", "divergence")] == [18, 18, 24]


def test_missing_and_blank_drawings_cost_only_their_rows_and_are_counted(simulate_study):
    features = without(simulate_study(4, 2, 5, hand=1.0), "p0_t0_0", "p1_t0_4")
    features = relabel(features, blank=features.labels["id"] == "p2_t1_2")
    results = dynamics(features, permutations=1).results()
    assert results["drift"]["n"] == 32 - 4 - 1 - 1
    assert results["convergence"]["n"] == 32 - 1 - 1 - 2
    assert results["divergence"]["n"] == 60 - 3 * 3
    assert results["counts"]["missing"] == 2
    assert results["counts"]["left_out"] == {"blank drawing": 1}


def test_repetitions_may_start_anywhere_and_skip_numbers(simulate_study):
    features = simulate_study(4, 2, 5, hand=1.0)
    renumbered = relabel(features, repetition=1 + 2 * features.labels["repetition"])
    plain, other = (dynamics(f, permutations=1).results() for f in (features, renumbered))
    for name in ("drift", "convergence", "divergence"):
        assert other[name]["t"] == pytest.approx(plain[name]["t"], abs=0.005)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[t["pair"] < "p2"], "Too few pairs"),
        (lambda t: t[t["repetition"] < 1], "Too few repetitions"),
        (lambda t: t[t["repetition"] < 2].assign(target=t["pair"] + t["target"]), "No test suits"),
        (lambda t: t.replace({"pair": {"p1": "p0"}}), "Duplicate labels: p0_t0_0, p1_t0_0"),
        (lambda t: t.drop(columns="target").assign(id=t.index.astype(str)), "target"),
    ],
)
def test_a_study_that_cannot_be_tested_is_refused(simulate_study, change, message):
    features = simulate_study(4)
    labels = change(features.labels)
    with pytest.raises(InputError, match=message):
        dynamics(Features(features.matrix[labels.index], labels, features.provenance))
