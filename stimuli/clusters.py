"""Principal components, then k-means."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
lazy from sklearn.cluster import KMeans
lazy from sklearn.decomposition import PCA
lazy from sklearn.exceptions import ConvergenceWarning

from plumbing import InputError

N_COMPONENTS = 50
_PUBLISHED_OBJECTS, _PUBLISHED_CLUSTERS = 3096, 70
_OBJECTS_PER_CLUSTER = 12  # at the least, so that a cluster can hold a set of eight
_STARTS = 10


@dataclass(frozen=True)
class Clustering:
    labels: np.ndarray  # (n,) int, from 0 for the largest cluster
    members: list[list[int]]  # each cluster's rows, from its centre outward
    scores: np.ndarray  # (n, n_components)
    explained: np.ndarray  # each component's share of the variance


def default_cluster_count(n_objects: int) -> int:
    """70 for 3,096 objects, growing as the square root."""
    scaled = round(_PUBLISHED_CLUSTERS * math.sqrt(n_objects / _PUBLISHED_OBJECTS))
    return max(1, min(scaled, round(n_objects / _OBJECTS_PER_CLUSTER)))


def cluster_objects(
    vectors: np.ndarray, n_clusters: int | None = None, *, rng: int | np.random.Generator = 0
) -> Clustering:
    """Cluster the rows of `vectors`. Identical rows can leave fewer clusters than were asked."""
    n = len(vectors)
    n_clusters = default_cluster_count(n) if n_clusters is None else n_clusters
    if not 1 <= n_clusters <= n:
        raise InputError(f"Cannot make {n_clusters:,} clusters of {n:,} objects.")
    if (vectors == vectors[0]).all():
        return Clustering(np.zeros(n, int), [list(range(n))], np.zeros((n, 1)), np.zeros(1))
    seed = int(np.random.default_rng(rng).integers(2**31))
    pca = PCA(min(N_COMPONENTS, n - 1, vectors.shape[1]), random_state=seed)
    scores = pca.fit_transform(vectors).astype(np.float64)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kmeans = KMeans(n_clusters, n_init=_STARTS, random_state=seed).fit(scores)
    distances = np.linalg.norm(scores - kmeans.cluster_centers_[kmeans.labels_], axis=1)
    outward = np.argsort(distances, kind="stable")
    members = [outward[kmeans.labels_[outward] == k].tolist() for k in np.unique(kmeans.labels_)]
    members.sort(key=lambda rows: (-len(rows), min(rows)))
    labels = np.empty(n, int)
    for number, rows in enumerate(members):
        labels[rows] = number
    return Clustering(labels, members, scores, pca.explained_variance_ratio_)
