"""The drawings that a model viewer needs: those shown, first drawings, and subsets of strokes."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from experiments.reporting import plural
from experiments.study.replay import Replay
from plumbing import InputError, name_some, say
from sketches import Labelling, Sketch, Sketches, embed_sketches
from vision import Encoder, Features, holds_features, standardize

_LABELS = ["pair", "target", "repetition"]


class Drawings:
    """Sketches or their features, checked against a design before anything is embedded."""

    def __init__(
        self,
        source: Sketches | Features,
        trials: pd.DataFrame,
        encoder: Encoder,
        labelling: Labelling | None,
        cluster: str | None,
    ) -> None:
        self.encoder, self._cluster = encoder, cluster
        self._source: Replay | Features
        if holds_features(source):
            self._source = embed_sketches(source, encoder, labelling)
            labels = self._source.labels
        else:
            self._source = Replay(cast(Sketches, source), labelling)
            found = self._source.first_pass()
            labels = pd.DataFrame([{**sketch.labels, "id": sketch.id} for sketch in found])
        self._labels = labels.set_index("id").reindex(columns=_LABELS)
        absent = trials[~trials["sketch"].isin(self._labels.index)]
        if len(absent):
            row, names = absent.iloc[0], absent["sketch"].unique()
            raise InputError(
                f"Trial {row['trial']} of {row['participant']} shows {row['sketch']!r}, which is"
                f" not among the sketches ({plural(len(names), 'drawing')} of the design missing"
                f" in all). The sketches have ids such as {name_some(self._labels.index, 2)}."
            )

    def find_first(self, trials: pd.DataFrame) -> pd.DataFrame:
        """`pair` and `target` of every drawing at the first repetition, by id."""
        planned = trials[trials["condition"] != "attention"].drop_duplicates("sketch")
        planned = planned.set_index("sketch")[_LABELS]
        own = self._labels.dropna()
        both = planned.index.intersection(own.index)
        makers = ["pair", "target"]
        if own.loc[both, makers].astype(str).ne(planned.loc[both, makers]).any(axis=None):
            # Under another name, the pair under test could pass for a stranger.
            say("The sketches' labels differ from the design's, so only the design's are used.")
            own = own[:0]
        labels = pd.concat([planned, own[~own.index.isin(both)]])
        is_first = labels["repetition"] == labels["repetition"].min()
        return labels.loc[is_first, makers].astype(str)

    def select(self, ids: Collection[str]) -> Iterator[Sketch] | Features:
        if isinstance(self._source, Features):
            return self._source.take(np.flatnonzero(self._source.labels["id"].isin(ids)))
        return (one for one in self._source.again() if one.id in ids)

    def embed(self, ids: Collection[str]) -> Features:
        """Rows have unit length, so that a dot product is a correlation."""
        features = embed_sketches(
            self.select(ids), self.encoder, cluster=self._cluster, total=len(ids)
        )
        return replace(features, matrix=np.nan_to_num(standardize(features.matrix), copy=False))

    def embed_subsets(self, ids: Collection[str]) -> dict[str, np.ndarray]:
        """(n_subsets, d) for each of these drawings that has two or more strokes."""
        if isinstance(self._source, Features):
            return {}
        parts = [
            (sketch.id, subset)
            for sketch in self._source.again()
            if sketch.id in ids
            for subset in split_strokes(sketch)
        ]
        if not parts:
            return {}
        say(f"Also learning from {plural(len(parts), 'subset')} of strokes.")
        subsets = [replace(subset, id=str(row), labels={}) for row, (_, subset) in enumerate(parts)]
        features = embed_sketches(subsets, self.encoder, cluster=self._cluster, total=len(parts))
        matrix = np.nan_to_num(standardize(features.matrix), copy=False)
        owners = pd.Series([name for name, _ in parts])
        return {str(name): matrix[rows] for name, rows in owners.groupby(owners).indices.items()}


def split_strokes(sketch: Sketch) -> list[Sketch]:
    """The earlier and the later half of a drawing. Either may be all that is drawn next time."""
    middle = len(sketch.strokes) // 2
    halves = (sketch.strokes[:middle], sketch.strokes[middle:]) if middle else ()
    return [replace(sketch, strokes=strokes) for strokes in halves]
