"""Permutation nulls: scramble the drawings, rebuild the rows and refit the mixed model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from experiments.stats.mixed import MixedModel
from plumbing import count_cores, progress, run_tasks

from .rows import LINEAR_TERM, Comparisons, Similarities

# Tasks are sized by the data and have a generator each, so the workers cannot change a result.
_PERMUTATIONS_PER_TASK = (50, 500)
_VALUES_PER_TASK = 50_000_000
_VALUES_PER_CHUNK = 2_000_000
_MOST_THREADS = 4  # each holds a batch of refits
# Two fits of the same data in another order differ by the optimiser's rounding.
_TIE = 1e-4


@dataclass(frozen=True)
class Null:
    """The linear term's `t` and `b`, (n,), and mean similarity, (n, n_repetitions), by scramble."""

    t: np.ndarray
    b: np.ndarray
    curves: np.ndarray


def scramble(cells: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` uniform permutations, (count, n), that move each place only within its cell."""
    orders = np.empty((count, len(cells)), np.intp)
    places = np.argsort(cells, kind="stable")
    sizes = np.bincount(cells)[cells[places]]
    for size in np.unique(sizes):
        alike = places[sizes == size].reshape(-1, size)
        orders[:, alike] = rng.permuted(np.broadcast_to(alike, (count, *alike.shape)), axis=2)
    return orders


def permutation_p(observed: float | np.ndarray, null: np.ndarray, tie: float = _TIE) -> np.ndarray:
    """Twice the smaller tail, at most 1, where a tail is (1 + count) / (1 + n) with ties counted.

    A null value that could not be computed counts in both tails.
    """
    ordered = np.sort(null[~np.isnan(null)])
    below = np.searchsorted(ordered, observed + tie, side="right")
    above = len(ordered) - np.searchsorted(ordered, observed - tie, side="left")
    count = np.minimum(below, above) + len(null) - len(ordered)
    return np.minimum(1.0, 2 * (1 + count) / (1 + len(null)))


def permute(
    test: Comparisons,
    similarities: Similarities,
    model: MixedModel,
    permutations: int,
    *,
    rng: np.random.Generator,
    cluster: str | None = None,
) -> Null:
    """The null distribution of one test, whose `model` was built on the observed rows."""
    per_task = int(np.clip(_VALUES_PER_TASK // len(test.frame), *_PERMUTATIONS_PER_TASK))
    counts = [min(per_task, permutations - start) for start in range(0, permutations, per_task)]
    tasks = zip(counts, rng.spawn(len(counts)), strict=True)
    parts, threads = [], min(count_cores(), _MOST_THREADS)
    bar = progress(None, f"Permuting {test.name}", total=permutations, unit="refits")
    # The matrices are small, so a core is better spent on a task of its own.
    with bar, threadpool_limits(1):
        work = partial(_refit_scrambles, test, similarities, model)
        for part in run_tasks(work, tasks, threads=threads, cluster=cluster):
            parts.append(part)
            bar.update(len(part.t))
    return Null(*(np.concatenate([getattr(p, n) for p in parts]) for n in ("t", "b", "curves")))


def _refit_scrambles(
    test: Comparisons,
    similarities: Similarities,
    model: MixedModel,
    task: tuple[int, np.random.Generator],
) -> Null:
    count, rng = task
    step = np.unique(test.frame["repetition"], return_inverse=True)[1]
    to_means = (np.eye(step.max() + 1) / np.bincount(step)).astype(np.float32)[step]
    per_chunk = max(1, _VALUES_PER_CHUNK // len(step))
    curves = []

    def responses() -> Iterator[np.ndarray]:
        for start in range(0, count, per_chunk):
            orders = scramble(test.cells, min(per_chunk, count - start), rng)
            chunk = np.stack([similarities.between(test.first, test.second, o) for o in orders])
            curves.append(chunk @ to_means)
            yield chunk

    refits = model.refit(responses())
    term = list(refits.terms).index(LINEAR_TERM)
    return Null(refits.t[:, term], refits.b[:, term], np.concatenate(curves))
