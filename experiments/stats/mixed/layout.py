"""Where each effect and parameter stands.

One grouping factor's effects are eliminated level by level, and the others are columns of W. The
parameters are the upper triangles of symmetric matrices, laid end to end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from plumbing import InputError

from .design import Grouping

MAX_DENSE_COLUMNS = 8000
# Fewer effects than this are quick to solve for densely.
_FEW_EFFECTS = 300
_MAX_NESTED_SIZE = 48


@dataclass(frozen=True)
class Factor:
    """A grouping factor, with any that are nested in it, so that its levels share no effect.

    groupings : the outer one first
    slots : for each, (n_rows,) the rank of a row's level among those inside its outer level
    """

    groupings: list[Grouping]
    slots: list[np.ndarray]

    @classmethod
    def around(cls, outer: Grouping, candidates: list[Grouping]) -> "Factor":
        groupings, slots = [outer], [np.zeros(1, int)]
        for inner in candidates:
            parents = np.empty(inner.n_levels, int)
            parents[inner.codes] = outer.codes
            if inner is not outer and (parents[inner.codes] == outer.codes).all():
                groupings.append(inner)
                slots.append(pd.Series(parents).groupby(parents).cumcount().to_numpy()[inner.codes])
        return cls(groupings, slots)

    @property
    def codes(self) -> np.ndarray:
        return self.groupings[0].codes

    @property
    def n_levels(self) -> int:
        return self.groupings[0].n_levels

    @cached_property
    def size(self) -> int:
        """The number of effects that each level has."""
        return sum(grouping.size * count for grouping, _, count in self._parts)

    @property
    def values(self) -> np.ndarray:
        """(n_rows, size), what each row multiplies its level's effects by."""
        return np.hstack(
            [
                term.values * (slots == slot)[:, None]
                for grouping, slots, count in self._parts
                for term in grouping.terms
                for slot in range(count)
            ]
        )

    @property
    def places(self) -> np.ndarray:
        """The effects that each row has, for its terms' columns in turn, counted level by level."""
        places, start = [], self.codes * self.size
        for grouping, slots, count in self._parts:
            for term in grouping.terms:
                places.append((start + slots * term.size)[:, None] + np.arange(term.size))
                start = start + count * term.size
        return np.hstack(places)

    @property
    def basis(self) -> np.ndarray:
        """(n_parameters, size, size): a level's covariance is its parameters times these."""
        terms = [(term.size, count) for g, _, count in self._parts for term in g.terms]
        matrices = []
        for index, (size, count) in enumerate(terms):
            for entry in basis(size):
                blocks: list[np.ndarray] = [np.zeros((k * copies,) * 2) for k, copies in terms]
                blocks[index] = np.kron(np.eye(count), entry)
                matrices.append(block_diag(*blocks))
        return np.array(matrices)

    @property
    def _parts(self) -> list[tuple[Grouping, np.ndarray, int]]:
        return [(g, s, int(s.max()) + 1) for g, s in zip(self.groupings, self.slots, strict=True)]


def arrange(groupings: list[Grouping]) -> list[Factor]:
    """The factors, led by the one whose elimination leaves the fewest effects."""
    nests = [Factor.around(g, groupings) for g in groupings if g.n_effects > _FEW_EFFECTS]
    choices = [Factor.around(grouping, []) for grouping in groupings]
    choices += [nest for nest in nests if nest.size <= _MAX_NESTED_SIZE]
    first = max(choices, key=lambda factor: sum(g.n_effects for g in factor.groupings))
    others = [grouping for grouping in groupings if grouping not in first.groupings]
    if (n_others := sum(grouping.n_effects for grouping in others)) > MAX_DENSE_COLUMNS:
        raise InputError(
            f"Beside those of {first.groupings[0].name}, the model has {n_others:,} random"
            f" effects, and the limit is {MAX_DENSE_COLUMNS:,}."
        )
    return [first, *(Factor.around(grouping, []) for grouping in others)]


@dataclass(frozen=True)
class Block:
    """A factor's place among the parameters, and among W's columns (none, if it is the first).

    sizes : of its terms
    basis : (n_parameters, k, k)
    """

    sizes: list[int]
    basis: np.ndarray
    parameters: slice
    columns: slice

    @property
    def size(self) -> int:
        return self.basis.shape[-1]

    @property
    def flat_basis(self) -> np.ndarray:
        return self.basis.reshape(len(self.basis), -1)

    def covariance(self, entries: np.ndarray) -> np.ndarray:
        """(batch, k, k), from all (batch, n_parameters) entries."""
        return (entries[:, self.parameters] @ self.flat_basis).reshape(-1, self.size, self.size)

    def by_effect(self, rows: np.ndarray) -> np.ndarray:
        """The factor's rows of (..., d, m), as (..., k, n_levels * m)."""
        return rows[..., self.columns, :].reshape(*rows.shape[:-2], self.size, -1)


def lay_out(factors: list[Factor]) -> list[Block]:
    sizes = [[term.size for g in factor.groupings for term in g.terms] for factor in factors]
    bases = [factor.basis for factor in factors]
    parameters = spans([len(matrices) for matrices in bases])
    columns = spans([0] + [factor.size * factor.n_levels for factor in factors[1:]])
    return [Block(*parts) for parts in zip(sizes, bases, parameters, columns, strict=True)]


@cache
def entry_numbers(size: int) -> np.ndarray:
    """(k, k): the place in the vector of each element."""
    rows, columns = np.triu_indices(size)
    numbers = np.empty((size, size), int)
    numbers[rows, columns] = numbers[columns, rows] = np.arange(len(rows))
    return numbers


@cache
def basis(size: int) -> np.ndarray:
    """(n, k, k): a symmetric 0-1 matrix for each entry."""
    return unpack(np.eye(size * (size + 1) // 2), size)


def pack(matrices: np.ndarray) -> np.ndarray:
    """(..., k, k) to (..., n)."""
    return matrices[..., ~np.tri(matrices.shape[-1], k=-1, dtype=bool)]


def unpack(entries: np.ndarray, size: int) -> np.ndarray:
    """(..., n) to (..., k, k)."""
    return entries.take(entry_numbers(size), axis=-1)


def from_traces(traces: np.ndarray, size: int) -> np.ndarray:
    """The symmetric matrices whose inner products with the basis are `traces`."""
    return unpack(traces / np.bincount(entry_numbers(size).ravel()), size)


def spans(lengths: Sequence[int]) -> list[slice]:
    """Consecutive slices of these lengths."""
    ends = np.cumsum(lengths).tolist()
    return [slice(end - length, end) for length, end in zip(lengths, ends, strict=True)]
