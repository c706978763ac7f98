"""The work of embedding, cut into tasks for threads or a cluster."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from plumbing import Cache, InputError, run_tasks

from .backbone import fit_image
from .images import simplest_pixels
from .networks import Recipe, count_threads

Item = TypeVar("Item")

_MOST_IMAGES = 48
_MOST_BYTES = 16 << 20
_WIDEST_CACHED = 1 << 18
# Raise this when a change to the code changes features.
_CACHE_EDITION = 1


def batch_size(recipe: Recipe) -> int:
    """Enough images to share the reading of the weights, unless their vectors are huge."""
    return max(1, min(_MOST_IMAGES, _MOST_BYTES // (4 * recipe.width)))


def run_batches(
    task: Callable[[list[Item]], Any],
    items: Iterable[Item],
    size: int,
    cluster: str | None,
    held_bytes: Callable[[Item], int],
) -> Iterator[tuple[list[Item], Any]]:
    """Yield each batch of items with what `task` makes of it, in order."""
    threads = count_threads()
    waiting: deque[list[Item]] = deque()

    def batches() -> Iterator[list[Item]]:
        for batch in _share_out(items, size, threads, held_bytes):
            waiting.append(batch)
            yield batch

    for result in run_tasks(task, batches(), threads=threads, cluster=cluster):
        yield waiting.popleft(), result


def _share_out(
    items: Iterable[Item], size: int, threads: int, held_bytes: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Batches in rounds of one a thread, so that even a short last round keeps every core busy."""
    taken: list[Item] = []
    held = 0

    def split() -> list[list[Item]]:
        step = -(-len(taken) // threads)
        return [taken[start : start + step] for start in range(0, len(taken), step or 1)]

    for item in items:
        taken.append(item)
        held += held_bytes(item)
        if len(taken) == size * threads or held >= _MOST_BYTES * threads:
            yield from split()
            taken, held = [], 0
    yield from split()


def embed_batch(
    recipe: Recipe,
    draw: Callable[[Item], np.ndarray],
    reference: np.ndarray | None,
    items: Sequence[Item],
) -> np.ndarray:
    """A row for each item's image. Only images that the cache lacks reach the network."""
    leading = [] if reference is None else [_fit(recipe, reference)]
    # The reference moves the last bits, and a result should not depend on what ran before.
    salt = _digest(json.dumps([_CACHE_EDITION, recipe.definition]), *leading)
    images = [_fit(recipe, draw(item)) for item in items]
    keys = [_digest(salt, image) for image in images]
    cache = Cache("features", enabled=recipe.cache and recipe.width <= _WIDEST_CACHED)
    found = cache.get(keys)
    if new := {key: image for key, image in zip(keys, images, strict=True) if key not in found}:
        references = [None] * len(leading) + [0 if leading else None] * len(new)
        rows = _run(recipe, [*leading, *new.values()], references)[len(leading) :]
        made = {key: row.tobytes() for key, row in zip(new, rows, strict=True)}
        cache.put(made)
        found |= made
    return np.stack([np.frombuffer(found[key], np.float32) for key in keys])


def embed_group_batch(
    recipe: Recipe, draw: Callable[[Item], Iterable[np.ndarray]], items: Sequence[Item]
) -> list[np.ndarray]:
    """For each item, a row for each of its images, the first of which is the others' reference."""
    images: list[np.ndarray] = []
    references: list[int | None] = []
    ends = []
    for item in items:
        first = len(images)
        for image in draw(item):
            references.append(first if len(images) > first else None)
            images.append(_fit(recipe, image))
        ends.append(len(images))
    return np.split(_run(recipe, images, references), ends[:-1])


def _run(recipe: Recipe, images: list[np.ndarray], references: Sequence[int | None]) -> np.ndarray:
    if not images:
        return np.empty((0, recipe.width), np.float32)
    rows = recipe.network()(images, references)
    if not np.isfinite(rows).all():
        raise InputError(
            f"{recipe.model} gives values that are not finite numbers at {recipe.layer}."
            f" Check its weights ({recipe.weights or recipe.backbone.source})."
        )
    return rows


def _fit(recipe: Recipe, image: np.ndarray) -> np.ndarray:
    size = recipe.backbone.input_format.size
    return fit_image(simplest_pixels(image), size, recipe.preprocessing)


def _digest(text: str, *images: np.ndarray) -> str:
    return hashlib.sha256(b"".join([text.encode(), *map(np.ndarray.tobytes, images)])).hexdigest()
