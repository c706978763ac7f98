"""Sketches for workers, who parse those that can be read without the others."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from plumbing import InputError

from .canvas import place_alone
from .labelling import Labelling
from .reading import Census, Sketches, find_sketches, list_inputs, tell, with_all_labels
from .sketch import Sketch
from .sources import Reading, Unread

_READ_AHEAD_BYTES = 40_000_000


class Receipt(NamedTuple):
    """What a worker found in the sketches that it read: their ids and origins, and its notes."""

    ids: list[tuple[str, str]]
    findings: tuple[Any, ...]


class Batches:
    """`read_sketches`, shared with workers.

    Iterate over this, hand lists of its items to `worker(function)` anywhere, `accept` each receipt
    in turn, and then `finish`. The sketches, errors and notes are those of `read_sketches`,
    though of two faults either may be found first.
    """

    def __init__(
        self,
        source: Sketches,
        labelling: Labelling | None,
        require: Collection[str] = (),
        *,
        read_ahead: bool = True,
    ) -> None:
        self._reading, self._require = Reading(labelling or Labelling()), require
        self._census = Census(self._reading)
        self._items = self._read(source)
        self._ahead: deque[Sketch | Unread] = deque()
        self.total: int | None = None
        """The number of sketches, if they are few enough to have been read."""
        files = filter(Path.is_file, list_inputs(source, None))
        if read_ahead and sum(file.stat().st_size for file in files) < _READ_AHEAD_BYTES:
            self._read_ahead()
        self._reading.defers = True

    def __iter__(self) -> Iterator[Sketch | Unread]:
        while self._ahead:
            yield self._ahead.popleft()
        yield from self._items

    def worker[Result](
        self, function: Callable[[Iterator[Sketch]], Result]
    ) -> Callable[[list[Sketch | Unread]], tuple[Receipt, Result]]:
        """`function` gets the sketches one at a time. The receipt is whole once it has had all."""
        _ = self._reading.labelling.trial_labels  # read here, where its file is
        return partial(_work, function, self._reading.labelling, self._require)

    def accept(self, receipt: Receipt) -> None:
        self._census.add(receipt.ids)
        self._reading.merge(*receipt.findings)

    def finish(self) -> None:
        self._census.check()
        self._census.close()
        tell(self._reading)

    def _read_ahead(self) -> None:
        """In a study of usual size, this finds every fault before the long work."""
        held = 0
        for item in self._items:
            self._ahead.append(item)
            if (held := held + item.n_bytes) > _READ_AHEAD_BYTES:
                return
        self.total = len(self._ahead)
        self._census.check()

    def _read(self, source: Sketches) -> Iterator[Sketch | Unread]:
        for item in find_sketches(source, self._reading):
            if isinstance(item, Sketch):
                self._census.add([(item.id, item.origin)])
                yield with_all_labels(item, self._reading, self._require)
            else:
                yield item


def _work[Result](
    function: Callable[[Iterator[Sketch]], Result],
    labelling: Labelling,
    require: Collection[str],
    items: list[Any],
) -> tuple[Receipt, Result]:
    reading = Reading(labelling)
    receipt = Receipt([], reading.findings)

    def sketches() -> Iterator[Sketch]:
        for read, run in groupby(items, lambda item: getattr(item, "read", None)):
            if read is None:
                yield from run
                continue
            for found in read(list(run), reading):
                sketch = place_alone(found, reading)
                if not isinstance(sketch, Sketch):
                    raise InputError(
                        f"{found.about['origin']} has no canvas, unlike the file's first record."
                        " Give it one, or pass `canvas=`."
                    )
                receipt.ids.append((sketch.id, sketch.origin))
                yield with_all_labels(sketch, reading, require)

    return receipt, function(sketches())
