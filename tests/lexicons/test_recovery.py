"""Planted lexicons come back, in ten games of each condition."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from sketchcomm import design_word_games, lexicon, play_planted


def fit(noise):
    games = play_planted(design_word_games(30, rng=1), noise, rng=2)
    return lexicon(
        games.trials, vocabulary=games.vocabulary, post_test=games.post_test, min_accuracy=0
    )


@pytest.fixture(scope="module")
def clean():
    return fit(0)


@pytest.fixture(scope="module")
def noisy():
    return fit(0.1)


def last_epoch(result, table):
    rows = table[table["epoch"] == 6].join(result.games["condition"], on="game")
    return rows.groupby("condition")


def auc_by_condition(result, cells):
    groups = last_epoch(result, cells)
    return np.array([roc_auc_score(rows["post_test"], rows["z"]) for _, rows in groups])


def test_auc(clean, noisy):
    assert (auc_by_condition(clean, clean.cells) >= 0.995).all()
    assert (auc_by_condition(noisy, noisy.cells) >= 0.96).all()


def test_auc_falls_to_chance_when_words_are_shuffled(clean):
    z = clean.cells["z"].to_numpy().reshape(30, 16, -1)
    rng = np.random.default_rng(0)
    shuffled = clean.cells.assign(z=np.ravel([game[rng.permutation(16)] for game in z]))
    np.testing.assert_allclose(auc_by_condition(clean, shuffled), 0.5, atol=0.12)


def test_pooled_aucs_are_those_of_scikit_learn(noisy):
    for column, score in {"auc": "z", "counting_auc": "count"}.items():
        by_epoch = noisy.cells.groupby("epoch")
        expected = [roc_auc_score(rows["post_test"], rows[score]) for _, rows in by_epoch]
        np.testing.assert_allclose(noisy.epochs[column], expected)


def test_entropy_and_spread(clean):
    keys = ["game", "word", "player", "epoch"]
    words = clean.words.join(clean.cells.groupby(keys)[["post_test", "sd"]].mean(), on=keys)
    planted = last_epoch(clean, words[words["post_test"] > 0])["entropy"].mean()
    unused = last_epoch(clean, words[words["post_test"] == 0])[["entropy", "sd"]].mean()
    assert 0.9 <= planted["coarse"] <= 1.2
    assert (planted[["mixed", "fine"]] < 0.25).all()
    assert (unused["entropy"] > 2.8).all()
    assert unused["sd"].between(4.8, 5.2).all()


def test_post_test_of_the_planted_lexicons(clean):
    conditions = clean.conditions.set_index("condition").loc[["coarse", "mixed", "fine"]]
    assert conditions["size"].tolist() == [4, 8, 8]
    assert conditions["abstract"].tolist() == [4, 0, 0]
    assert (clean.games["alignment"] == 128).all()
    assert (clean.games["coverage"] == 8).all()
    assert clean.simulated
