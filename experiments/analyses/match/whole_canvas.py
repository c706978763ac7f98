"""Resemblance from features of whole canvases, which is all that a features file allows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from vision import Encoder, Features, pearson, standardize

from .bridge import centre_objects

_FEWEST_FOR_A_MEAN = 8


def compare_whole(
    features: Features, pictures: Mapping[str, np.ndarray], encoder: Encoder, *, centred: bool
) -> tuple[np.ndarray, str]:
    """Resemblance (n, n_objects), and the method for a paper."""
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
