import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumbing import InputError
from sketchcomm import design_word_games, play_planted

CONTEXT = ["object1", "object2", "object3", "object4"]


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_a_design_keeps_its_rules(seed):
    design = design_word_games(3, rng=seed)
    for (game, condition), trials in design.trials.groupby(["game", "condition"]):
        context, target = trials[CONTEXT].to_numpy(), trials[["target"]].to_numpy()
        assert ((context == target).sum(1) == 1).all()
        assert all(len(set(row)) == 4 for row in context)
        has_sibling = (context // 2 == target // 2).sum(1) == 2
        assert (has_sibling == (trials["trial_type"] == "fine")).all()
        assert ((context // 4 == target // 4).sum(1) >= 2).all()
        assert has_sibling.mean() == {"coarse": 0, "mixed": 0.5, "fine": 1}[condition]
        assert np.diff(trials["target"]).all()
        assert trials["speaker"].tolist() == [0, 1] * 48
        block = (trials["trial"] - 1) // (16 if condition == "mixed" else 8)
        assert not trials.assign(block=block).duplicated(["block", "trial_type", "target"]).any()

        words = design.vocabulary.loc[design.vocabulary["game"] == game, "word"]
        assert all(re.fullmatch("([ghklmnpw][aeiou]){2}", word) for word in words)
        assert words.str[:2].nunique() == words.str[2:].nunique() == 16


def test_distractors_and_positions_are_uniform():
    trials = design_word_games(100, conditions=["coarse"]).trials.query("target == 0")
    context = trials[CONTEXT].to_numpy()
    _, counts = np.unique(np.sort(context, axis=1), axis=0, return_counts=True)
    # Three of objects 2 to 7, but not all from the other shape: 20 - 4 sets.
    assert len(counts) == 16
    np.testing.assert_allclose(counts / len(trials), 1 / 16, atol=0.025)
    np.testing.assert_allclose((context == 0).mean(0), 0.25, atol=0.05)


def test_noise_runs_from_perfect_play_to_chance():
    design = design_word_games(30)
    for noise, accuracy in {0: 1, 1: 0.25}.items():
        trials = play_planted(design, noise).trials
        assert (trials["choice"] == trials["target"]).mean() == pytest.approx(accuracy, abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": 40}, "multiple of 16"),
        ({"words": 41}, "more than 40"),
        ({"conditions": ["hard"]}, "Choose from coarse, mixed, fine"),
    ],
)
def test_impossible_designs_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        design_word_games(3, **arguments)
