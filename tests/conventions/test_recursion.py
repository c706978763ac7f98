import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from conventions import (
    Agents,
    Game,
    Lexicons,
    SettingError,
    TooLargeError,
    dirichlet_prior,
    entry_prior,
    meet_partners,
    play,
    row_prior,
)

PAIR = Game(["o1", "o2"], ["u1", "u2"], alpha=5)
BINNED = entry_prior([0.01, 0.5, 0.99], (2, 2))


def normalised(values, axis):
    return values / values.sum(axis, keepdims=True)


def random_problem(seed, n_signals, n_objects):
    rng = np.random.default_rng(seed)
    game = Game(
        range(n_objects),
        range(n_signals),
        costs=rng.uniform(0, 2, n_signals),
        object_prior=rng.uniform(0.2, 1, n_objects),
        alpha=rng.uniform(0.5, 4),
        cost_weight=rng.uniform(0, 2),
    )
    return game, rng.uniform(0.05, 1, (5, n_signals, n_objects)), rng.dirichlet(np.ones(5))


class Textbook:
    """The equations in plain probabilities."""

    def __init__(self, game, fits, weights):
        self.game, self.weights, self.prior = game, weights, game.object_prior
        self.s1 = self.choose(normalised(fits * self.prior, 2))
        self.l2 = normalised(self.s1 * self.prior, 2)

    def choose(self, understood):
        thrift = np.exp(-self.game.cost_weight * self.game.costs)[:, None]
        return normalised(understood**self.game.alpha * thrift, -2)

    def listen(self, weights):
        return np.tensordot(weights / weights.sum(), self.l2, 1)

    def accuracies(self, rounds, feedback, speaker, listener):
        """By walking the whole tree of games."""
        sent, heard = self.choose(self.listen(speaker)) * self.prior, self.listen(listener)
        later = np.zeros(rounds - 1)
        n_signals, n_objects = sent.shape
        for signal, target, choice in np.ndindex(n_signals * (rounds > 1), n_objects, n_objects):
            seen = target if feedback == "target" else choice
            beliefs = speaker * self.l2[:, signal, choice], listener * self.s1[:, signal, seen]
            chance = sent[signal, target] * heard[signal, choice]
            later += chance * self.accuracies(rounds - 1, feedback, *beliefs)
        return np.array([(sent * heard).sum(), *later])


@given(st.integers(0, 10_000), st.integers(1, 5), st.integers(1, 4), st.booleans())
def test_agents_follow_the_equations(seed, n_signals, n_objects, tensors):
    game, fits, weights = random_problem(seed, n_signals, n_objects)
    textbook, agents = (
        Textbook(game, fits, weights),
        Agents(game, Lexicons.from_fits(fits, weights), tensors=tensors),
    )
    counts = np.random.default_rng(seed).integers(0, 3, game.shape)
    overheard = counts[:, 0]

    belief = weights * (textbook.l2**counts).prod((1, 2))
    spoken = np.exp(np.asarray(agents.speak(agents.speaker_belief(counts))))
    np.testing.assert_allclose(spoken, textbook.choose(textbook.listen(belief)))

    belief = weights * (textbook.s1**counts).prod((1, 2))
    belief *= ((textbook.s1 @ textbook.prior) ** overheard).prod(1)
    heard = np.exp(np.asarray(agents.listen(agents.listener_belief(counts, overheard))))
    np.testing.assert_allclose(heard, textbook.listen(belief))


@pytest.mark.parametrize("feedback", ["choice", "target"])
def test_exact_and_sampled_play_agree_with_the_whole_tree(feedback):
    game, fits, weights = random_problem(1, 3, 2)
    expected = Textbook(game, fits, weights).accuracies(4, feedback, weights, weights)
    agents = Agents(game, Lexicons.from_fits(fits, weights), feedback=feedback)
    np.testing.assert_allclose(play(agents, 4).accuracy, expected, atol=1e-6)

    sampled = play(agents, 4, games=20_000, rng=3)
    assert (
        abs(sampled.accuracy.numpy() - expected) <= 4 * sampled.accuracy_se.numpy() + 1e-9
    ).all()
    hits = (sampled.moves[..., 0] == sampled.moves[..., 2]).double().mean(0)
    np.testing.assert_allclose(hits, expected, atol=0.015)


def test_one_observation_gives_both_words_a_meaning():
    agents, seen = Agents(PAIR, BINNED), [[1, 0], [0, 0]]
    assert agents.speak(agents.speaker_belief(seen)).exp()[0, 0] == pytest.approx(0.9996, abs=1e-4)
    heard = agents.listen(agents.listener_belief(seen)).exp()
    np.testing.assert_allclose(heard.diagonal(), 0.8287, atol=1e-4)


