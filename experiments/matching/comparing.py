"""From any input to the resemblance of each drawing to each object."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plumbing import InputError, name_some, progress, say
from sketches import Labelling, Sketch, Sketches, embed_sketches, read_sketches, render_sketch
from vision import Encoder, Features, is_features_file

from ..exclusions import Exclude, read_exclusions
from .bridge import Bridge
from .pictures import Objects, is_empty, shrink

_EXAMPLES_PER_TARGET = 6
_MOST_EXAMPLES = 400


@dataclass(frozen=True)
class Comparison:
    """`values` (n, n_objects) has a row for each row of `labels`; `left_out` has `id`, `reason`.

    `examples` holds small pictures of a few drawings of each target, by id.
    """

    bridge: Bridge
    labels: pd.DataFrame
    values: np.ndarray
    left_out: pd.DataFrame
    examples: dict[str, np.ndarray]
    from_features: bool


def resemblance(
    source: Sketches | Features,
    objects: Objects,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
) -> pd.DataFrame:
    """A row for each drawing, by id, and a column for each object. Blank drawings get NaN."""
    found = compare(source, objects, encoder, labelling)
    table = pd.DataFrame(found.values, pd.Index(found.labels["id"]), found.bridge.names)
    return table.reindex([*table.index, *found.left_out["id"]])


def compare(
    source: Sketches | Features,
    objects: Objects,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    *,
    bridge: str | None = None,
    exclude: Exclude = None,
    cluster: str | None = None,
) -> Comparison:
    """Compare every drawing that is neither blank nor excluded with every object."""
    encoder, excluded = encoder or Encoder(), read_exclusions(exclude)
    if isinstance(source, Features) or (
        isinstance(source, str | Path) and is_features_file(source)
    ):
        if bridge == "cropped":
            raise InputError("Features cannot be cropped. Give the drawings, or drop --bridge.")
        features = embed_sketches(source, encoder, labelling)
        link = Bridge(objects, encoder.matching(features.provenance), bridge or "centred")
        return _compare_features(features, link, excluded)
    link = Bridge(objects, encoder, bridge or "cropped")
    return _compare_sketches(source, labelling, link, excluded, cluster)


def mark_excluded(labels: pd.DataFrame, excluded: frozenset[str]) -> "pd.Series[str]":
    """For each drawing, "excluded pair" if its pair or participant is listed, and otherwise ""."""
    makers = labels.filter(["pair", "participant"]).astype(str)
    if unknown := sorted(excluded - set(makers.to_numpy().ravel())):
        say(f"Listed for exclusion, but not a pair in these drawings: {name_some(unknown)}.")
    return makers.isin(excluded).any(axis=1).map({True: "excluded pair", False: ""})


def _compare_features(features: Features, bridge: Bridge, excluded: frozenset[str]) -> Comparison:
    say(
        "Features cannot be cropped to their ink, so they are compared as they were made."
        " The drawings themselves give far better matches."
    )
    labels, left_out = _choose(features.labels, excluded)
    values = bridge.compare_features(features.matrix[labels.index])
    return Comparison(bridge, labels.reset_index(drop=True), values, left_out, {}, True)


def _compare_sketches(
    source: Sketches,
    labelling: Labelling | None,
    bridge: Bridge,
    excluded: frozenset[str],
    cluster: str | None,
) -> Comparison:
    # Pictures are too large to hold, so they are read twice: first for their labels and faults.
    source = list(source) if isinstance(source, Iterator) else source
    rows: list[dict[str, Any]] = [
        {**sketch.labels, "id": sketch.id, "blank": is_empty(render_sketch(sketch))}
        for sketch in progress(read_sketches(source, labelling), "Reading", unit="sketches")
    ]
    labels, left_out = _choose(pd.DataFrame(rows), excluded)
    shown, examples = _choose_examples(labels), {}

    def chosen() -> Iterator[Sketch]:
        for place, sketch in enumerate(read_sketches(source, labelling)):
            if place in shown:
                examples[sketch.id] = shrink(render_sketch(sketch))
            if place in labels.index:
                yield sketch

    values = np.concatenate(bridge.compare_sketches(chosen(), total=len(labels), cluster=cluster))
    return Comparison(bridge, labels.reset_index(drop=True), values, left_out, examples, False)


def _choose(labels: pd.DataFrame, excluded: frozenset[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    reason = mark_excluded(labels, excluded)
    if "blank" in labels:
        reason = reason.mask((reason == "") & labels["blank"].eq(True), "blank drawing")
    if (reason != "").all():
        raise InputError("There is nothing to match: every drawing is blank or excluded.")
    left_out = pd.DataFrame({"id": labels["id"], "reason": reason})[reason != ""]
    return labels[reason == ""], left_out.reset_index(drop=True)


def _choose_examples(labels: pd.DataFrame) -> set[int]:
    """Drawings spread evenly through each target's, whatever their scores turn out to be."""
    if "target" not in labels:
        return set(labels.index[:_MOST_EXAMPLES])
    places = [
        rows[np.linspace(0, len(rows) - 1, _EXAMPLES_PER_TARGET).astype(int)]
        for rows in labels.groupby(labels["target"].fillna("")).groups.values()
    ]
    return set(np.concatenate(places)[:_MOST_EXAMPLES])
