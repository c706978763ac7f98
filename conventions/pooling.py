"""Learning from a series of partners, whose lexicons vary around their community's."""

import math
from collections.abc import Callable

import numpy as np

from plumbing import SettingError, check_count, check_number

from .arrays import TooLargeError
from .recursion import Game

MAX_SD = 12.0
_STEP = 0.25
_LEAST_STEPS = 100
_SDS_COVERED = 7


def meet_partners(
    community_sd: float,
    partner_sd: float,
    *,
    trials: int = 10,
    trials_per_partner: int = 3,
    progress: Callable[[], object] = lambda: None,
) -> np.ndarray:
    """Exact inference when, on every trial, the partner takes the first word for the first object.

    The community's log fits are Normal(0, community_sd), and each partner's are normal around
    them with `partner_sd`. A `partner_sd` of 0 pools completely, and a `community_sd` of 0 not
    at all.

    Returns (trials, 2, 2): before each trial, the posterior mean of that partner's
    L0(object | word).
    """
    check_number("community_sd", community_sd, 0, MAX_SD)
    check_number("partner_sd", partner_sd, 0, MAX_SD)
    if math.hypot(community_sd, partner_sd) > MAX_SD:
        raise TooLargeError(
            f"Together, `community_sd=` and `partner_sd=` give an SD above {MAX_SD:g}, too wide"
            " for the grid. Lower one of them."
        )
    check_count("trials", trials, 1, 1000)
    check_count("trials_per_partner", trials_per_partner, 1, 1000)
    if community_sd + partner_sd < 1e-6:
        raise SettingError(
            "With `community_sd=` and `partner_sd=` both 0 there is nothing to learn. Raise one."
        )
    # Only each word's difference between its two log fits matters, so the grid has two axes.
    community_sd, partner_sd = math.sqrt(2) * community_sd, math.sqrt(2) * partner_sd
    reach = _SDS_COVERED * (community_sd + partner_sd)
    steps = max(_LEAST_STEPS, math.ceil(reach / _STEP))
    axis = np.arange(-steps, steps + 1) * reach / steps
    differences = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    lexicons = np.stack([differences, np.zeros_like(differences)], axis=-1)
    reasoning = Game(["o1", "o2"], ["w1", "w2"]).reason(lexicons)
    log_likelihood = reasoning.listener[..., 0, 0].copy()
    meanings = np.exp(reasoning.literal).reshape(-1, 2, 2)

    def expect(weights: np.ndarray) -> np.ndarray:
        return np.tensordot(weights.ravel(), meanings, 1) / weights.sum()

    def likelihood(n_trials: int) -> np.ndarray:
        return _exp_or_zero(n_trials * (log_likelihood - log_likelihood.max()))

    spread = _gaussian(axis[:, None] - axis, partner_sd)
    whole_visit = spread @ likelihood(trials_per_partner) @ spread.T
    prior = _gaussian(axis, community_sd)
    community = np.outer(prior, prior)
    expected = []
    for trial in range(trials):
        seen = trial % trials_per_partner
        if seen == 0:
            if trial:
                community = community * whole_visit
                community /= community.sum()
            newcomer = spread.T @ community @ spread
        expected.append(expect(newcomer * likelihood(seen)))
        progress()
    return np.stack(expected)


def _gaussian(distances: np.ndarray, sd: float) -> np.ndarray:
    """Normalised along the last axis. With an `sd` of 0, all the weight is at distance 0."""
    weights = _exp_or_zero(-0.5 * (distances / max(sd, 1e-100)) ** 2)
    return weights / weights.sum(-1, keepdims=True)


def _exp_or_zero(log_values: np.ndarray) -> np.ndarray:
    # Products of tiny weights would be subnormal numbers, which are very slow.
    return np.where(log_values > -150, np.exp(log_values.clip(min=-150)), 0)
