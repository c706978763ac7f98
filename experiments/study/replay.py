"""Sketches to go through more than once."""

from collections.abc import Collection, Iterable, Iterator

from plumbing import progress
from sketches import Labelling, Sketch, Sketches, read_sketches


class Replay:
    """Strokes are held after the first pass; pictures, being large, are read again."""

    def __init__(
        self, source: Sketches, labelling: Labelling | None, require: Collection[str] = ()
    ) -> None:
        self._source = list(source) if isinstance(source, Iterator) else source
        self._labelling, self._require = labelling, require
        self._held: list[Sketch] | None = []

    def first_pass(self) -> Iterator[Sketch]:
        for sketch in progress(self._read(), "Reading", unit="sketches"):
            if sketch.image is not None:
                self._held = None
            elif self._held is not None:
                self._held.append(sketch)
            yield sketch

    def again(self) -> Iterable[Sketch]:
        return self._read() if self._held is None else self._held

    def _read(self) -> Iterator[Sketch]:
        return read_sketches(self._source, self._labelling, require=self._require)
