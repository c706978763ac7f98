"""Feature vectors with their labels and provenance, and their similarity."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plumbing import InputError, check_choice, name_some, whole_file

from .features_file import is_features_file, read_file, write_file

# Library versions move features by rounding only, so they are recorded but not compared.
_DEFINING = ("model", "weights", "layer", "preprocessing", "precision")


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """A vector and labels for each image.

    matrix : (n, d) float32
    labels : n rows, with `id` and any other columns
    provenance : how the vectors were made: model, weights, layer, preprocessing and precision
    """

    matrix: np.ndarray
    labels: pd.DataFrame
    provenance: dict[str, Any]

    def __post_init__(self) -> None:
        matrix = np.asarray(self.matrix, np.float32)
        if matrix.ndim != 2 or len(matrix) != len(self.labels):
            raise InputError(
                f"Features need a row of values for each of their {len(self.labels):,} rows of"
                f" labels, not an array of shape {matrix.shape}."
            )
        if "id" not in self.labels or not self.labels.columns.is_unique:
            raise InputError("The labels of features need an `id` column, and no name twice.")
        object.__setattr__(self, "matrix", matrix)
        object.__setattr__(self, "labels", self.labels.reset_index(drop=True))

    def __len__(self) -> int:
        return len(self.matrix)

    def __repr__(self) -> str:
        made = " ".join(
            str(self.provenance[key]) for key in ("model", "layer") if key in self.provenance
        )
        return (
            f"Features({len(self):,} x {self.matrix.shape[1]:,}, {made or 'unknown origin'};"
            f" labels: {', '.join(map(str, self.labels.columns))})"
        )

    def take(self, rows: ArrayLike | slice) -> "Features":
        """The `rows` (positions, a slice or a mask), with their labels."""
        chosen = np.arange(len(self))[rows if isinstance(rows, slice) else _as_index(rows)]
        return Features(self.matrix[chosen], self.labels.iloc[chosen], self.provenance)

    def dissimilarity(self, by: str | Sequence[str] = "id") -> pd.DataFrame:
        """A square table of 1 - Pearson's r, from 0 to 2, with labels on both sides.

        by : the label or labels that name a row. Vectors that share them are averaged first.
        """
        names = [by] if isinstance(by, str) else list(by)
        for name in names:
            check_choice("by", name, list(self.labels))
            if len(lacking := self.labels["id"][self.labels[name].isna()]):
                raise InputError(f"There is no {name} for {name_some(lacking)}.")
        groups = [self.labels[name] for name in names]
        means = pd.DataFrame(self.matrix).groupby(groups, sort=False, observed=True).mean()
        distances = 1 - pearson(means)
        if len(flat := means.index[np.isnan(distances.diagonal())]):
            raise InputError(f"The features of {name_some(flat)} are all equal, so they have no r.")
        np.fill_diagonal(distances, 0)
        return pd.DataFrame(distances, means.index, means.index)

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write a features file (.npz) at `path`. `overwrite` replaces a file that is not ours."""
        save_features([self], path, overwrite=overwrite)
        return Path(path)


def can_mix_precisions(provenance: Mapping[str, Any]) -> bool:
    """VGG's float16 moves no similarity by 0.001, so it may stand beside float32."""
    is_vgg = provenance.get("model") in ("vgg16", "vgg19")
    return is_vgg and provenance.get("precision") in ("float16", "float32")


def check_same_provenance(
    first: Mapping[str, Any], second: Mapping[str, Any], what: str = "these features"
) -> None:
    """Refuse to put together features that were not made in the same way."""
    mixable = can_mix_precisions(first) and can_mix_precisions(second)
    differences = [
        f"{key} ({first.get(key, 'unknown')} and {second.get(key, 'unknown')})"
        for key in _DEFINING
        if first.get(key) != second.get(key) and not (key == "precision" and mixable)
    ]
    if differences:
        raise InputError(
            f"Cannot mix {what}: they differ in {', '.join(differences)}."
            " Embed them again with the same settings."
        )


def join_features(parts: Iterable[Features]) -> Features:
    """Stack features of one provenance. A label that some parts lack is missing in their rows."""
    values, labels = bytearray(), []
    for part in _checked(parts):
        # One growing buffer, so that a stream's parts are not held beside their copy.
        values += np.ascontiguousarray(part.matrix).data
        labels.append(part.labels)
    table = pd.concat(labels, ignore_index=True)
    matrix = np.frombuffer(values, np.float32).reshape(len(table), part.matrix.shape[1])
    return Features(matrix, table, part.provenance)


def save_features(
    parts: Iterable[Features],
    path: str | Path,
    *,
    inputs: Iterable[object] = (),
    overwrite: bool = False,
) -> int:
    """Write a stream of features as one file, holding one part at a time. Returns the count."""
    with whole_file(path, "features", inputs=inputs, overwrite=overwrite) as scratch:
        return write_file(((p.matrix, p.labels, p.provenance) for p in _checked(parts)), scratch)


def load_features(path: str | Path) -> Features:
    """Read the features file at `path`. One with no more than `features` and `id` will do."""
    return Features(*read_file(path))


def holds_features(source: object) -> bool:
    """Whether an analysis's input is features, in memory or in a file, rather than drawings."""
    is_path = isinstance(source, str | Path)
    return isinstance(source, Features) or (is_path and is_features_file(str(source)))


def standardize(matrix: ArrayLike) -> np.ndarray:
    """Centre each row and scale it to unit length, so that a dot product is Pearson's r.

    Float32 stays float32. A constant row has no correlation with anything, and becomes NaN.
    """
    matrix = np.asarray(matrix)
    dtype = np.result_type(matrix.dtype, np.float32)
    centred = matrix - matrix.mean(axis=-1, keepdims=True, dtype=np.float64).astype(dtype)
    lengths = np.sqrt(np.einsum("...i,...i->...", centred, centred, dtype=np.float64))
    lengths = np.where(np.ptp(centred, axis=-1) > 0, lengths, np.nan)
    centred /= lengths[..., None].astype(dtype)
    return centred


def pearson(a: ArrayLike, b: ArrayLike | None = None) -> np.ndarray:
    """Correlate each row of `a` (n, d) with each row of `b` (m, d), or of `a`: (n, m) float64.

    a : (n, d) vectors
    b : (m, d) vectors; `a` itself if left out
    """
    left = standardize(np.array(a, float, ndmin=2))
    right = left if b is None else standardize(np.array(b, float, ndmin=2))
    if left.shape[1] != right.shape[1]:
        raise InputError(
            f"Cannot correlate vectors of {left.shape[1]:,} values with vectors of"
            f" {right.shape[1]:,}. Embed both with the same model and layer."
        )
    products = left @ right.T
    return np.clip(products, -1, 1, out=products)


def _checked(parts: Iterable[Features]) -> Iterable[Features]:
    """Pass on at least one part, all made alike, each with the coarsest precision so far."""
    provenance, width = None, 0
    for part in parts:
        if provenance is None:
            provenance, width = part.provenance, part.matrix.shape[1]
        check_same_provenance(provenance, part.provenance)
        if part.matrix.shape[1] != width:
            raise InputError(
                f"Cannot mix features of {width:,} and {part.matrix.shape[1]:,} values."
            )
        if provenance.get("precision") == "float16" != part.provenance.get("precision"):
            part = replace(part, provenance=provenance)
        provenance = part.provenance
        yield part
    if provenance is None:
        raise InputError("There are no features: the input holds no images.")


def _as_index(rows: ArrayLike) -> np.ndarray:
    index = np.asarray(rows)
    return index if index.size else index.astype(int)
