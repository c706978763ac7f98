"""The medium of drawings: strokes, or pictures of them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from experiments.reporting import thumbnail_url
from plumbing import InputError
from sketches import Labelling, Sketch, embed_sketches, is_blank, path_data, read_sketches
from vision import Encoder, Features, holds_features, standardize

# Every lesion redraws the other strokes, so the work grows with the square of their number.
MAX_STROKES = 2000

_NEEDS_STROKES = "A lesion removes one stroke, so it needs the drawings as SVG, NDJSON or the like."
_PICTURE = Markup('<img class="message" src="{url}" alt="{id}" title="{id}">')
_STROKES = Markup(
    '<svg class="message" viewBox="0 0 {} {}" role="img" fill="none" stroke="#000"'
    ' stroke-linecap="round" stroke-linejoin="round"><title>{id}</title>{paths}</svg>'
)
_PATH = Markup('<path stroke-width="{:g}" d="{}"/>')


@dataclass
class Drawings:
    """A `Medium`, which says what each method does. Its messages are `Sketch`es."""

    encoder: Encoder
    labelling: Labelling
    cluster: str | None = None

    noun = "drawing"
    part = "stroke"
    size_label = "n_strokes"
    similarity = "Pearson correlation"

    def read(self, source: Any, require: Collection[str], *, in_parts: bool) -> Iterator[Sketch]:
        if not in_parts:
            return read_sketches(source, self.labelling, require=require)
        if holds_features(source):
            raise InputError(f"The input is features, which have no strokes. {_NEEDS_STROKES}")
        # Labels are checked second, since a folder of pictures needs more than renaming.
        checked = map(_check_strokes, read_sketches(source, self.labelling))
        return read_sketches(checked, Labelling(names=self.labelling.names), require=require)

    def read_features(self, source: Any, require: Collection[str]) -> Features:
        return embed_sketches(source, self.encoder, self.labelling, require=require)

    def measure(self, message: Sketch) -> dict[str, Any]:
        size = {self.size_label: len(message.strokes)} if message.has_strokes else {}
        return {**message.labels, "id": message.id, **size, "blank": is_blank(message)}

    def is_large(self, message: Sketch) -> bool:
        return not message.has_strokes

    def embed(self, messages: Iterable[Sketch], total: int) -> Features:
        return embed_sketches(messages, self.encoder, cluster=self.cluster, total=total)

    def normalise(self, matrix: np.ndarray) -> np.ndarray:
        return standardize(matrix)

    def show(self, message: Sketch) -> Markup:
        if message.image is not None:
            return _PICTURE.format(url=thumbnail_url(message.image), id=message.id)
        by_pen: dict[float, str] = {}
        for stroke in message.strokes:
            by_pen[stroke.width] = by_pen.get(stroke.width, "") + path_data(stroke)
        paths = Markup().join(_PATH.format(*item) for item in by_pen.items())
        return _STROKES.format(*message.canvas, id=message.id, paths=paths)


def _check_strokes(sketch: Sketch) -> Sketch:
    place = sketch.origin or f"Sketch {sketch.id}"
    if not sketch.has_strokes:
        raise InputError(f"{place} is a picture, which has no strokes. {_NEEDS_STROKES}")
    if len(sketch.strokes) > MAX_STROKES:
        raise InputError(
            f"{place} has {len(sketch.strokes):,} strokes; lesions allow {MAX_STROKES:,}."
        )
    return sketch
