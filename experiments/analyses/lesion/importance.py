"""Similarity to a reference with and without each stroke."""

from collections.abc import Iterable, Iterator
from itertools import tee

import numpy as np
import pandas as pd

from experiments.study.caching import compute_once, fingerprint
from experiments.study.objects import Objects, list_distractors, read_objects, target_margin
from experiments.study.resemblance import Bridge
from plumbing import InputError, name_some
from sketches import Sketch, render_lesions, render_sketch
from vision import Encoder, standardize

from .drawings import Drawings


def measure_strokes(
    drawings: Drawings, encoder: Encoder, bridge: Bridge | None, cluster: str | None
) -> pd.DataFrame:
    """A row for each stroke of each lesioned drawing, with its importance and its predictors."""
    sketches = drawings.lesioned
    resemblances: dict[str, np.ndarray] = {}
    if bridge is not None:
        shown = _compared_with_objects(drawings)
        resemblances = bridge.compare_sketches(
            shown, lesioned=True, total=len(shown), cluster=cluster
        )
    column = {name: place for place, name in enumerate(bridge.names if bridge else ())}

    if drawings.against == "object":
        similarities = [resemblances[s.id][:, column[s.labels["target"]]] for s in sketches]
    else:
        similarities = _compare_with_drawings(drawings, encoder, cluster)
    table = _tabulate(sketches, similarities, drawings.name_references())

    margins = {
        sketch.id: target_margin(
            resemblances[sketch.id], column[sketch.labels["target"]], [column[n] for n in others]
        )
        for sketch in sketches
        if sketch.id in resemblances and (others := list_distractors(sketch.labels))
    }
    if margins:
        falls = np.concatenate([margin[0] - margin[1:] for margin in margins.values()])
        table.loc[table["id"].isin(margins), "diagnosticity"] = falls
    return table


def build_bridge(drawings: Drawings, objects: Objects, encoder: Encoder) -> Bridge:
    """A bridge to the drawings' targets and distractors, each of which must have a picture."""
    pictures, needed = read_objects(objects), set()
    for sketch in _compared_with_objects(drawings):
        if "target" not in sketch.labels:
            raise InputError(f"{sketch.origin or sketch.id} has a context, but no target.")
        names = [sketch.labels["target"], *list_distractors(sketch.labels)]
        if absent := [name for name in names if name not in pictures]:
            raise InputError(
                f"--objects has no picture of {name_some(absent)}, which {sketch.id} needs."
                f" Its pictures are named {name_some(pictures)}."
            )
        needed.update(names)
    return Bridge(pictures, encoder, needed)


def _compared_with_objects(drawings: Drawings) -> list[Sketch]:
    every = drawings.against == "object"
    return [sketch for sketch in drawings.lesioned if every or list_distractors(sketch.labels)]


def _compare_with_drawings(
    drawings: Drawings, encoder: Encoder, cluster: str | None
) -> list[np.ndarray]:
    """For each lesioned drawing, its similarity intact and then without each stroke.

    A series is taken from its end, so each drawing's reference has just been embedded, and one
    vector is all that need be kept.
    """
    if drawings.within_series:
        chains = [series[::-1] for series in drawings.series if len(series) > 1]
    else:
        chains = [[sketch] for sketch in drawings.lesioned]

    def compute(missing: Iterator[list[Sketch]]) -> Iterator[np.ndarray]:
        ahead, behind = tee(missing)
        jobs = (
            (sketch, place > 0 or not drawings.within_series)
            for chain in ahead
            for place, sketch in enumerate(chain)
        )
        groups = encoder.embed_groups(jobs, _draw, cluster=cluster)
        for chain in behind:
            yield _follow_chain(chain, groups, drawings.against)

    salt = [drawings.against, encoder.provenance]
    flat = compute_once(
        chains,
        lambda chain: fingerprint(salt, chain),
        compute,
        cached=encoder.cache,
        label="Lesioning",
        unit="series" if drawings.within_series else "drawings",
        total=len(chains),
    )
    ends = np.cumsum([1 + len(sketch.strokes) for sketch in drawings.lesioned])
    return np.split(np.concatenate(flat), ends[:-1])


def _draw(job: tuple[Sketch, bool]) -> Iterable[np.ndarray]:
    sketch, lesioned = job
    return render_lesions(sketch) if lesioned else [render_sketch(sketch)]


def _follow_chain(chain: list[Sketch], groups: Iterator[np.ndarray], against: str) -> np.ndarray:
    """The similarities of a reversed series, put back in order and end to end."""
    reference, similarities = None, []
    for sketch in chain:
        vectors = standardize(next(groups).astype(float))
        if np.isnan(vectors[:, 0]).any():
            raise InputError(
                f"The features of {sketch.id}, or of a lesion of it, are all equal, so they have"
                " no correlation with anything. Choose another layer."
            )
        if against == "intact":
            reference = vectors[0]
        if reference is not None:
            similarities.append((vectors * reference).sum(axis=1))
        if reference is None or against == "next":
            reference = vectors[0]
    return np.concatenate(similarities[::-1])


def _tabulate(
    sketches: list[Sketch], similarities: list[np.ndarray], references: list[str]
) -> pd.DataFrame:
    counts = np.array([len(sketch.strokes) for sketch in sketches])
    labels = pd.DataFrame([sketch.labels for sketch in sketches], range(len(sketches)))
    per_drawing = labels.filter(["pair", "target", "repetition"]).convert_dtypes()
    per_drawing = per_drawing.assign(reference=references, n_strokes=counts)
    table = pd.DataFrame(
        {
            "id": np.repeat(np.array([sketch.id for sketch in sketches], object), counts),
            "stroke": np.concatenate([np.arange(count) for count in counts]),
            "intact": np.repeat([values[0] for values in similarities], counts),
            "lesioned": np.concatenate([values[1:] for values in similarities]),
        }
    )
    table["importance"] = table["intact"] - table["lesioned"]
    table = table.join(per_drawing.loc[per_drawing.index.repeat(counts)].reset_index(drop=True))
    table["recency"] = table["stroke"] / (table["n_strokes"] - 1)
    table["ink_length"] = [stroke.length for sketch in sketches for stroke in sketch.strokes]
    return table
