"""How much drawings resemble pictures of objects, measured without any labels."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import compress
from typing import Any, cast

import numpy as np
import pandas as pd

from plumbing import InputError, check_choice, progress
from sketches import Sketch
from vision import Encoder, Features, pearson, standardize

from .caching import compute_once, fingerprint
from .cropping import crop_alike, trace_edges
from .drawings import Drawings
from .messages import Messages

BRIDGES = ("cropped", "centred", "plain")

# Part of every cache key. Raise it when a change here or in cropping.py moves the similarities.
_REVISION = 1
_GRID = 7
# The means of a larger collection come from an even sample, so that the rest can stay unread.
_MOST_AVERAGED = 200
_FEWEST_FOR_A_MEAN = 8


@dataclasses.dataclass(frozen=True)
class Resemblance:
    """`table` has a row for each drawing, by id, and a column for each object. Blanks get NaN.

    settings, method : how it was measured, as fields and as sentences for a paper
    """

    table: pd.DataFrame
    settings: dict[str, Any]
    method: str


def measure_resemblance(
    drawings: Messages,
    pictures: Mapping[str, np.ndarray],
    bridge: str | None = None,
    show: Collection[str] = (),
) -> Resemblance:
    """Compare every drawing with every picture.

    bridge : one of `BRIDGES`; by default "cropped", or "centred" where there are only features
    show : ids to add to `drawings.views` on the way
    """
    bridge = bridge or ("cropped" if drawings.has_originals else "centred")
    check_choice("bridge", bridge, BRIDGES)
    medium = cast(Drawings, drawings.medium)
    inked = drawings.only(drawings.labels["id"][~drawings.labels["blank"]])
    if bridge != "cropped":
        features = inked.embed(show)
        encoder = medium.encoder.matching(features.provenance)
        values, method = _compare_whole(features, pictures, encoder, centred=bridge == "centred")
        rows = dict(zip(inked.labels["id"], values, strict=True))
    elif drawings.has_originals:
        link = Bridge(pictures, medium.encoder, cluster=medium.cluster)
        found = link.compare_sketches(inked.read(show), total=len(inked))
        rows = {name: values[0] for name, values in found.items()}
        encoder, method = link.encoder, link.describe()
    else:
        raise InputError("Features cannot be cropped. Give the drawings, or leave out `bridge=`.")
    table = pd.DataFrame(list(rows.values()), list(rows), list(pictures), float)
    settings = {"bridge": bridge, **encoder.provenance}
    return Resemblance(table.reindex(drawings.labels["id"]), settings, method)


class Bridge:
    """Gives the resemblance of drawings to a set of objects.

    Both are made grey, cropped to their content and read from a middle layer, pooled to a coarse
    grid. Each object then loses the mean of the objects, and each drawing its part along the mean
    of the objects' edge maps, which stands for what all line drawings share.

    The drawings' own mean is not used: it would erase a lone drawing, or all that many drawings
    of one object have in common. So a drawing's values do not depend on the other drawings.
    """

    def __init__(
        self,
        pictures: Mapping[str, np.ndarray],
        encoder: Encoder,
        needed: Collection[str] | None = None,
        cluster: str | None = None,
    ) -> None:
        """With `needed`, other objects may be left out of `names`. That changes no value."""
        self._averaged = set(list(pictures)[:: -(-len(pictures) // _MOST_AVERAGED)])
        self.names = [n for n in pictures if needed is None or n in needed or n in self._averaged]
        self.cropped = [
            next(crop_alike([pictures[name]]))
            for name in progress(self.names, "Reading objects", unit="objects")
        ]
        self.encoder = dataclasses.replace(encoder, layer=encoder.layer or encoder.middle_layer)
        self._medium = Drawings(self.encoder, cluster=cluster)

    def compare_sketches(
        self,
        sketches: Iterable[Sketch],
        *,
        lesioned: bool = False,
        total: int | None = None,
    ) -> dict[str, np.ndarray]:
        """By id, (1, n_objects), and then a row for each lesion if `lesioned`. None is blank."""
        settings = [_REVISION, lesioned, self.encoder.provenance, self._is_averaged]
        salt = fingerprint(settings, self.cropped)

        def compute(missing: Iterator[Sketch]) -> Iterator[np.ndarray]:
            jobs = ((sketch, lesioned) for sketch in missing)
            return self._medium.embed_lesions(jobs, crop_alike, self.compare_features)

        ids = []

        def key(sketch: Sketch) -> str:
            ids.append(sketch.id)
            return fingerprint(salt, self._medium.contents(sketch))

        flat = compute_once(
            sketches,
            key,
            compute,
            cached=self.encoder.cache,
            label="Matching lesions" if lesioned else "Matching",
            unit="drawings",
            total=total,
        )
        return {name: row.reshape(-1, len(self.names)) for name, row in zip(ids, flat, strict=True)}

    def compare_features(self, matrix: np.ndarray) -> np.ndarray:
        """Resemblance (n, n_objects), from the features (n, d) of cropped drawings."""
        objects, lines = self._space
        # Sums in one thread, which round equal rows equally and leave the cores to the network.
        drawings = self.to_vectors(matrix)
        drawings -= np.outer(np.einsum("nd,d->n", drawings, lines), lines)
        return np.einsum("nd,kd->nk", standardize(drawings), objects)

    def to_vectors(self, matrix: np.ndarray) -> np.ndarray:
        """Features (n, d) pooled and standardised, but not yet centred on their domain."""
        if len(self._shape) == 3:
            matrix = _pool(matrix.reshape(-1, *self._shape)).reshape(len(matrix), -1)
        return standardize(matrix)

    def describe(self) -> str:
        """The method, for a paper."""
        settings = self.encoder.provenance
        pooling = f", max-pooled to at most {_GRID} × {_GRID}" if len(self._shape) == 3 else ""
        centring = (
            f" The mean of {len(self._averaged):,} objects was subtracted from each object, and"
            " the mean of their edge maps was projected out of each drawing."
        )
        return (
            "Resemblance was the Pearson correlation of a drawing and a picture, each grey and"
            f" cropped to its content, in layer {settings['layer']} of {settings['model']}"
            f"{pooling}.{centring if len(self.names) > 1 else ''}"
        )

    @property
    def _is_averaged(self) -> list[bool]:
        return [name in self._averaged for name in self.names]

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return self.encoder.output_shape

    @cached_property
    def _space(self) -> tuple[np.ndarray, np.ndarray]:
        """The objects (n_objects, d), and the direction (d,) that drawings share."""
        objects = np.concatenate(list(self._embed(self.cropped, "Embedding objects")))
        if len(objects) == 1:
            return objects, np.zeros_like(objects[0])
        edges = [trace_edges(picture) for picture in compress(self.cropped, self._is_averaged)]
        lines = standardize(sum(self._embed(edges, "Tracing objects")))[0]
        return centre_objects(objects, self._is_averaged), lines

    def _embed(self, images: list[np.ndarray], label: str) -> Iterator[np.ndarray]:
        groups = self.encoder.embed_groups([image] for image in images)
        return map(self.to_vectors, progress(groups, label, total=len(images), unit="objects"))


def centre_objects(vectors: np.ndarray, averaged: list[bool] | slice = slice(None)) -> np.ndarray:
    """What sets each object apart from the others. A lone object has no others, and stays."""
    if len(vectors) == 1:
        return vectors
    if np.ptp(vectors, axis=0).max() < 1e-6:
        raise InputError("The objects' pictures all look the same, so none can be told apart.")
    return standardize(vectors - vectors[averaged].mean(axis=0))


def _compare_whole(
    features: Features, pictures: Mapping[str, np.ndarray], encoder: Encoder, *, centred: bool
) -> tuple[np.ndarray, str]:
    """Resemblance (n, n_objects) of whole canvases, as features allow, and its method."""
    drawings, objects = standardize(features.matrix), standardize(encoder.embed(pictures.values()))
    method = (
        "Resemblance was the Pearson correlation of a whole drawing and a whole picture in layer"
        f" {features.provenance['layer']} of {features.provenance['model']}."
    )
    if centred and len(objects) > 1:
        objects = centre_objects(objects)
        method += " The mean of the objects was subtracted from each object."
    if centred and _is_varied(drawings, features.labels):
        drawings -= drawings.mean(axis=0)
        method += " The mean of the drawings was subtracted from each drawing."
    return pearson(drawings, objects).astype(float), method


def _is_varied(drawings: np.ndarray, labels: pd.DataFrame) -> bool:
    """Whether the mean is of drawing in general. That of one object's drawings is the signal."""
    commonest = labels["target"].value_counts().max() if "target" in labels else 0
    is_one_sided = commonest > len(labels) / 2 or np.ptp(drawings, axis=0).max() < 1e-6
    return len(labels) >= _FEWEST_FOR_A_MEAN and not is_one_sided


def _pool(maps: np.ndarray) -> np.ndarray:
    """The maximum in each cell of a coarse grid, so that a part may be drawn a little off."""
    for axis in (2, 3):
        side = maps.shape[axis]
        edges = np.linspace(0, side, min(_GRID, side) + 1).round().astype(int)
        # A shorter cell repeats its last index, so that each step covers the whole array.
        steps = (np.minimum(edges[:-1] + step, edges[1:] - 1) for step in range(-(-side // _GRID)))
        maps = reduce(np.maximum, (maps.take(step, axis) for step in steps))
    return maps
