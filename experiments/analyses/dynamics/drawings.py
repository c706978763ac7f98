"""From any input to the embedded drawings that the tests use, and an account of the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from experiments.study.exclusions import Exclude
from experiments.study.replay import Replay
from experiments.study.series import SERIES_LABELS, Selection, select_repeated
from plumbing import InputError
from sketches import Labelling, Sketch, embed_sketches
from vision import Encoder, Features, holds_features

from .gallery import Thumbnail, thumbnail
from .rows import check_size

GALLERY_PAIRS = 150


@dataclass(frozen=True)
class Drawings:
    """The repeated drawings that hold ink.

    features : sorted by target, pair and repetition, so that the input's order changes nothing
    left_out : `id` and `reason`
    missing : `pair`, `target` and `repetition` of each gap in a series
    thumbnails : by id; empty where the input was features
    """

    features: Features
    left_out: pd.DataFrame
    missing: pd.DataFrame
    thumbnails: dict[str, Thumbnail]

    @property
    def simulated(self) -> bool:
        flags = self.features.labels.get("simulated")
        return flags is not None and bool(flags.isin([True, "True", "true"]).any())


def load_drawings(
    source: Any,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    *,
    exclude: Exclude = None,
    cluster: str | None = None,
    thumbnails: bool = False,
) -> Drawings:
    """Read sketches or features. Labels are checked first, and only repeated drawings embedded."""
    pictures: dict[str, Thumbnail] = {}
    if holds_features(source):
        features = embed_sketches(source, encoder, labelling, require=SERIES_LABELS)
        selection = _select(features.labels, exclude)
        rows = selection.labels.index
    else:
        sketches = Replay(source, labelling, SERIES_LABELS)
        labels = pd.DataFrame([{**s.labels, "id": s.id} for s in sketches.first_pass()])
        selection = _select(labels, exclude)
        kept = selection.labels
        shown = kept["pair"].isin(sorted(set(kept["pair"]))[: GALLERY_PAIRS * thumbnails])

        def repeated() -> Iterator[Sketch]:
            for place, sketch in enumerate(sketches.again()):
                if place in shown.index:
                    if shown[place]:
                        pictures[sketch.id] = thumbnail(sketch)
                    yield sketch

        features = embed_sketches(repeated(), encoder, cluster=cluster, total=len(kept))
        rows = pd.RangeIndex(len(kept))
    labels = features.labels.loc[rows].assign(
        **{name: selection.labels[name].to_numpy() for name in SERIES_LABELS}
    )
    return _without_blanks(features, labels, selection.left_out, pictures)


def _select(labels: pd.DataFrame, exclude: Exclude) -> Selection:
    selection = select_repeated(labels, exclude)
    _check_size(selection.labels, selection.left_out)
    return selection


def _check_size(labels: pd.DataFrame, left_out: pd.DataFrame) -> None:
    try:
        check_size(labels)
    except InputError as error:
        counts = left_out["reason"].value_counts().items()
        causes = "".join(f" Left out, {why}: {n:,}." for why, n in counts)
        raise InputError(f"{error}{causes}") from error


def _without_blanks(
    features: Features, labels: pd.DataFrame, left_out: pd.DataFrame, pictures: dict[str, Thumbnail]
) -> Drawings:
    # A blank canvas is no attempt at the target, and two of them would be perfectly similar.
    blank = labels.get("blank", pd.Series(False, labels.index)).isin([True])
    if "n_strokes" in labels:
        blank |= labels["n_strokes"].isin([0])
    blanks = pd.DataFrame({"id": labels["id"][blank], "reason": "blank drawing"})
    inked = labels[~blank].sort_values(["target", "pair", "repetition"])
    left_out = pd.concat([left_out, blanks], ignore_index=True)
    _check_size(inked, left_out)
    kept = Features(features.matrix[inked.index], inked, features.provenance)
    flat = kept.matrix.min(axis=1) == kept.matrix.max(axis=1)
    if flat.any():
        raise InputError(
            f"The features of {kept.labels['id'][flat].iloc[0]} are all equal, so it has no"
            " correlation with anything. Choose another layer."
        )
    return Drawings(kept, left_out, _gaps(labels), pictures)


def _gaps(labels: pd.DataFrame) -> pd.DataFrame:
    series = labels[["pair", "target"]].drop_duplicates()
    full = series.merge(labels[["repetition"]].drop_duplicates(), how="cross")
    found = full.merge(labels[list(SERIES_LABELS)], how="left", indicator=True)
    gaps = found[found["_merge"] == "left_only"].drop(columns="_merge")
    return gaps.sort_values(list(SERIES_LABELS), ignore_index=True)
