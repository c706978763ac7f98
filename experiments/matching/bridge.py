"""One space for line drawings and pictures of objects, made without any labels."""

import dataclasses
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from plumbing import InputError, check_choice, progress
from sketches import Sketch
from vision import Encoder, standardize

from ..remembering import compute_once, fingerprint
from .pictures import Objects, crop_alike, draw_sketch, read_objects, trace_edges

BRIDGES = ("cropped", "centred", "plain")

# Part of every cache key. Raise it when a change here or in pictures.py moves the similarities.
_REVISION = 1
_GRID = 7
_ROWS_AT_ONCE = 256


class Bridge:
    """Gives the resemblance of drawings to a set of objects.

    `plain` correlates features. `centred` first takes from each object the mean of the objects,
    and from each drawing its part along the objects' mean line drawing. `cropped` does that with
    grey images cropped to their content, in a middle layer pooled to a coarse grid.

    The drawings' own mean is not used: it would erase a lone drawing, or all that many drawings
    of one object have in common. So a drawing's values do not depend on the other drawings.
    """

    def __init__(self, objects: Objects, encoder: Encoder, kind: str = "cropped") -> None:
        check_choice("--bridge", kind, BRIDGES)
        self.kind = kind
        self.pictures = read_objects(objects)
        self.names = list(self.pictures)
        if kind == "cropped" and encoder.layer is None:
            encoder = dataclasses.replace(encoder, layer=encoder.middle_layer)
        self.encoder = encoder

    @property
    def is_centred(self) -> bool:
        """A lone object is its own mean, so nothing would be left of it."""
        return self.kind != "plain" and len(self.names) > 1

    @property
    def settings(self) -> dict[str, Any]:
        return {"bridge": self.kind, "centred": self.is_centred, **self.encoder.provenance}

    def compare_features(self, matrix: np.ndarray) -> np.ndarray:
        """Resemblance (n, n_objects), from features (n, d) that `self.encoder` made."""
        objects, lines = self._space
        parts = []
        for start in range(0, len(matrix), _ROWS_AT_ONCE):
            drawings = self._vectors(matrix[start : start + _ROWS_AT_ONCE])
            drawings -= np.outer(drawings @ lines, lines)
            # Row by row, since a matrix product can round two identical rows differently.
            parts += [objects @ drawing for drawing in standardize(drawings)]
        return np.array(parts, float).reshape(-1, len(objects))

    def compare_sketches(
        self,
        sketches: Iterable[Sketch],
        *,
        lesioned: bool = False,
        total: int | None = None,
        cluster: str | None = None,
    ) -> list[np.ndarray]:
        """For each sketch, none of them empty, (1, n_objects); or then a row for each lesion."""
        salt = fingerprint([_REVISION, lesioned, self.settings], self.pictures.values())
        draw = partial(draw_sketch, lesioned=lesioned, cropped=self.kind == "cropped")

        def compute(missing: Iterator[Sketch]) -> Iterator[np.ndarray]:
            groups = self.encoder.embed_groups(missing, draw, cluster=cluster)
            return map(self.compare_features, groups)

        flat = compute_once(
            sketches,
            lambda sketch: fingerprint(salt, [sketch]),
            compute,
            cached=self.encoder.cache,
            label="Matching lesions" if lesioned else "Matching",
            unit="drawings",
            total=total,
        )
        return [values.reshape(-1, len(self.names)) for values in flat]

    @cached_property
    def _space(self) -> tuple[np.ndarray, np.ndarray]:
        """The objects (n_objects, d), and the direction (d,) that drawings share."""
        pictures = list(self.pictures.values())
        if self.kind == "cropped":
            pictures = [crop_alike([picture])[0] for picture in pictures]
        objects = np.concatenate(list(self._embed(pictures, "Embedding objects")))
        if not self.is_centred:
            return objects, np.zeros_like(objects[0])
        if all(np.array_equal(picture, pictures[0]) for picture in pictures):
            raise InputError("The objects' pictures are all the same, so none can be told apart.")
        traced = self._embed([trace_edges(picture) for picture in pictures], "Tracing objects")
        return standardize(objects - objects.mean(axis=0)), standardize(sum(traced))[0]

    def _embed(self, images: list[np.ndarray], label: str) -> Iterator[np.ndarray]:
        groups = self.encoder.embed_groups([image] for image in images)
        return map(self._vectors, progress(groups, label, total=len(images), unit="objects"))

    def _vectors(self, matrix: np.ndarray) -> np.ndarray:
        if self.kind != "plain" and len(shape := self.encoder.output_shape) == 3:
            matrix = _pool(matrix.reshape(-1, *shape)).reshape(len(matrix), -1)
        return standardize(matrix)


def _pool(maps: np.ndarray) -> np.ndarray:
    """The maximum in each cell of a coarse grid, so that a part may be drawn a little off."""
    for axis in (2, 3):
        cells = np.array_split(np.arange(maps.shape[axis]), min(_GRID, maps.shape[axis]))
        # Shorter cells repeat their last index, so that each step is one whole-array operation.
        steps = np.array([np.pad(cell, (0, len(cells[0]) - len(cell)), "edge") for cell in cells]).T
        maps = np.maximum.reduce([maps.take(step, axis) for step in steps])
    return maps
