import numpy as np
import pytest

from experiments import dynamics
from plumbing import InputError
from vision import Features


def assigned(features, levels):
    level = features.labels["pair"].str[1:].astype(int).map(lambda p: levels[p % len(levels)])
    return Features(features.matrix, features.labels.assign(arm=level), features.provenance)


def test_a_planted_difference_in_trend_is_found(simulate_study, tmp_path):
    hand = np.outer(np.arange(12) % 2, np.linspace(0, 2, 6))[:, None, :]
    result = dynamics(assigned(simulate_study(12, hand=hand), "ab"), by="arm", permutations=399)
    contrasts = result.groups.contrasts.set_index("test")
    assert (
        contrasts.loc["convergence", "difference"] > 0 > contrasts.loc["divergence", "difference"]
    )
    assert (contrasts.loc[["convergence", "divergence"], "p"] < 0.02).all()
    result.save(tmp_path)
    assert (tmp_path / "by_curves.svg").exists()


def test_a_level_s_trend_is_that_of_its_pairs_alone(simulate_study):
    study = assigned(simulate_study(9, hand=0.5), "abc")
    result = dynamics(study, by="arm", permutations=9)
    alone = dynamics(study.take((study.labels["arm"] == "c").to_numpy()), permutations=9)
    for row in result.groups.contrasts.query("level == 'c'").itertuples():
        assert row.trend == pytest.approx(alone.trends[row.test].change.estimate, abs=1e-6)
    assert "after Holm" in result.html()


@pytest.mark.parametrize(
    ("by", "levels", "message"),
    [
        ("dose", "ab", "no such label"),
        ("target", "ab", "several values"),
        ("arm", "a", "needs 2 to"),
        ("arm", "aaaab", "at least 2 pairs"),
    ],
)
def test_an_unusable_label_is_refused(simulate_study, by, levels, message):
    with pytest.raises(InputError, match=message):
        dynamics(assigned(simulate_study(5), levels), by=by)