def test_extreme_settings_stay_exact_in_log_space():
    game = Game(["o1", "o2"], ["u1", "u2"], alpha=1000)
    opposites = Lexicons.from_fits([[[1, 0.1], [0.1, 1]], [[0.1, 1], [1, 0.1]]])
    agents = Agents(game, opposites)
    belief = agents.speaker_belief([[50, 0], [0, 50]])
    terms = (
        belief.log_weights[:, None, None] + game.reason(torch.tensor(opposites.log_fit)).listener
    )
    assert terms.logsumexp(0).min() < -1000
    np.testing.assert_allclose(agents.listen(belief), terms.logsumexp(0), atol=1e-9)
    assert play(agents, 30, games=20).accuracy.isfinite().all()


def test_particles_approach_the_enumerated_prior():
    weights = [0.6, 0.3, 0.1]
    seen, results = [[2, 0], [1, 1]], []
    for particles in (None, 50_000):
        agents = Agents(PAIR, entry_prior([0.1, 0.5, 0.9], (2, 2), weights, particles=particles))
        results.append(agents.mean_lexicon(agents.listener_belief(seen)))
    np.testing.assert_allclose(*results, atol=0.01)
    assert agents.listener_belief().effective_sample_size == pytest.approx(50_000)
    assert agents.listener_belief(seen).effective_sample_size < 40_000


def test_a_seed_fixes_the_games():
    first, again, other = (play(Agents(PAIR, BINNED), 5, games=30, rng=s).moves for s in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Game(["a", "a"], ["u"]), "objects holds 'a' 2 times"),
        (lambda: Game("ab", ["u"]), "objects must be a list"),
        (lambda: Game(["a"], []), "signals is empty"),
        (lambda: Game(["a"], ["u"], alpha=float("nan")), "`alpha=` must be a number"),
        (lambda: Game(["a"], ["u"], costs=[1, 2]), r"costs must have the shape \(1\)"),
        (lambda: Game(["a", "b"], ["u"], object_prior=[1, 0]), "object_prior must be finite and"),
        (lambda: Lexicons.from_fits([[[1, 0]]]), "fits must be finite and above 0"),
        (lambda: Lexicons.from_fits([[[1, 1], [1]]]), "rows of equal length"),
        (lambda: row_prior([[1, 1]], [[-1]]), "must not be negative"),
        (lambda: dirichlet_prior([[0.1, 0.1]] * 2), "too coarse"),
        (lambda: Agents(PAIR, entry_prior([1, 2], (3, 2))), "a row for each of the 2 signals"),
        (lambda: Agents(PAIR, BINNED, feedback="both"), "Choose from target, choice"),
        (lambda: Agents(PAIR, BINNED).speaker_belief([[1, -1], [0, 0]]), "none negative"),
        (lambda: play(Agents(PAIR, BINNED), 0), "`rounds=` must be a whole number from 1"),
        (lambda: meet_partners(0, 0), "nothing to learn"),
    ],
)
def test_senseless_settings_are_refused(attempt, message):
    with pytest.raises(SettingError, match=message):
        attempt()


@pytest.mark.parametrize(
    ("attempt", "remedy"),
    [
        (lambda: entry_prior([1, 2, 3], (20, 20)), "giving `particles=`"),
        (lambda: dirichlet_prior(np.ones((3, 3))), "particles="),
        (lambda: dirichlet_prior(np.ones((30, 30)), particles=10**6), "fewer particles"),
        (
            lambda: play(
                Agents(Game(range(9), range(9)), Lexicons.from_fits(np.ones((1, 9, 9)))), 9
            ),
            "games=",
        ),
    ],
)
def test_problems_too_large_say_what_to_change(attempt, remedy):
    with pytest.raises(TooLargeError, match=remedy):
        attempt()


def test_your_own_lexicons_may_be_lists_arrays_or_tensors():
    log_fit = [[[1, 0], [0, 2]], [[0, 1], [1, 0]]]
    tensor = torch.tensor(log_fit, dtype=torch.float64)
    listener = PAIR.reason(tensor).listener
    np.testing.assert_allclose(PAIR.reason(log_fit).listener, listener)
    for given_as in (log_fit, np.array(log_fit), tensor.long(), tensor.clone().requires_grad_()):
        agents = Agents(PAIR, Lexicons.from_particles(given_as))
        assert torch.allclose(agents.listen(agents.listener_belief()).exp(), listener.exp().mean(0))
    with pytest.raises(SettingError, match="shape must be"):
        entry_prior([0.1, 0.9], 2)
