"""The sets and contexts that are proposed for a collection, as names and as tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from .catalogue import Catalogue
from .clusters import Clustering
from .likeness import Likeness
from .sets import ObjectSet, gather_neighbours


@dataclass(repr=False, eq=False)
class Proposal:
    """Rendered objects, their clusters, and the sets and contexts proposed from them."""

    catalogue: Catalogue
    likeness: Likeness
    clustering: Clustering
    chosen: list[ObjectSet]
    n_sets_wanted: int
    set_size: int
    context_size: int
    sampled: list[int]  # one object of each cluster, at random

    @cached_property
    def names(self) -> list[str]:
        return self.catalogue.names

    @property
    def sets(self) -> list[list[str]]:
        return self._named(one.rows for one in self.chosen)

    @property
    def left_out(self) -> pd.DataFrame:
        return self.catalogue.left_out

    @cached_property
    def context_rows(self) -> dict[str, list[list[int]]]:
        centres = [members[0] for members in self.clustering.members]
        pairs = close_and_far_contexts(
            self.likeness, self.clustering, self.chosen, self.context_size
        )
        return {
            "centres": nearest_contexts(self.likeness, centres, self.context_size),
            "hard": nearest_contexts(self.likeness, self.sampled, self.context_size),
            "close": [close for close, _ in pairs],
            "far": [far for _, far in pairs],
        }

    @property
    def contexts(self) -> dict[str, list[list[str]]]:
        """`sets`, and the contexts `centres`, `hard`, `close` and `far`, with the target first."""
        others = {kind: self._named(rows) for kind, rows in self.context_rows.items()}
        return {"sets": self.sets} | others

    @cached_property
    def objects(self) -> pd.DataFrame:
        """A row for each object. `set` counts from 1, and `duplicate_of` names an earlier twin."""
        numbers = {row: n for n, one in enumerate(self.chosen, 1) for row in one.rows}
        twins = enumerate(self.likeness.first_twins())
        return pd.DataFrame(
            {
                "object": self.names,
                "source": self.catalogue.features.labels["source"],
                "cluster": self.clustering.labels,
                "set": pd.array([numbers.get(row) for row in range(len(self.names))], "Int64"),
                "duplicate_of": [self.names[first] if first < row else "" for row, first in twins],
                "warning": ["; ".join(render.warnings) for render in self.catalogue.renders],
            }
        )

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row for each cluster. Those large enough for a set are ranked by `similarity`."""
        members = self.clustering.members
        table = pd.DataFrame(
            {
                "cluster": range(len(members)),
                "size": [len(rows) for rows in members],
                "similarity": [self.likeness.tightness(rows) for rows in members],
                "centre": [self.names[rows[0]] for rows in members],
            }
        )
        ranks = table["similarity"].where(table["size"] >= self.set_size)
        return table.assign(rank=ranks.rank(ascending=False, method="first").astype("Int64"))

    def set_table(self) -> pd.DataFrame:
        """Each set's origin, its mean similarity within, and that to the nearest other set."""
        rows = []
        for number, one in enumerate(self.chosen, 1):
            others = (other.rows for other in self.chosen if other is not one)
            between = [float(self.likeness.similarity(one.rows, o).mean()) for o in others]
            within = self.likeness.tightness(one.rows)
            nearest = max(between, default=None)
            rows.append((number, one.origin, one.cluster, len(one.rows), within, nearest))
        columns = ["set", "origin", "cluster", "size", "within", "between"]
        return pd.DataFrame(rows, columns=columns).astype({"cluster": "Int64"})

    def _named(self, groups: Iterable[list[int]]) -> list[list[str]]:
        return [[self.names[row] for row in rows] for rows in groups]


def nearest_contexts(likeness: Likeness, targets: list[int], size: int) -> list[list[int]]:
    """Each target with its nearest distinct neighbours, from any cluster."""
    nearest = np.argsort(-(likeness.vectors[targets] @ likeness.vectors.T), kind="stable")
    contexts = (
        gather_neighbours(likeness, target, order, size)
        for target, order in zip(targets, nearest, strict=True)
    )
    return [context for context in contexts if len(context) == size]


def close_and_far_contexts(
    likeness: Likeness, clustering: Clustering, sets: Sequence[ObjectSet], size: int
) -> list[tuple[list[int], list[int]]]:
    """Two contexts for each object of the sets.

    The close one has its nearest neighbours in its set. The far one has the centres of the clusters
    least like it, and if there are too few of those, the least similar objects.
    """
    centres = [members[0] for members in clustering.members]
    pairs = []
    for one in sets:
        for target in one.rows:
            similarity = likeness.vectors @ likeness.vectors[target]
            own = clustering.labels[target]
            distant = sorted(
                (c for c in centres if clustering.labels[c] != own), key=similarity.item
            )
            others = chain(distant, np.argsort(similarity, kind="stable").tolist())
            near = sorted(one.rows, key=similarity.item, reverse=True)
            close = gather_neighbours(likeness, target, near, size)
            far = gather_neighbours(
                likeness, target, (r for r in others if r not in one.rows), size
            )
            if len(close) == len(far) == size:
                pairs.append((close, far))
    return pairs
