import math

import numpy as np
import pytest
import torch

from conventions import Likelihood, Posterior, SettingError, Trials, infer_lexicons


def trials_of(*rows):
    """Rows of (speaker, listener, word, context, target, choice)."""
    return Trials(*(torch.tensor(column) for column in zip(*rows, strict=True)))


def test_the_likelihood_has_its_reference_values():
    # Lexicon 1 is flat: a speaker who holds it gives 1/16, and a listener 1/4.
    log_fit = torch.zeros(2, 16, 8, dtype=torch.float64)
    log_fit[0, 0, 0] = log_fit[0, 1, 1] = 2
    log_fit[0, 1, 0] = 1

    def chance(speaker, listener):
        trials = trials_of((speaker, listener, 0, [4, 2, 0, 1], 2, 2))
        return Likelihood(trials, log_fit.shape)(log_fit).exp()

    assert 4 * chance(0, 1) == pytest.approx(0.1603, abs=1e-4)
    assert 16 * chance(1, 0) == pytest.approx(0.6807, abs=1e-4)


def test_gradients_match_finite_differences():
    trials = trials_of(
        (0, 1, 2, [0, 3, 1], 1, 0), (1, 0, 0, [2, 1, 0], 2, 2), (0, 1, 2, [3, 2, 1], 0, 0)
    )
    log_fit = torch.tensor(np.random.default_rng(0).normal(0, 2, (2, 3, 4)), requires_grad=True)
    assert torch.autograd.gradcheck(Likelihood(trials, (2, 3, 4)), log_fit)


def test_the_fit_reaches_the_optimum_that_autograd_and_stock_adam_find():
    trials, shape = trials_of(*[(0, 0, 0, [0, 1], 0, 0)] * 3, (0, 0, 1, [0, 1], 0, 1)), (1, 2, 2)
    fitted = infer_lexicons(trials, shape, prior_sd=2, steps=3000, rate=0.02)

    draws = torch.tensor(np.random.default_rng(0).normal(size=(2000, 2, 2)))
    mean, log_sd = (torch.zeros(2, 2, dtype=torch.float64, requires_grad=True) for _ in range(2))
    optimiser = torch.optim.Adam([mean, log_sd], lr=0.05)
    for _ in range(200):
        literal = (mean + log_sd.exp() * draws).softmax(2)
        speaker = literal / literal.sum(1, keepdim=True)
        listener = speaker / speaker.sum(2, keepdim=True)
        chance = (speaker[:, 0, 0] * listener[:, 0, 0]) ** 3 * speaker[:, 1, 0] * listener[:, 1, 1]
        divergence = math.log(2) - log_sd + ((2 * log_sd).exp() + mean**2) / 8 - 0.5
        optimiser.zero_grad()
        (divergence.sum() - chance.log().mean()).backward()
        optimiser.step()
    np.testing.assert_allclose(fitted.mean[0], mean.detach(), atol=0.12)
    np.testing.assert_allclose(fitted.sd[0], log_sd.detach().exp(), atol=0.1)


def test_entropy_and_applicability():
    mean = torch.zeros(3, 8)
    mean[0, 0] = mean[1, :2] = 50
    posterior = Posterior(mean, torch.full((3, 8), 0.5))
    np.testing.assert_allclose(posterior.entropy, [0, 1, 3], atol=1e-5)
    assert posterior.applicability[2, 0] == pytest.approx(0.15866, abs=1e-5)


def test_an_index_outside_the_lexicon_is_refused():
    with pytest.raises(SettingError, match="word needs 1 rows, from 0 to 1"):
        infer_lexicons(trials_of((0, 0, 2, [0, 1], 0, 0)), (1, 2, 2))
