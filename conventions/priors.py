"""Priors over lexicons, as weighted sets: enumerated where they are few, and otherwise sampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plumbing import SettingError, check_count

from .arrays import Numbers, TooLargeError, as_array, as_distribution, log_softmax

MAX_CELLS = 30_000_000
GRID_POINTS = 200


@dataclass(frozen=True, repr=False)
class Lexicons:
    """The lexicons that an agent thinks possible.

    Attributes
    ----------
    log_fit : (n_lexicons, n_signals, n_objects), how well each signal fits each object
    log_prior : (n_lexicons,)
    sampled : whether these are particles, which only approximate the prior
    """

    log_fit: np.ndarray
    log_prior: np.ndarray
    sampled: bool = False

    @classmethod
    def from_fits(cls, fits: Numbers, weights: Numbers | None = None) -> Lexicons:
        """Your own list: positive `fits` (n_lexicons, n_signals, n_objects), and prior weights."""
        checked = as_array("fits", fits, (None, None, None), above=0)
        return cls(np.log(checked), _log(as_distribution("weights", weights, len(checked))))

    @classmethod
    def from_particles(cls, log_fit: Numbers) -> Lexicons:
        """Your own draws from a prior, as logarithms: (n_particles, n_signals, n_objects)."""
        checked = as_array("log_fit", log_fit, (None, None, None))
        if str(getattr(log_fit, "dtype", "")).endswith("float32"):
            checked = checked.astype(np.float32)
        return cls(checked, _equal_weights(len(checked)).astype(checked.dtype), sampled=True)

    def combine(self, parts: Numbers) -> Lexicons:
        """Make compound signals, whose fit is the product of their parts' fits.

        `parts` is (n_compounds, n_signals), with 1 where a compound holds a signal.
        """
        n_lexicons, n_signals, n_objects = self.log_fit.shape
        holds = as_array("parts", parts, (None, n_signals)).astype(self.log_fit.dtype)
        _check_size(n_lexicons, len(holds), n_objects, self.sampled)
        # The lexicons stay innermost in memory, which is where the recursion wants them.
        combined = holds @ self.log_fit.transpose(1, 2, 0).reshape(n_signals, -1)
        return replace(self, log_fit=combined.reshape(len(holds), n_objects, -1).transpose(2, 0, 1))

    def __len__(self) -> int:
        return len(self.log_prior)

    def __repr__(self) -> str:
        _, n_signals, n_objects = self.log_fit.shape
        kind = "particles" if self.sampled else "lexicons"
        return f"Lexicons({len(self):,} {kind} of {n_signals} signals by {n_objects} objects)"


def row_prior(
    rows: Numbers,
    weights: Numbers,
    *,
    particles: int | None = None,
    rng: int | np.random.Generator = 0,
) -> Lexicons:
    """Each signal independently takes one of `rows` (n_rows, n_objects) as its meaning.

    weights : (n_signals, n_rows), how likely each signal is to take each row
    particles, rng : how many lexicons to sample, and the seed. By default all are listed.
    """
    log_rows = np.log(as_array("rows", rows, (None, None), above=0))
    n_rows, n_objects = log_rows.shape
    table = as_array("weights", weights, (None, n_rows))
    chances = np.stack([as_distribution("weights", row, n_rows) for row in table])
    picks, log_prior = _pick(chances, len(chances), n_objects, particles, rng)
    return Lexicons(log_rows[picks], log_prior, particles is not None)


def entry_prior(
    values: Numbers,
    shape: Sequence[int],
    weights: Numbers | None = None,
    *,
    particles: int | None = None,
    rng: int | np.random.Generator = 0,
) -> Lexicons:
    """Each entry of a lexicon independently takes one of `values`.

    shape : (n_signals, n_objects)
    weights : how likely each value is; equal by default
    particles, rng : how many lexicons to sample, and the seed. By default all are listed.
    """
    log_values = np.log(as_array("values", values, (None,), above=0))
    if np.shape(shape) != (2,):
        raise SettingError(f"shape must be (n_signals, n_objects), not {shape!r}.")
    n_signals, n_objects = shape
    check_count("n_signals", n_signals, 1, 1000)
    check_count("n_objects", n_objects, 1, 1000)
    chances = np.array(
        [as_distribution("weights", weights, len(log_values))] * n_signals * n_objects
    )
    picks, log_prior = _pick(chances, n_signals, n_objects, particles, rng)
    log_fit = log_values[picks].reshape(-1, n_signals, n_objects)
    return Lexicons(log_fit, log_prior, particles is not None)


def dirichlet_prior(
    concentrations: Numbers, *, particles: int | None = None, rng: int | np.random.Generator = 0
) -> Lexicons:
    """Each signal's row has its own Dirichlet prior; `concentrations` is (n_signals, n_objects).

    particles, rng : how many lexicons to sample, and the seed. Without particles, two signals for
        two objects are integrated on a grid, and anything larger is refused.
    """
    counts = as_array("concentrations", concentrations, (None, None), above=0)
    n_signals, n_objects = counts.shape
    if particles is not None:
        _check_size(particles, n_signals, n_objects, sampled=True)
        generator = np.random.default_rng(rng)
        draws = np.stack([generator.dirichlet(row, particles) for row in counts], axis=1)
        return Lexicons.from_particles(np.log(draws.clip(min=np.finfo(float).tiny)))
    if n_objects != 2:
        raise TooLargeError(
            f"The grid covers two objects, not {n_objects}. Sample instead, with `particles=20000`."
        )
    if counts.min() < 1 or counts.max() > 1000:
        raise SettingError(
            "The grid is too coarse for concentrations below 1 or above 1,000."
            " Sample instead, with `particles=20000`."
        )
    midpoints = (np.arange(GRID_POINTS) + 0.5) / GRID_POINTS
    rows = np.stack([midpoints, 1 - midpoints], axis=1)
    return row_prior(rows, np.exp(log_softmax((counts - 1) @ np.log(rows).T, 1)))


def _pick(
    chances: np.ndarray,
    n_signals: int,
    n_objects: int,
    particles: int | None,
    rng: int | np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """An option for each independent slot, (n_lexicons, n_slots), and each lexicon's log prior."""
    n_slots, n_options = chances.shape
    if particles is not None:
        _check_size(particles, n_signals, n_objects, sampled=True)
        generator = np.random.default_rng(rng)
        draws = [generator.choice(n_options, particles, p=row) for row in chances]
        return np.stack(draws, axis=1), _equal_weights(particles)
    _check_size(n_options**n_slots, n_signals, n_objects, sampled=False)
    places = n_options ** np.arange(n_slots - 1, -1, -1)
    picks = np.arange(n_options**n_slots)[:, None] // places % n_options
    return picks, _log(chances)[np.arange(n_slots), picks].sum(1)


def _equal_weights(particles: int) -> np.ndarray:
    return np.full(particles, -np.log(particles))


def _log(chances: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(chances)


def _check_size(n_lexicons: int, n_signals: int, n_objects: int, sampled: bool) -> None:
    if sampled:
        check_count("particles", n_lexicons, 2, MAX_CELLS)
    most = MAX_CELLS // (n_signals * n_objects)
    if n_lexicons > most:
        remedy = "Use fewer particles" if sampled else "Sample some, by giving `particles=`"
        raise TooLargeError(
            f"There are more than {most:,} lexicons, the limit for {n_signals:,} signals and"
            f" {n_objects:,} objects. {remedy}, or use fewer signals or objects."
        )
