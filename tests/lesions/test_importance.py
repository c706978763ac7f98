from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.peers import torchvision_embedder
from experiments.analyses.lesion import lesion
from experiments.analyses.match import match
from sketches import Sketch, Stroke, render_sketch
from vision import Encoder


@pytest.fixture(scope="module")
def stock(series):
    """Stock torchvision's features of each drawing, intact and then redrawn without each stroke."""
    embed = torchvision_embedder()
    features = []
    for sketch in series:
        every = range(len(sketch.strokes))
        kept = [[s for n, s in enumerate(sketch.strokes) if n != gone] for gone in (None, *every)]
        features.append(embed([render_sketch(Sketch("", strokes)) for strokes in kept]))
    return features


@pytest.mark.parametrize(
    ("against", "references"), [("next", [1, 2]), ("last", [2, 2]), ("intact", [0, 1, 2])]
)
def test_importances_are_those_of_stock_torchvision(series, stock, encoder, against, references):
    result = lesion(series[::-1], encoder, against=against)
    expected = []
    for sketch, features, reference in zip(series, stock, references, strict=False):
        intact, *lesioned = np.corrcoef(stock[reference][0], features)[0, 1:]
        expected += [(sketch.id, n, intact, r, intact - r) for n, r in enumerate(lesioned)]
    expected = pd.DataFrame(expected, columns=["id", "stroke", "intact", "lesioned", "importance"])
    pd.testing.assert_frame_equal(result.importance, expected, check_dtype=False, atol=1e-4, rtol=0)
    assert list(result.strokes.groupby("id")["reference"].first()) == [
        series[n].id for n in references
    ]


def test_the_default_precision_moves_no_importance_far(series, encoder):
    exact, default = (lesion(series, e).strokes["importance"] for e in (encoder, Encoder("vgg16")))
    assert np.abs(default - exact).max() < 0.005


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_a_stroke_drawn_twice_has_no_importance(series, precision):
    importance = lesion(series, Encoder("vgg16", precision=precision)).strokes["importance"]
    assert np.abs(importance[[3, 4]]).max() < 1e-6
    assert importance[0] > 0.05


def test_against_object_starts_from_the_resemblance_that_match_gives(series, encoder):
    ring = 150 + 90 * np.stack([np.cos(np.arange(40) / 6), np.sin(np.arange(40) / 6)], axis=1)
    objects = {
        "ball": render_sketch(Sketch("", [Stroke(ring, 20)])),
        "chair": render_sketch(Sketch("", [replace(s, width=20) for s in series[2].strokes])),
    }
    strokes = lesion(series[1:], encoder, against="object", objects=objects).strokes
    expected = match(series[1:], objects, encoder).similarity["chair"]
    np.testing.assert_allclose(strokes.groupby("id")["intact"].first(), expected, atol=1e-4)
    assert strokes["importance"][1] > 0.05
    assert set(strokes["reference"]) == {"chair"}


def test_a_second_run_embeds_only_what_changed(series, encoder, monkeypatch, tmp_path):
    monkeypatch.setenv("SKETCHCOMM_CACHE", str(tmp_path))
    first = lesion(series, encoder).strokes["importance"]
    embedded, embed_groups = [], Encoder.embed_groups

    def counting(self, items, *arguments, **options):
        items = list(items)
        embedded.extend(sketch.id for sketch, _ in items)
        return embed_groups(self, items, *arguments, **options)

    monkeypatch.setattr(Encoder, "embed_groups", counting)
    # The same pixels, so only the order of strokes tells the two series apart.
    backwards = [
        Sketch(f"p0_{n}", sketch.strokes[::-1], labels=sketch.labels | {"pair": "p0"})
        for n, sketch in enumerate(series)
    ]
    both = lesion([*series, *backwards], encoder).strokes["importance"]
    assert embedded == ["p0_2", "p0_1", "p0_0"]
    np.testing.assert_allclose(both, [*first[5::-1], first[6], *first], atol=1e-5)


def test_a_cluster_gives_the_same_importances(series, encoder):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        uncached = replace(encoder, cache=False)
        spread = lesion(series, uncached, cluster=cluster.scheduler_address).importance
    pd.testing.assert_frame_equal(spread, lesion(series, encoder).importance, atol=1e-5)


def test_a_long_drawing_is_cut_into_small_tasks_that_give_the_same_values(
    series, encoder, monkeypatch
):
    whole = lesion(series, encoder).importance
    monkeypatch.setattr("experiments.study.drawings._STROKES_A_PIECE", 4)
    cut = lesion(series, replace(encoder, cache=False)).importance
    pd.testing.assert_frame_equal(cut, whole, atol=1e-5)


def test_no_task_of_a_thousand_strokes_is_large(encoder, monkeypatch):
    sizes = []

    def count(recipe, prepare, pieces):
        counts = [1 + len(strokes) for _, strokes in pieces]
        sizes.append(sum(counts))
        return np.cumsum(counts), np.tile([0.0, 1.0], (sum(counts), 1))

    monkeypatch.setattr("vision.tasks._prepare_and_finish", count)
    dense = Sketch("dense", [Stroke(np.array([[9, 9], [99, 99]]))] * 1000)
    assert len(lesion([dense], replace(encoder, cache=False), against="intact").strokes) == 1000
    assert max(sizes) < 150
