"""Sets of objects that are alike within, apart from each other, and free of near-duplicates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from plumbing import InputError

from .clusters import Clustering
from .likeness import Likeness

_MOST_SEEDS = 24
_MOST_CANDIDATES = 400


@dataclass(frozen=True)
class ObjectSet:
    """`origin` is "cluster", "neighbours" or "picked"."""

    rows: list[int]
    origin: str
    cluster: int | None = None


def choose_sets(
    likeness: Likeness,
    clustering: Clustering,
    n_sets: int,
    size: int,
    picks: Sequence[list[int] | int] = (),
) -> list[ObjectSet]:
    """The user's picks (rows, or a cluster's number), then the best others up to `n_sets`.

    No chosen object is a near-duplicate of one in any set. Fewer sets come back if the distinct
    objects run out.
    """
    chosen = [ObjectSet(pick, "picked") for pick in picks if isinstance(pick, list)]
    for number in (pick for pick in picks if not isinstance(pick, list)):
        if not 0 <= number < len(clustering.members):
            raise InputError(
                f"No cluster is {number}: they run 0 to {len(clustering.members) - 1}."
            )
        rows = _tightest(likeness, clustering.members[number], _free(likeness, chosen), size)
        if rows is None:
            raise InputError(f"Cluster {number} has fewer than {size} distinct, unused objects.")
        chosen.append(ObjectSet(rows, "picked", number))
    while len(chosen) < n_sets:
        free = _free(likeness, chosen)
        offers = _from_clusters(likeness, clustering, free, size, chosen)
        # With only clusters that are already used, a set comes from what is left of them.
        offers = offers or _from_clusters(likeness, clustering, free, size, [])
        offers = offers or _from_neighbours(likeness, clustering, free, size)
        if not offers:
            break
        chosen.append(_best(likeness, offers, chosen, is_last=len(chosen) == n_sets - 1))
    return chosen


def gather_neighbours(
    likeness: Likeness, target: int, order: Iterable[int], size: int
) -> list[int]:
    """`target`, then the first of `order` that duplicate none before, up to `size` in all."""
    rows = [target]
    for row in order:
        if len(rows) == size:
            break
        if not likeness.twins([row], rows).any():
            rows.append(int(row))
    return rows


def _free(likeness: Likeness, chosen: Sequence[ObjectSet]) -> np.ndarray:
    return likeness.twins([row for one in chosen for row in one.rows]).sum(axis=0) == 0


def _from_clusters(
    likeness: Likeness, clustering: Clustering, free: np.ndarray, size: int, used: list[ObjectSet]
) -> list[ObjectSet]:
    taken = {one.cluster for one in used}
    return [
        ObjectSet(rows, "cluster", number)
        for number, members in enumerate(clustering.members)
        if number not in taken and (rows := _tightest(likeness, members, free, size))
    ]


def _from_neighbours(
    likeness: Likeness, clustering: Clustering, free: np.ndarray, size: int
) -> list[ObjectSet]:
    """A set round each cluster's most central object that is still free."""
    offers = []
    for members in clustering.members:
        for seed in [row for row in members if free[row]][:1]:
            nearest = np.argsort(-(likeness.vectors @ likeness.vectors[seed]), kind="stable")
            rows = gather_neighbours(likeness, seed, nearest[free[nearest]].tolist(), size)
            if len(rows) == size:
                offers.append(ObjectSet(rows, "neighbours"))
    return offers


def _tightest(
    likeness: Likeness, members: list[int], free: np.ndarray, size: int
) -> list[int] | None:
    """Grow a set from each central member, always adding the best match for those already in."""
    rows = [row for row in members if free[row]][: max(_MOST_CANDIDATES, 4 * size)]
    if len(rows) < size:
        return None
    attraction = np.where(likeness.twins(rows, rows), -np.inf, likeness.appeal(rows))
    best, best_total = None, -np.inf
    for seed in range(min(len(rows), _MOST_SEEDS)):
        grown, pull, total = [seed], attraction[seed].astype(np.float64), 0.0
        while len(grown) < size:
            grown.append(int(pull.argmax()))
            total += pull[grown[-1]]
            pull += attraction[grown[-1]]
        # The same set from another seed differs only by rounding.
        if total > best_total + 1e-4:
            best, best_total = [rows[at] for at in grown], total
    return best


def _best(
    likeness: Likeness, offers: list[ObjectSet], chosen: list[ObjectSet], *, is_last: bool
) -> ObjectSet:
    """The most appeal within, less the similarity to the nearest other set."""
    distinct = np.triu_indices(len(offers[0].rows), 1)
    tightness = np.array([likeness.appeal(offer.rows)[distinct].mean() for offer in offers])
    centres = np.array([likeness.vectors[one.rows].mean(axis=0) for one in offers + chosen])
    between = centres[: len(offers)] @ centres.T
    if chosen:
        return offers[(tightness - between[:, len(offers) :].max(axis=1)).argmax()]
    if is_last:
        return offers[tightness.argmax()]
    # The first set is the tighter of the best pair.
    pairs = tightness[:, None] + tightness - 2 * between
    np.fill_diagonal(pairs, -np.inf)
    pair = np.unravel_index(pairs.argmax(), pairs.shape)
    return offers[max(pair, key=lambda at: tightness[at])]
