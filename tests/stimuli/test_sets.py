"""Clusters, sets and contexts, on planted vectors."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumbing import InputError
from stimuli import Likeness, choose_sets, cluster_objects
from stimuli.clusters import default_cluster_count
from stimuli.proposal import close_and_far_contexts, nearest_contexts


def plant(groups, *, copies=(), seed=0):
    """`groups` of (size, spread, direction). Each of `copies` is repeated at the end."""
    rng = np.random.default_rng(seed)
    axes = rng.normal(size=(10, 300))
    features = np.vstack(
        [
            np.dot(way, axes[: len(way)]) + spread * rng.normal(size=(n, 300))
            for n, spread, way in groups
        ]
    )
    reliefs = [rng.bytes(256) for _ in features]
    rows = [*range(len(features)), *copies]
    likeness = Likeness(features[rows], [reliefs[row] for row in rows])
    return likeness, cluster_objects(likeness.vectors, len(groups), rng=seed)


A, NEAR_A, B, C = [1], [0.85, 0.53], [0, 0, 1], [0, 0, 0, 1]


def test_the_default_count_follows_the_study():
    assert [default_cluster_count(n) for n in (1, 48, 500, 3096)] == [1, 4, 28, 70]


def test_clusters_are_seeded_and_numbered_by_size():
    likeness, clustering = plant([(5, 0.4, A), (12, 0.4, B), (9, 0.4, C)])
    assert list(clustering.labels) == [2] * 5 + [0] * 12 + [1] * 9
    first, second = (cluster_objects(likeness.vectors, 9, rng=3).labels for _ in range(2))
    assert list(first) == list(second)


def test_sets_are_tight_and_apart():
    groups = [(10, 0.4, A), (10, 0.5, NEAR_A), (10, 0.55, B), (10, 1.2, C)]
    first, second = choose_sets(*plant(groups), 2, 8)
    assert {row // 10 for row in first.rows} == {0}
    assert {row // 10 for row in second.rows} == {2}


def test_objects_too_alike_to_tell_apart_are_passed_over():
    likeness, clustering = plant([(10, 0.18, A), (10, 0.38, B)])  # r of about 0.97 and 0.87
    assert min(choose_sets(likeness, clustering, 1, 8)[0].rows) >= 10
    likeness.ideal = 1
    assert max(choose_sets(likeness, clustering, 1, 8)[0].rows) < 10


def test_a_set_is_as_tight_as_enumeration_finds():
    likeness, clustering = plant([(12, 0.8, A)])
    [found] = choose_sets(likeness, clustering, 1, 5)
    correlations = np.corrcoef(likeness.vectors)
    best = max(
        (correlations[np.ix_(rows, rows)].sum() - 5) / 20 for rows in combinations(range(12), 5)
    )
    assert likeness.tightness(found.rows) == pytest.approx(best, abs=1e-3)


@given(st.lists(st.integers(0, 19), max_size=12), st.integers(2, 9), st.integers(1, 5))
def test_no_object_or_twin_is_used_twice(copies, size, n_sets):
    likeness, clustering = plant([(12, 0.5, A), (5, 0.5, B), (3, 0.5, C)], copies=copies)
    originals = np.array([*range(20), *copies])
    sets = choose_sets(likeness, clustering, n_sets, size)
    assert [len(one.rows) for one in sets] == [size] * min(n_sets, 20 // size)
    assert len({originals[row] for one in sets for row in one.rows}) == size * len(sets)
    assert list(likeness.first_twins()) == list(originals)
    pairs = close_and_far_contexts(likeness, clustering, sets, 2)
    for context in nearest_contexts(likeness, [rows[0] for rows in clustering.members], 4) + [
        c for pair in pairs for c in pair
    ]:
        assert len(set(originals[context])) == len(context)


def test_small_clusters_give_way_to_neighbours():
    sets = choose_sets(*plant([(5, 0.3, A), (5, 0.3, NEAR_A), (6, 0.3, B), (4, 0.3, C)]), 2, 8)
    assert [one.origin for one in sets] == ["neighbours"] * 2


def test_picks_come_first_and_are_not_reused():
    found = plant([(11, 0.3, A), (10, 0.3, B), (9, 0.9, C)])
    own, by_cluster, automatic = choose_sets(*found, 3, 8, [[0, 1], 2])
    assert own.rows == [0, 1] and min(by_cluster.rows) >= 21
    assert not {0, 1} & set(automatic.rows)
    with pytest.raises(InputError, match="Cluster 2 has fewer than 10"):
        choose_sets(*found, 2, 10, [2])


def test_close_contexts_keep_to_a_cluster_and_far_ones_do_not():
    likeness, clustering = plant([(8, 0.4, way) for way in (A, B, C, [0, 1])])
    pairs = close_and_far_contexts(likeness, clustering, choose_sets(likeness, clustering, 2, 8), 4)
    assert len(pairs) == 16
    for close, far in pairs:
        assert close[0] == far[0]
        assert len({row // 8 for row in close}) == 1 and len({row // 8 for row in far}) == 4
