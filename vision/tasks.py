"""The work of embedding, in two steps: preparing a batch of pixels, and running the network on it.

On a CPU, VGG's threads each do both, as do a cluster's workers. For torch, worker processes prepare
batches while a few threads keep the device and the cache busy.
"""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from plumbing import Cache, InputError, count_workers, run_tasks

from .backbone import as_rgb, fit_image
from .images import simplest_pixels
from .networks import Recipe, count_threads

_MOST_BYTES = 16 << 20
_WIDEST_CACHED = 1 << 18
_FEW_IMAGES = 1000
_DEVICE_THREADS = 3
# Raise this when a change to the code changes features.
_CACHE_EDITION = 1


@dataclass
class Batch:
    """What is ready for the network."""

    notes: Any
    """The caller's, handed back with the rows."""
    pixels: np.ndarray
    """(n, height, width) if all are grey, and otherwise (n, height, width, 3)."""
    references: Sequence[int | None]
    keys: Sequence[str] = ()
    """Those under which to store the last rows."""
    found: np.ndarray | None = None
    """Rows from the cache, which follow the computed ones."""
    order: Sequence[int] | None = None
    """Which of those rows to give, if not each in turn."""


def run_batches[Item](
    recipe: Recipe,
    prepare: Callable[[Recipe, list[Item]], Batch],
    items: Iterable[Item],
    *,
    cluster: str | None,
    load: Callable[[Item], float],
    may_spawn: bool = True,
) -> Iterator[tuple[list[Item], Any, np.ndarray]]:
    """Yield each batch of items with its notes and its rows, in order.

    `load` is the share of a batch that an item takes.
    """
    threads, is_fed = count_threads(), not cluster and not recipe.is_tuned
    batches = _share_out(items, 1 if is_fed else threads, load)
    processes = 0
    if is_fed and may_spawn:
        processes, batches = count_workers(batches, min(_FEW_IMAGES // recipe.batch_size, 16))
    waiting: deque[list[Item]] = deque()

    def sent() -> Iterator[list[Item]]:
        for batch in batches:
            waiting.append(batch)
            yield batch

    if is_fed:
        task = partial(prepare, replace(recipe, own=None))
        ready = run_tasks(task, sent(), threads=min(threads, 4), processes=processes)
        results = run_tasks(partial(_finish, recipe), ready, threads=_DEVICE_THREADS)
    else:
        whole = partial(_prepare_and_finish, recipe, prepare)
        results = ready = run_tasks(whole, sent(), threads=threads, cluster=cluster)
    with closing(ready), closing(results):
        for notes, rows in results:
            yield waiting.popleft(), notes, rows


def _share_out[Item](
    items: Iterable[Item], threads: int, load: Callable[[Item], float]
) -> Iterator[list[Item]]:
    """Batches in rounds of one a thread, so that even a short last round keeps every core busy."""
    taken: list[Item] = []
    total = 0.0

    def split() -> list[list[Item]]:
        step = -(-len(taken) // threads)
        return [taken[start : start + step] for start in range(0, len(taken), step or 1)]

    for item in items:
        if total + (share := load(item)) > threads + 1e-9:
            yield from split()
            taken, total = [], 0
        taken.append(item)
        total += share
    yield from split()


def image_load[Item](recipe: Recipe, held_bytes: Callable[[Item], int]) -> Callable[[Item], float]:
    """Batches of large items are kept short."""
    least = 1 / recipe.batch_size
    return lambda item: max(least, held_bytes(item) / _MOST_BYTES)


def draw_each[Item](
    draw: Callable[[Item], np.ndarray], items: list[Item]
) -> tuple[None, Iterable[np.ndarray]]:
    return None, map(draw, items)


def prepare_images[Item](
    draw: Callable[[list[Item]], tuple[Any, Iterable[np.ndarray]]],
    reference: np.ndarray | None,
    recipe: Recipe,
    items: list[Item],
) -> Batch:
    """A row for each image that `draw` gives. Only those that the cache lacks reach the network."""
    notes, drawn = draw(items)
    leading = [] if reference is None else _fit(recipe, [reference])
    # The reference moves the last bits, and a result should not depend on what ran before.
    salt = _digest(json.dumps([_CACHE_EDITION, recipe.definition]), *leading)
    images = _fit(recipe, drawn)
    keys = [_digest(salt, image) for image in images]
    found = _cache(recipe).get(keys)
    new = {key: image for key, image in zip(keys, images, strict=True) if key not in found}
    leading = leading if new else []
    references = [None] * len(leading) + [0 if leading else None] * len(new)
    batch = Batch(notes, _stack([*leading, *new.values()]), references, list(new))
    if len(new) < len(keys) or leading:
        stored = np.frombuffer(b"".join(found.values()), recipe.stored_type)
        batch.found = stored.reshape(-1, recipe.width).astype(np.float32)
        places = {key: place for place, key in enumerate([*new, *found], len(leading))}
        batch.order = [places[key] for key in keys]
    return batch


def prepare_groups[Item](
    draw: Callable[[Item], Iterable[np.ndarray]], recipe: Recipe, items: list[Item]
) -> Batch:
    """A row for each image of each item, whose first is the others' reference. Notes their ends."""
    images: list[np.ndarray] = []
    references: list[int | None] = []
    ends = []
    for item in items:
        first, group = len(images), _fit(recipe, draw(item))
        references += [first if place else None for place in range(len(group))]
        images += group
        ends.append(len(images))
    return Batch(ends, _stack(images), references)


def _prepare_and_finish[Item](
    recipe: Recipe, prepare: Callable[[Recipe, list[Item]], Batch], items: list[Item]
) -> tuple[Any, np.ndarray]:
    return _finish(recipe, prepare(recipe, items))


def _finish(recipe: Recipe, batch: Batch) -> tuple[Any, np.ndarray]:
    rows = _run(recipe, batch.pixels, batch.references)
    if batch.keys and (cache := _cache(recipe)).enabled:
        stored = rows[-len(batch.keys) :].astype(recipe.stored_type, copy=False)
        cache.put(dict(zip(batch.keys, map(np.ndarray.tobytes, stored), strict=True)))
    if batch.found is not None:
        rows = np.concatenate([rows, batch.found])[batch.order]
    return batch.notes, rows


def _run(recipe: Recipe, images: np.ndarray, references: Sequence[int | None]) -> np.ndarray:
    if not len(images):
        return np.empty((0, recipe.width), np.float32)
    rows = recipe.network()(images, references)
    if not np.isfinite(rows).all():
        narrow = ', or pass `precision="float32"`' * (recipe.precision == "float16")
        raise InputError(
            f"{recipe.model} gives values that are not finite numbers at {recipe.layer}."
            f" Check its weights{narrow}."
        )
    return rows


def _cache(recipe: Recipe) -> Cache:
    return Cache("features", enabled=recipe.cache and recipe.width <= _WIDEST_CACHED)


def _fit(recipe: Recipe, images: Iterable[np.ndarray]) -> list[np.ndarray]:
    size = recipe.backbone.input_format.size
    # Loading the kernel takes half a second, which only a network run by torch can repay.
    quick = not recipe.is_tuned
    return [fit_image(simplest_pixels(one), size, recipe.preprocessing, quick) for one in images]


def _stack(images: list[np.ndarray]) -> np.ndarray:
    has_colour = any(image.ndim == 3 for image in images)
    return np.array([as_rgb(image) for image in images] if has_colour else images, np.uint8)


def _digest(text: str, *images: np.ndarray) -> str:
    digest = hashlib.sha256(text.encode())
    for image in images:
        digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()
