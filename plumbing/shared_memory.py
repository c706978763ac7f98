"""Large results from worker processes, through files in memory rather than through a pipe."""

import mmap
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, count
from pathlib import Path
from typing import Any

_HOME = "/dev/shm"
_SMALLEST_BYTES = 1 << 15
_ALIGNMENT = 64


@dataclass(frozen=True)
class Parcel:
    """A result that lies in its slot, as `lengths` of arrays' bytes and a pickle, or else here."""

    slot: Path | None
    lengths: list[int] | None = None
    result: Any = None


class Slots:
    """Files that are used again and again, since fresh memory costs more than the copying."""

    def __init__(self, folder: str | None) -> None:
        self._new = (Path(folder, str(number)) if folder else None for number in count())
        self._free: list[Path | None] = []

    def take(self) -> Path | None:
        """A place for one task's result."""
        return self._free.pop() if self._free else next(self._new)

    def unpack(self, parcel: Parcel) -> Any:
        """The result. Its arrays lie in the slot, which is free again once they are dropped."""
        if parcel.slot is None or parcel.lengths is None:
            self._free.append(parcel.slot)
            return parcel.result
        with parcel.slot.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        weakref.finalize(memory, self._free.append, parcel.slot)
        starts = accumulate((n + -n % _ALIGNMENT for n in parcel.lengths), initial=0)
        *buffers, pickled = (
            memoryview(memory)[at : at + n] for at, n in zip(starts, parcel.lengths, strict=False)
        )
        return pickle.loads(pickled, buffers=buffers)


def pack(result: Any, slot: Path | None) -> Parcel:
    """In a worker, leave a result in its slot if it is large."""
    if slot is None:
        return Parcel(slot, result=result)
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(result, 5, buffer_callback=buffers.append)
    parts = [*map(pickle.PickleBuffer.raw, buffers), memoryview(pickled)]
    if sum(map(len, parts)) < _SMALLEST_BYTES:
        return Parcel(slot, result=result)
    try:
        slot.touch()
        with slot.open("r+b") as file:
            for part in parts:
                file.writelines([part, bytes(-len(part) % _ALIGNMENT)])
            file.truncate()
    except OSError:  # Docker gives only 64 MB, but the pipe is still there.
        slot.unlink(missing_ok=True)
        return Parcel(slot, result=result)
    return Parcel(slot, list(map(len, parts)))


@contextmanager
def open_slots() -> Iterator[Slots]:
    """In a private folder, on Linux. loky's tracker removes it even if we are killed."""
    from loky.backend import resource_tracker

    if not os.access(_HOME, os.W_OK):
        yield Slots(None)
        return
    with tempfile.TemporaryDirectory("", "sketchcomm-", _HOME, True) as folder:
        resource_tracker.register(folder, "folder")
        try:
            yield Slots(folder)
        finally:
            resource_tracker.unregister(folder, "folder")
