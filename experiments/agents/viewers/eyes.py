"""How the drawings and objects of a design look to a model viewer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from experiments.analyses.match import resemblance
from experiments.analyses.match.bridge import centre_objects
from vision import Features, standardize

from .drawings import Drawings
from .learning import Learner
from .priors import FirstDrawings


@dataclass(frozen=True)
class Eyes:
    """The prior is `resemblance` or `pictures` if there is one, and otherwise `first`.

    vectors, subsets : by sketch id, (d,) and (n_subsets, d)
    resemblance : a row a sketch id, a column an object
    pictures : by object, (d,) centred, in the space of `vectors`
    """

    vectors: dict[str, np.ndarray]
    subsets: dict[str, np.ndarray]
    first: FirstDrawings
    resemblance: pd.DataFrame | None = None
    pictures: dict[str, np.ndarray] | None = None


def open_eyes(
    drawings: Drawings,
    shown: pd.DataFrame,
    first: pd.DataFrame,
    pictures: dict[str, np.ndarray] | None,
    learner: Learner | None,
) -> Eyes:
    """Embed what this viewer and prior need, and no more."""
    table, objects = None, None
    source = drawings.select(set(shown["sketch"]))
    if pictures is not None and isinstance(source, Features):
        # `resemblance` would centre features on all drawings, the pair's own and later ones too.
        matrix = drawings.encoder.matching(source.provenance).embed(pictures.values())
        objects = dict(zip(pictures, centre_objects(standardize(matrix)), strict=True))
    elif pictures is not None:
        table = resemblance(source, pictures, drawings.encoder).fillna(0)
        if learner is None:
            return Eyes({}, {}, FirstDrawings(np.zeros((0, 0), np.float32), first[:0]), table)
    features = drawings.embed({*shown["sketch"], *first.index})
    ids = pd.Index(features.labels["id"])
    if "blank" in features.labels:
        first = first[~first.index.isin(ids[features.labels["blank"].eq(True)])]
    subsets = {}
    if learner is not None and learner.subsets:
        # Feedback in a viewer's last block comes too late to be used.
        is_early = shown["block"] < shown.groupby("participant")["block"].transform("max")
        teaching = shown.loc[is_early & (shown["condition"] != "attention"), "sketch"]
        subsets = drawings.embed_subsets(set(teaching))
    strangers = FirstDrawings(features.matrix[ids.get_indexer(first.index)], first)
    return Eyes(dict(zip(ids, features.matrix, strict=True)), subsets, strangers, table, objects)
