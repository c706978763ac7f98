"""Sketches to features."""

import os
from collections.abc import Callable, Collection, Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plumbing import InputError, progress
from vision import Encoder, Features, is_features_file, join_features, load_features, save_features

from .batches import Batches
from .labelling import USUAL_COLUMNS, Labelling, typed
from .rasterising import is_blank, render_sketch
from .reading import Sketches, check_joined, complete_labels, list_inputs, tell
from .sketch import CANVAS, Sketch
from .sources import Reading, located

_TINY_CANVAS = 64


def embed_sketches(
    source: Sketches | Features,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    *,
    require: Collection[str] = (),
    cluster: str | None = None,
    total: int | None = None,
) -> Features:
    """The features of sketches or pictures, with their labels, `n_strokes` and `blank`.

    source : files, folders or sketches. Features, or files of them, are labelled and checked in the
        same way, and refused if `encoder` names other settings than they were made with
    encoder : the network and its settings; VGG-19's fc6 by default
    labelling : where labels come from, if not from the usual names and columns
    require : labels that every sketch must have
    cluster : a Dask scheduler's address, or "local"
    total : the number of sketches if it is known, for the progress bar
    """
    if isinstance(source, Features):
        return _relabel(source, "The features", encoder, labelling, require)
    return join_features(_parts(source, encoder, labelling, require, cluster, total))


def write_features(
    source: Sketches,
    out: str | Path,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    *,
    cluster: str | None = None,
    overwrite: bool = False,
) -> int:
    """`embed_sketches` straight to a file, without holding the vectors. Returns the count.

    source : files, folders or sketches
    out : the .npz file to write
    encoder : the network and its settings; VGG-19's fc6 by default
    labelling : where labels come from, if not from the usual names and columns
    cluster : a Dask scheduler's address, or "local"
    overwrite : replace a file that this function did not write
    """
    parts = _parts(source, encoder, labelling, (), cluster)
    return save_features(parts, out, inputs=list_inputs(source, labelling), overwrite=overwrite)


def _parts(
    source: Sketches,
    encoder: Encoder | None,
    labelling: Labelling | None,
    require: Collection[str],
    cluster: str | None,
    total: int | None = None,
) -> Iterator[Features]:
    items = [source] if isinstance(source, str | os.PathLike) else source
    if isinstance(items, list | tuple):
        paths = [Path(item) for item in items if not isinstance(item, Sketch)]
        if paths and len(paths) == len(items) and all(map(is_features_file, paths)):
            parts = (_relabel(load_features(p), p, encoder, labelling, require) for p in paths)
            yield from _with_distinct_ids(parts)
            return
    sketches = Batches(items, labelling, require)
    encoder = encoder or Encoder()
    provenance = encoder.provenance
    draw = partial(_draw_batch, sketches.worker(iter))
    batches = encoder.embed_batches(
        sketches, draw, cluster=cluster, held_bytes=attrgetter("n_bytes")
    )
    with progress(None, "Embedding", total=sketches.total or total, unit="sketches") as bar:
        for batch, (receipt, rows), matrix in batches:
            sketches.accept(receipt)
            bar.update(len(batch))
            yield Features(matrix, pd.DataFrame(rows), provenance)
    sketches.finish()


def _draw_batch(work: Callable[[list[Any]], Any], items: list[Any]) -> tuple[Any, Any]:
    """A batch's images, one at a time, and the notes that fill as they are drawn."""
    receipt, sketches = work(items)
    rows: list[dict[str, Any]] = []

    def images() -> Iterator[np.ndarray]:
        for sketch in sketches:
            rows.append(_row(sketch))
            yield _draw(sketch)

    return (receipt, rows), images()


def _draw(sketch: Sketch) -> np.ndarray:
    side = max(sketch.canvas)
    if sketch.has_strokes and side < _TINY_CANVAS:
        # An icon's few pixels would reach the network as a blur.
        sketch = sketch.scaled(CANVAS[0] // side)
    return render_sketch(sketch)


def _row(sketch: Sketch) -> dict[str, Any]:
    labels = {k: v for k, v in sketch.labels.items() if not isinstance(v, list | dict)}
    counts = {"n_strokes": len(sketch.strokes)} if sketch.has_strokes else {}
    return {"id": sketch.id} | labels | counts | {"id": sketch.id, "blank": is_blank(sketch)}


def _with_distinct_ids(parts: Iterator[Features]) -> Iterator[Features]:
    seen: set[str] = set()
    for part in parts:
        repeated = seen.intersection(part.labels["id"])
        if repeated:
            raise InputError(f"Duplicate id: {min(repeated)!r} is in two features files.")
        seen.update(part.labels["id"])
        yield part


def _with_typed_counts(labels: pd.DataFrame, name: object) -> pd.DataFrame:
    """Other programs save every label as text, and the text "False" would count as true."""
    for label in {"n_strokes", "blank"} & set(labels.select_dtypes(["object", "string"])):
        text = labels[label].astype("string").str.lower().replace({"false": "0", "true": "1"})
        try:
            labels = labels.assign(**{label: text.astype(float)})
        except ValueError as error:
            raise InputError(f"{name}: the label {label} cannot be read: {error}.") from error
    return labels


def _relabel(
    features: Features,
    name: object,
    encoder: Encoder | None,
    labelling: Labelling | None,
    require: Collection[str],
) -> Features:
    if encoder is not None:
        encoder.check_matches(features.provenance, name)
    labelling = labelling or Labelling()
    labels = _with_typed_counts(features.labels, name)
    labelling.check_columns(labels.columns)
    absent = {label: keys for label, keys in USUAL_COLUMNS.items() if label not in labels}
    renamed = labelling.choose_columns(labels.columns, absent)
    is_complete = all(label in labels and labels[label].notna().all() for label in require)
    if is_complete and not renamed and not labelling.names and labelling.trials is None:
        return Features(features.matrix, labels, features.provenance)

    reading, rows = Reading(labelling), []
    for cells in labels.astype(object).where(labels.notna(), None).to_dict("records"):
        row = {str(label): value for label, value in cells.items() if value not in (None, "")}
        named = labelling.from_name(row["id"])
        if labelling.names and named is None:
            raise InputError(f"{name}: {row['id']} does not fit the pattern {labelling.names}.")
        row = row | (named or {}) if labelling.names else (named or {}) | row
        place = f"{name}: {row['id']}"
        with located(place):
            row |= typed({label: cells[column] for label, column in renamed.items()})
        rows.append({"id": row["id"]} | complete_labels(row["id"], row, place, reading, require))
    check_joined(reading, len(rows))
    tell(reading)
    return Features(features.matrix, pd.DataFrame(rows), features.provenance)
