"""From any input to the resemblance of each drawing to each object."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from experiments.reporting import thumbnail_url
from experiments.study.exclusions import Exclude, mark_excluded, read_exclusions
from experiments.study.replay import Replay
from plumbing import InputError, check_choice
from sketches import Labelling, Sketch, Sketches, embed_sketches, render_sketch
from vision import Encoder, Features, holds_features

from .bridge import Bridge
from .pictures import Objects, is_empty, read_objects
from .whole_canvas import compare_whole

BRIDGES = ("cropped", "centred", "plain")

_EXAMPLES_PER_TARGET = 6
_MOST_EXAMPLES = 400


@dataclass(frozen=True)
class Comparison:
    """`values` (n, n_objects) has a row for each row of `labels`; `left_out` has `id`, `reason`.

    `examples` holds data URLs of a few drawings of each target, by id.
    """

    pictures: Mapping[str, np.ndarray]
    labels: pd.DataFrame
    values: np.ndarray
    left_out: pd.DataFrame
    examples: dict[str, str]
    settings: dict[str, Any]
    method: str

    def table(self) -> pd.DataFrame:
        """`values`, by drawing's id and object's name."""
        return pd.DataFrame(self.values, pd.Index(self.labels["id"]), list(self.pictures))


def resemblance(
    source: Sketches | Features,
    objects: Objects,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
) -> pd.DataFrame:
    """A row for each drawing, by id, and a column for each object. Blank drawings get NaN."""
    found = compare(source, objects, encoder, labelling)
    table = found.table()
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
    check_choice("--bridge", bridge or BRIDGES[0], BRIDGES)
    encoder, excluded = encoder or Encoder(), read_exclusions(exclude)
    pictures = read_objects(objects)
    examples: dict[str, str] = {}
    if holds_features(source):
        if bridge == "cropped":
            raise InputError("Features cannot be cropped. Give the drawings, or drop --bridge.")
        bridge = bridge or "centred"
        features = embed_sketches(source, encoder, labelling)
        name = "the input" if isinstance(source, Features) else source
        encoder = encoder.matching(features.provenance, name)
        labels, left_out = _choose(features.labels, excluded)
        chosen: Any = features.take(labels.index)
    else:
        bridge = bridge or "cropped"
        sketches = Replay(cast(Sketches, source), labelling)
        labels, left_out = _choose(_read_labels(sketches.first_pass()), excluded)
        chosen = _pick(sketches.again(), labels, examples)

    if bridge == "cropped":
        link = Bridge(pictures, encoder)
        values = np.concatenate(link.compare_sketches(chosen, total=len(labels), cluster=cluster))
        encoder, method = link.encoder, link.describe()
    else:
        features = embed_sketches(chosen, encoder, cluster=cluster, total=len(labels))
        values, method = compare_whole(features, pictures, encoder, centred=bridge == "centred")
    settings = {"bridge": bridge, **encoder.provenance}
    labels = labels.reset_index(drop=True)
    return Comparison(pictures, labels, values, left_out, examples, settings, method)


def _read_labels(sketches: Iterable[Sketch]) -> pd.DataFrame:
    return pd.DataFrame(
        {**sketch.labels, "id": sketch.id, "blank": is_empty(render_sketch(sketch))}
        for sketch in sketches
    )


def _pick(
    sketches: Iterable[Sketch], labels: pd.DataFrame, examples: dict[str, str]
) -> Iterator[Sketch]:
    """Pass on the sketches that `labels` has kept, and put a few of them in `examples`."""
    shown = _choose_examples(labels)
    for place, sketch in enumerate(sketches):
        if place in shown:
            examples[sketch.id] = thumbnail_url(render_sketch(sketch))
        if place in labels.index:
            yield sketch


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
