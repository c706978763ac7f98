"""The medium of drawings: strokes, or pictures of them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, islice, tee
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from experiments.reporting import thumbnail_url
from plumbing import InputError, progress
from sketches import (
    Labelling,
    Sketch,
    Stroke,
    embed_sketches,
    is_blank,
    path_data,
    read_sketches,
    render_lesions,
    render_sketch,
)
from vision import Encoder, Features, holds_features, standardize

from .heat_maps import HeatMap

# Every lesion redraws the other strokes, so the work grows with the square of their number.
MAX_STROKES = 2000
# A running task cannot be stopped, so Ctrl-C is only as quick as tasks are small.
_STROKES_A_PIECE = 32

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
    labelling: Labelling = field(default_factory=Labelling)
    cluster: str | None = None

    noun = "drawing"
    part = "stroke"
    size_label = "n_strokes"
    length_label = "ink_length"
    similarity = "Pearson correlation"

    def meet(self, labels: pd.DataFrame) -> "Drawings":
        return self

    @property
    def provenance(self) -> dict[str, Any]:
        return self.encoder.provenance

    @property
    def cached(self) -> bool:
        return self.encoder.cache

    def read(self, source: Any, require: Collection[str], *, in_parts: bool) -> Iterator[Sketch]:
        if not in_parts:
            return read_sketches(source, self.labelling, require=require)
        if holds_features(source):
            raise InputError(f"The input is features, which have no strokes. {_NEEDS_STROKES}")
        # Labels are checked second, since a folder of pictures needs more than renaming.
        found = progress(read_sketches(source, self.labelling), "Reading", unit="drawings")
        checked = list(map(_check_strokes, found))
        try:
            named = Labelling(names=self.labelling.names)
            return iter(list(read_sketches(checked, named, require=require)))
        except InputError as error:
            raise InputError(f'{error} With `against="intact"`, no labels are needed.') from error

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
        if message.image is not None or message.svg:
            return _PICTURE.format(url=thumbnail_url(render_sketch(message)), id=message.id)
        by_pen: dict[float, str] = {}
        for stroke in message.strokes:
            by_pen[stroke.width] = by_pen.get(stroke.width, "") + path_data(stroke)
        paths = Markup().join(_PATH.format(*item) for item in by_pen.items())
        return _STROKES.format(*message.canvas, id=message.id, paths=paths)

    def measure_parts(self, messages: Sequence[Sketch]) -> pd.DataFrame:
        lengths = [stroke.length for message in messages for stroke in message.strokes]
        return pd.DataFrame({self.length_label: lengths})

    def embed_lesions(
        self,
        jobs: Iterable[tuple[Sketch, bool]],
        prepare: Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]] = iter,
        reduce: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> Iterator[np.ndarray]:
        """`prepare` alters a sketch's images, the intact one first; `reduce` shrinks its rows."""
        ahead, behind = tee(_cut(sketch, lesioned) for sketch, lesioned in jobs)
        groups = self.encoder.embed_groups(
            chain.from_iterable(ahead),
            partial(_draw, prepare),
            cluster=self.cluster,
            count_images=lambda piece: 1 + len(piece[1]),
        )
        for pieces in behind:
            first, *rest = map(reduce, islice(groups, len(pieces)))
            yield np.concatenate([first, *(rows[1:] for rows in rest)])

    def contents(self, message: Sketch) -> list[np.ndarray]:
        widths = np.array([stroke.width for stroke in message.strokes], float)
        paint = [np.frombuffer(message.svg.encode(), np.uint8)] if message.svg else []
        ground = np.array(message.canvas) if message.image is None else message.image
        return [_sample_of_ink(), ground, widths, *(s.points for s in message.strokes), *paint]

    def colour(
        self, message: Sketch, importance: np.ndarray | None, limit: float, simulated: bool
    ) -> HeatMap:
        return HeatMap(message, importance, limit, simulated)


@cache
def _sample_of_ink() -> np.ndarray:
    """Changes if the rasteriser does. Drawing each sketch for its key would hold up a GPU."""
    strokes = (
        Stroke(np.array([[2.3, 3.1], [20.6, 9.4], [7.2, 21.8]])),
        Stroke(np.array([[22, 22]]), 2.25),
    )
    return render_sketch(Sketch("sample", strokes, (25, 25)))


def _cut(sketch: Sketch, lesioned: bool) -> list[tuple[Sketch, range]]:
    """Pieces of work: the sketch, with some of the strokes to remove."""
    strokes = range(len(sketch.strokes) * lesioned)
    starts = strokes[::_STROKES_A_PIECE] or [0]
    return [(sketch, strokes[start : start + _STROKES_A_PIECE]) for start in starts]


def _draw(prepare: Callable[..., Any], piece: tuple[Sketch, range]) -> Iterable[np.ndarray]:
    return prepare(render_lesions(*piece))


def _check_strokes(sketch: Sketch) -> Sketch:
    place = sketch.origin or f"Sketch {sketch.id}"
    if not sketch.has_strokes:
        raise InputError(f"{place} is a picture, which has no strokes. {_NEEDS_STROKES}")
    if len(sketch.strokes) > MAX_STROKES:
        raise InputError(
            f"{place} has {len(sketch.strokes):,} strokes; lesions allow {MAX_STROKES:,}."
        )
    return sketch
