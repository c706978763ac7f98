"""Small results of long network runs, kept so that a repeated or interrupted run skips them."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from plumbing import Cache, progress

_RESULTS_PER_WRITE = 32


def fingerprint(settings: object, arrays: Iterable[np.ndarray]) -> str:
    """A cache key that covers settings and arrays."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for array in map(np.ascontiguousarray, arrays):
        digest.update(str(array.shape).encode())
        digest.update(array.data)
    return digest.hexdigest()


def compute_once[Item](
    items: Iterable[Item],
    key: Callable[[Item], str],
    compute: Callable[[Iterator[Item]], Iterable[np.ndarray]],
    *,
    cached: bool,
    label: str,
    unit: str,
    total: int | None = None,
) -> list[np.ndarray]:
    """A flat float64 array for each item. `compute` is streamed only those that are not stored."""
    cache = Cache("similarities", enabled=cached)
    keys: list[str] = []
    waiting: deque[str] = deque()
    found: dict[str, bytes] = {}
    unsaved: dict[str, bytes] = {}

    def missing() -> Iterator[Item]:
        for item in items:
            keys.append(key(item))
            if stored := cache.get(keys[-1:]):
                found.update(stored)
                bar.update()
            else:
                waiting.append(keys[-1])
                yield item

    with progress(None, label, total=total, unit=unit) as bar:
        for values in compute(missing()):
            name = waiting.popleft()
            found[name] = unsaved[name] = np.asarray(values, float).tobytes()
            bar.update()
            if len(unsaved) == _RESULTS_PER_WRITE:
                cache.put(unsaved)
                unsaved.clear()
    cache.put(unsaved)
    return [np.frombuffer(found[name]) for name in keys]
