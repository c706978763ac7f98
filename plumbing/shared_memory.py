"""Large results from worker processes, through files in memory rather than through a pipe."""

import mmap
import os
import pickle
import sys
import tempfile
import weakref
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import IO, Any, NamedTuple

_HOME = "/dev/shm"
# Each takes one or two of the files that a process may have open, of which 1,024 are usual.
_MOST_SLOTS = 100
_SMALLEST_BYTES = 1 << 15
_ALIGNMENT = 64


class Slot(NamedTuple):
    """A file with no name, which goes with the process that made it, however that ends."""

    path: Path
    """Its descriptor, under Linux's /proc."""
    identity: os.stat_result


class Parcel(NamedTuple):
    """A result that lies in its slot, as `lengths` of arrays' bytes and a pickle, or else here."""

    slot: Slot | None
    lengths: list[int] | None = None
    result: Any = None


class Slots:
    """They are used again and again, since fresh memory costs more than the copying."""

    def __init__(self) -> None:
        self._files: list[IO[bytes]] = []
        self._free: list[Slot] = []

    def take(self) -> Slot | None:
        """A place for one task's result, if there is one."""
        if self._free:
            return self._free.pop()
        if sys.platform == "linux" and len(self._files) < _MOST_SLOTS:
            with suppress(OSError):
                self._files.append(file := tempfile.TemporaryFile(dir=_HOME))  # noqa: SIM115
                path = Path("/proc/self/fd").resolve() / str(file.fileno())
                return Slot(path, os.fstat(file.fileno()))
        return None

    def unpack(self, parcel: Parcel) -> Any:
        """The result. Its arrays lie in the slot, which is free again once they are dropped."""
        if parcel.slot is None:
            return parcel.result
        if parcel.lengths is None:
            self._free.append(parcel.slot)
            return parcel.result
        memory = mmap.mmap(int(parcel.slot.path.name), 0, access=mmap.ACCESS_COPY)
        weakref.finalize(memory, self._free.append, parcel.slot)
        starts = accumulate((n + -n % _ALIGNMENT for n in parcel.lengths), initial=0)
        *buffers, pickled = (
            memoryview(memory)[at : at + n] for at, n in zip(starts, parcel.lengths, strict=False)
        )
        return pickle.loads(pickled, buffers=buffers)

    def close(self) -> None:
        """Arrays that are still held keep their memory."""
        while self._files:
            self._files.pop().close()


def pack(result: Any, slot: Slot | None) -> Parcel:
    """In a worker, leave a result in its slot if it is large. The pipe is always there."""
    if slot is not None:
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(result, 5, buffer_callback=buffers.append)
        parts = [*map(pickle.PickleBuffer.raw, buffers), memoryview(pickled)]
        with suppress(OSError):
            if sum(map(len, parts)) >= _SMALLEST_BYTES and _fill(slot, parts):
                return Parcel(slot, list(map(len, parts)))
    return Parcel(slot, result=result)


def _fill(slot: Slot, parts: list[memoryview]) -> bool:
    with slot.path.open("r+b") as file:
        # A descriptor that has been closed may since have gone to another file.
        if not os.path.samestat(os.fstat(file.fileno()), slot.identity):
            return False
        # Docker gives only 64 MB, which a half-filled slot would keep from other programs.
        os.posix_fallocate(file.fileno(), 0, sum(map(len, parts)))
        for part in parts:
            file.writelines([part, bytes(-len(part) % _ALIGNMENT)])
        file.truncate()
    return True
