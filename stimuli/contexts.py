"""Ready-made contexts, for designs other than the published one. The target comes first."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from .clusters import Clustering
from .likeness import Likeness
from .sets import ObjectSet, gather_neighbours


def centre_contexts(likeness: Likeness, clustering: Clustering, size: int) -> list[list[int]]:
    """Each cluster's centre with its nearest distinct neighbours, from any cluster."""
    centres = [members[0] for members in clustering.members]
    nearest = np.argsort(-(likeness.vectors[centres] @ likeness.vectors.T), kind="stable")
    contexts = (
        gather_neighbours(likeness, centre, order, size)
        for centre, order in zip(centres, nearest, strict=True)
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
