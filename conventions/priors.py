"""Priors over lexicons, as weighted sets: enumerated where they are few, and otherwise sampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .checks import Numbers, SettingError, TooLargeError, as_distribution, as_tensor, check_count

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

    log_fit: Tensor
    log_prior: Tensor
    sampled: bool = False

    @classmethod
    def from_fits(cls, fits: Numbers, weights: Numbers | None = None) -> "Lexicons":
        """Your own list: positive `fits` (n_lexicons, n_signals, n_objects), and prior weights."""
        checked = as_tensor("fits", fits, (None, None, None), above=0)
        return cls(checked.log(), as_distribution("weights", weights, len(checked)).log())

    @classmethod
    def from_particles(cls, log_fit: Numbers) -> "Lexicons":
        """Your own draws from a prior, as logarithms: (n_particles, n_signals, n_objects)."""
        checked = as_tensor("log_fit", log_fit, (None, None, None))
        if isinstance(log_fit, Tensor) and log_fit.dtype == torch.float32:
            checked = checked.float()
        return cls(checked, _equal_weights(len(checked)).to(checked), sampled=True)

    def combine(self, parts: Numbers) -> "Lexicons":
        """Make compound signals, whose fit is the product of their parts' fits.

        `parts` is (n_compounds, n_signals), with 1 where a compound holds a signal.
        """
        n_lexicons, n_signals, n_objects = self.log_fit.shape
        holds = as_tensor("parts", parts, (None, n_signals)).to(self.log_fit)
        _check_size(n_lexicons, len(holds), n_objects, self.sampled)
        # The lexicons stay innermost in memory, which is where the recursion wants them.
        combined = holds @ self.log_fit.permute(1, 2, 0).flatten(1)
        return replace(self, log_fit=combined.unflatten(1, (n_objects, -1)).permute(2, 0, 1))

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

    `weights` is (n_signals, n_rows). All combinations are listed, unless `particles` is given.
    """
    log_rows = as_tensor("rows", rows, (None, None), above=0).log()
    n_rows, n_objects = log_rows.shape
    table = as_tensor("weights", weights, (None, n_rows))
    chances = torch.stack([as_distribution("weights", row, n_rows) for row in table])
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
    """Each entry of an (n_signals, n_objects) lexicon independently takes one of `values`."""
    log_values = as_tensor("values", values, (None,), above=0).log()
    if np.shape(shape) != (2,):
        raise SettingError(f"shape must be (n_signals, n_objects), not {shape!r}.")
    n_signals, n_objects = shape
    check_count("The number of signals", n_signals, 1, 1000)
    check_count("The number of objects", n_objects, 1, 1000)
    chances = as_distribution("weights", weights, len(log_values)).expand(n_signals * n_objects, -1)
    picks, log_prior = _pick(chances, n_signals, n_objects, particles, rng)
    log_fit = log_values[picks].unflatten(1, (n_signals, n_objects))
    return Lexicons(log_fit, log_prior, particles is not None)


def dirichlet_prior(
    concentrations: Numbers, *, particles: int | None = None, rng: int | np.random.Generator = 0
) -> Lexicons:
    """Each signal's row has its own Dirichlet prior; `concentrations` is (n_signals, n_objects).

    Two signals for two objects are integrated on a grid. Anything larger needs `particles`.
    """
    counts = as_tensor("concentrations", concentrations, (None, None), above=0)
    n_signals, n_objects = counts.shape
    if particles is not None:
        _check_size(particles, n_signals, n_objects, sampled=True)
        generator = np.random.default_rng(rng)
        draws = np.stack([generator.dirichlet(row, particles) for row in counts.numpy()], axis=1)
        log_fit = torch.from_numpy(draws).clamp_min(torch.finfo(torch.float64).tiny).log()
        return Lexicons.from_particles(log_fit)
    if n_objects != 2:
        raise TooLargeError(
            f"The grid covers two objects, not {n_objects}. Sample instead, with particles=20000."
        )
    if counts.min() < 1 or counts.max() > 1000:
        raise SettingError(
            "The grid is too coarse for concentrations below 1 or above 1,000."
            " Sample instead, with particles=20000."
        )
    midpoints = (torch.arange(GRID_POINTS, dtype=torch.float64) + 0.5) / GRID_POINTS
    rows = torch.stack([midpoints, 1 - midpoints], dim=1)
    return row_prior(rows, ((counts - 1) @ rows.log().T).softmax(1))


def _pick(
    chances: Tensor,
    n_signals: int,
    n_objects: int,
    particles: int | None,
    rng: int | np.random.Generator,
) -> tuple[Tensor, Tensor]:
    """An option for each independent slot, (n_lexicons, n_slots), and each lexicon's log prior."""
    n_slots, n_options = chances.shape
    if particles is not None:
        _check_size(particles, n_signals, n_objects, sampled=True)
        generator = np.random.default_rng(rng)
        draws = [generator.choice(n_options, particles, p=row) for row in chances.numpy()]
        return torch.from_numpy(np.stack(draws, axis=1)), _equal_weights(particles)
    _check_size(n_options**n_slots, n_signals, n_objects, sampled=False)
    places = n_options ** torch.arange(n_slots - 1, -1, -1)
    picks = torch.arange(n_options**n_slots)[:, None] // places % n_options
    return picks, chances.log()[torch.arange(n_slots), picks].sum(1)


def _equal_weights(particles: int) -> Tensor:
    return torch.zeros(particles, dtype=torch.float64).log_softmax(0)


def _check_size(n_lexicons: int, n_signals: int, n_objects: int, sampled: bool) -> None:
    if sampled:
        check_count("particles", n_lexicons, 2, MAX_CELLS)
    most = MAX_CELLS // (n_signals * n_objects)
    if n_lexicons > most:
        remedy = "Use fewer particles" if sampled else "Sample some, by giving `particles`"
        raise TooLargeError(
            f"There are more than {most:,} lexicons, the limit for {n_signals:,} signals and"
            f" {n_objects:,} objects. {remedy}, or use fewer signals or objects."
        )
