"""The one whole drawing of each object that the agents start from."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from plumbing import InputError, name_some, say
from sketches import Labelling, Sketch, read_sketches

MAX_STROKES = 100
_PEN_DOWN = 0.25

Drawings = Mapping[str, Sketch] | str | Path | Iterable[Sketch]


def gather_drawings(
    source: Drawings, objects: Collection[str], labelling: Labelling | None
) -> dict[str, Sketch]:
    """A usable drawing of each object, in the order of `objects`."""
    found = source if isinstance(source, Mapping) else _find_fullest(source, objects, labelling)
    missing = [name for name in objects if name not in found]
    if missing:
        raise InputError(
            f"The design has objects with no drawing: {name_some(missing)}."
            " A drawing belongs to the object named by its id or its `target` label."
        )
    for name in objects:
        n_strokes = len(found[name].strokes)
        if not 1 <= n_strokes <= MAX_STROKES:
            raise InputError(
                f"{found[name].origin or found[name].id}: the drawing of {name} has {n_strokes:,}"
                f" strokes. Agents need 1 to {MAX_STROKES} to choose from; a picture has none."
            )
    return {name: replace(found[name], labels={}) for name in objects}


def measure_ink(drawing: Sketch) -> np.ndarray:
    """Each stroke's length, plus a charge for putting the pen down, so that a dot is not free."""
    lengths = np.array([stroke.length for stroke in drawing.strokes])
    return lengths + _PEN_DOWN * max(drawing.canvas)


def _find_fullest(
    source: str | Path | Iterable[Sketch], objects: Collection[str], labelling: Labelling | None
) -> dict[str, Sketch]:
    fullest: dict[str, Sketch] = {}
    n_candidates = 0
    for sketch in read_sketches(source, labelling):
        name = sketch.id if sketch.id in objects else sketch.labels.get("target", "")
        if name in objects:
            n_candidates += 1
            if name not in fullest or len(sketch.strokes) > len(fullest[name].strokes):
                fullest[name] = sketch
    if n_candidates > len(fullest):
        say("Some objects have several drawings. The one with the most strokes is used.")
    return fullest
