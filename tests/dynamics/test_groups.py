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


@pytest.mark.parametrize("n_apart", [0, 6])
def test_a_planted_difference_within_games_is_found(simulate_study, n_apart):
    """The first `n_apart` games have one level only."""
    level = np.indices((12, 4)).sum(axis=0) % 2
    level[:n_apart] = level[:n_apart, :1]
    study = simulate_study(12, 4, hand=level[..., None] * np.linspace(0, 2, 6))
    labels = study.labels.assign(arm=level.repeat(6))
    result = dynamics(Features(study.matrix, labels, {}), by="arm", permutations=399)
    row = result.groups.contrasts.set_index("test").loc["convergence"]
    assert (row["games"], row["paired"]) == (12, 12 - n_apart)
    assert 0 < row["low"] < row["difference"] == pytest.approx(row["trend"] - row["baseline_trend"])
    curves = result.groups.curves.query("test == 'convergence' and repetition == 5")
    assert curves["n"].tolist() == [24, 24]
    assert curves["mean"].tolist() == pytest.approx([0.5, 0.8], abs=0.06)


def test_bands_of_few_games_stay_within_a_similarity_s_range(simulate_study):
    study = simulate_study(4, hand=np.array([9, 9, 0, 0])[:, None, None])
    curves = dynamics(assigned(study, "ab"), by="arm", permutations=9).groups.curves
    assert curves.query("test == 'drift'")["high"].max() == 1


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
        ("repetition", "ab", "none has a trend"),
        ("arm", "a", "needs 2 to"),
        ("arm", "aaaab", "at least 2 games"),
    ],
)
def test_an_unusable_label_is_refused(simulate_study, by, levels, message):
    with pytest.raises(InputError, match=message):
        dynamics(assigned(simulate_study(5), levels), by=by)
