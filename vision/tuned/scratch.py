"""Working arrays that are used again, since fresh ones would each cost their page faults."""

import math
from typing import Any

import numpy as np

_CACHE_LINE = 64


def aligned_empty(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that no register's load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


class Scratch:
    """Named buffers for one thread at a time. Asking for a name again overwrites its contents."""

    def __init__(self) -> None:
        self._buffers: dict[str, np.ndarray] = {}

    def array(self, name: str, shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._buffers or len(self._buffers[name]) < size:
            # Room to grow costs nothing until it is touched.
            self._buffers[name] = aligned_empty((2 * size,), np.uint8)
        return self._buffers[name][:size].view(dtype).reshape(shape)
