"""From simulated studies to the chance that a new study rejects its null.

Everything is in *scores*: a study's t, less the centre of its null, in the null's standard
deviations.
"""

from dataclasses import dataclass

import numpy as np

from experiments.analyses.dynamics.nulls import permutation_p

from .studies import Studies

INTERVAL = 0.8
_INTERVAL_Z = 1.2816
_FEWEST_STUDIES = 20


@dataclass(frozen=True)
class Scores:
    """Of studies of one size, as drawn and as scrambled. NaN where the model cannot be fitted."""

    observed: np.ndarray
    null: np.ndarray

    @classmethod
    def of(cls, studies: Studies) -> "Scores":
        fitted = ~np.isnan(studies.observed + studies.scrambled)
        if fitted.sum() < _FEWEST_STUDIES or not np.ptp(studies.scrambled[fitted]):
            return cls(*np.full((2, len(fitted)), np.nan))
        # Pooled as they are, nulls with different centres would be wider than any one study's.
        baseline = studies.baseline - studies.baseline[fitted].mean()
        slope = baseline[fitted] @ studies.scrambled[fitted] / (baseline @ baseline + 1e-18)
        centre = slope * baseline
        centre += np.median((studies.scrambled - centre)[fitted])
        scores = np.where(fitted, np.stack([studies.observed, studies.scrambled]) - centre, np.nan)
        return cls(*scores / _spread(scores[1]))

    @property
    def fitted(self) -> np.ndarray:
        return ~np.isnan(self.null)


def _spread(values: np.ndarray) -> float:
    """A standard deviation that the heavy tails of t with few df do not upset."""
    return float(np.nanmean(np.abs(values - np.nanmedian(values))) * np.sqrt(np.pi / 2))


@dataclass(frozen=True)
class Effect:
    """What a pilot of `n_pairs` says about one test.

    score : the pilot's own
    spread : the standard deviation of the score from one study to another, at least 1
    by_pairs : the share of the score's squared error that more pairs would reduce
    """

    n_pairs: int
    score: float
    spread: float
    by_pairs: float

    @classmethod
    def of(cls, n_pairs: int, whole: Scores, halves: Scores) -> "Effect":
        score = float(np.nanmedian(whole.observed))
        observed, null = (values[::2] - values[1::2] for values in (halves.observed, halves.null))
        n_splits = int(np.isfinite(null).sum())
        if n_splits < _FEWEST_STUDIES:
            return cls(n_pairs, score, 1.0, 1.0)
        measured = float(np.nanmean(np.abs(observed)) / np.nanmean(np.abs(null)))
        # Without an effect the spread is 1, and few pairs or splits measure it only roughly.
        error = np.sqrt(1 / (2 * (n_pairs - 1)) + (np.pi - 2) / n_splits)
        spread = float(np.exp(_discount(np.log(max(measured, 1)), error)))
        half = float(np.nanmedian(halves.observed))
        if abs(score) <= spread or half * score <= 0:
            return cls(n_pairs, score, spread, 1.0)
        by_pairs = ((score / half) ** 2 - 1) / (n_pairs / (n_pairs // 2) - 1)
        return cls(n_pairs, score, spread, float(np.clip(by_pairs, 0, 1)))

    @property
    def assumed(self) -> float:
        """The score that new studies of the pilot's size are taken to have on average."""
        return _discount(self.score, self.spread)

    def growth(self, size: int) -> float:
        """The score at another size, relative to the pilot's."""
        by_pairs = self.by_pairs if size > self.n_pairs else 1.0
        return float((by_pairs * self.n_pairs / size + 1 - by_pairs) ** -0.5)


def _discount(estimate: float, error: float) -> float:
    """An estimate after Akaike's penalty. At face value, chance would often pass for power."""
    return float(np.sign(estimate) * np.sqrt(max(0.0, estimate**2 - 2 * error**2)))


@dataclass(frozen=True)
class Estimate:
    """Power and its interval.

    face_value : power if the true effect were exactly the pilot's
    too_small : the share of simulated studies that could not be analysed
    """

    power: float
    low: float
    high: float
    face_value: float
    too_small: float


def estimate_power(
    effect: Effect, size: int, scores: Scores, alpha: float, rng: np.random.Generator
) -> Estimate:
    """`scores` are of studies of this size, or of the pilot's where this is larger."""
    fitted = scores.fitted
    if not fitted.any():
        return Estimate(0.0, 0.0, 0.0, 0.0, 1.0)
    observed, null = scores.observed[fitted], scores.null[fitted]
    # Studies drawn from one pilot share pairs, and so differ less than new ones would.
    shared = min(1.0, size / effect.n_pairs)
    lost = np.clip(effect.spread**2 - _spread(observed) ** 2, 0, shared * effect.spread**2)
    centre = float(np.median(observed))
    noise = observed - centre + np.sqrt(lost) * rng.permutation(null)
    if size > effect.n_pairs:
        centre *= effect.growth(size)

    def share_rejected(mean: float) -> float:
        return float((permutation_p(mean + noise, null, tie=0) < alpha).sum() / len(fitted))

    kept = effect.assumed / effect.score if effect.assumed else 0.0
    margin = _INTERVAL_Z * effect.spread * effect.growth(size)
    ends = np.sign(centre) * np.maximum(0, abs(centre) + np.array([-margin, margin]))
    shares = [share_rejected(mean) for mean in (kept * centre, centre, *ends)]
    return Estimate(shares[0], min(shares), max(shares), shares[1], float(1 - fitted.mean()))
