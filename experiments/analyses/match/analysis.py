"""`match`: which object each drawing looks like."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section, plural
from experiments.study.exclusions import Exclude
from plumbing import name_some, say
from sketches import Labelling, Sketches
from vision import Encoder, Features

from .comparing import Comparison, compare
from .contexts import list_distractors
from .pictures import Objects
from .report import build_sections
from .scores import count_confusions, score_drawings, tally_by_repetition


def match(
    source: Sketches | Features,
    objects: Objects,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    *,
    bridge: str | None = None,
    exclude: Exclude = None,
    cluster: str | None = None,
) -> "Matches":
    """Measure how much each drawing resembles each object.

    source : sketches in any format, pictures of them, or their features
    objects : a folder of pictures named after the targets, a stimuli folder, or images by name
    labelling : with a trial table, margins over each trial's distractors are given too
    bridge : "cropped" (the default), "centred" (the default for features) or "plain"
    """
    found = compare(
        source, objects, encoder, labelling, bridge=bridge, exclude=exclude, cluster=cluster
    )
    inputs = [objects, labelling and labelling.trials, exclude]
    provenance = Provenance.record("match", drawings=source, inputs=inputs, **found.settings)
    result = Matches(found, provenance)
    for note in result.notes:
        say(note)
    return result


class Matches(Analysis):
    """`similarity` has a row a drawing and a column an object; `scores` sums up each row."""

    title = "Resemblance to objects"

    def __init__(self, comparison: Comparison, provenance: Provenance) -> None:
        self.comparison = comparison
        self.provenance = provenance
        labels, names = comparison.labels, list(comparison.pictures)
        self.simulated = "simulated" in labels and bool(labels["simulated"].eq(True).any())
        self.similarity = comparison.table()
        self.scores = score_drawings(labels, comparison.values, names)

    @property
    def accuracy(self) -> float | None:
        """The share of drawings that resemble their target most, among all the objects."""
        return self._mean("correct")

    @cached_property
    def confusion(self) -> pd.DataFrame | None:
        if "correct" not in self.scores:
            return None
        return count_confusions(self.scores, list(self.similarity))

    @cached_property
    def by_repetition(self) -> pd.DataFrame | None:
        if "correct" not in self.scores or "repetition" not in self.scores:
            return None
        return tally_by_repetition(self.scores)

    @cached_property
    def notes(self) -> list[str]:
        """What the reader must know to take the figures rightly."""
        names, drawings = set(self.similarity.columns), self.scores.to_dict("records")
        targets = self.scores.get("target", pd.Series(index=self.scores.index)).dropna()
        unknown = targets[~targets.isin(names)]
        unseen = {name for drawing in drawings for name in list_distractors(drawing)} - names
        notes = [
            f"Left out ({reason}): {plural(len(ids), 'drawing')}: {name_some(ids, 3)}."
            for reason, ids in self.comparison.left_out.groupby("reason")["id"]
        ]
        if n_unlabelled := len(drawings) - len(targets):
            notes.append(f"Not in the accuracy: {plural(n_unlabelled, 'drawing')} with no target.")
        if len(unknown):
            notes.append(
                f"Not in the accuracy: {plural(len(unknown), 'drawing')} whose target has no"
                f" picture ({name_some(unknown.unique())}). The pictures are named"
                f" {name_some(self.similarity.columns, 3)}."
            )
        if unseen:
            notes.append(
                f"No margin where a distractor has no picture: {name_some(sorted(unseen))}."
            )
        if len(names) == 1:
            notes.append("There is only one object, so it is always the best match.")
        if self.comparison.settings["bridge"] != "cropped":
            notes.append(
                "Whole canvases were compared, which finds the target far less often than cropping"
                " to the ink. Cropping is the default for drawings; features cannot be cropped."
            )
        return notes

    def summary(self) -> pd.DataFrame:
        results = self.results()
        rows = [
            ("top-1 among all objects", "correct", results["chance"]),
            ("top-1 within the context", "correct_in_context", self._chance_in_context()),
            ("resemblance to the target", "similarity", None),
            ("margin over the distractors", "margin", 0.0),
            ("resemblance to the best match", "best_similarity", None),
        ]
        return pd.DataFrame(
            [
                (title, int(self.scores[name].count()), self._mean(name), chance)
                for title, name, chance in rows
                if name in self.scores
            ],
            columns=["measure", "drawings", "mean", "chance"],
        )

    def results(self) -> dict[str, Any]:
        n_drawings, n_objects = self.similarity.shape
        tally = self.by_repetition
        return {
            "accuracy": self.accuracy,
            "chance": 1 / n_objects,
            "accuracy_in_context": self._mean("correct_in_context"),
            "margin": self._mean("margin"),
            "n_drawings": n_drawings,
            "n_scored": int(self.scores["correct"].count()) if "correct" in self.scores else 0,
            "n_objects": n_objects,
            "bridge": self.comparison.settings["bridge"],
            "by_repetition": None if tally is None else tally.to_dict("records"),
            "left_out": self.comparison.left_out["reason"].value_counts().to_dict(),
            "notes": self.notes,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        ids, names = self.similarity.index, self.similarity.columns
        pairs = {
            "id": ids.repeat(len(names)),
            "object": np.tile(names, len(ids)),
            "similarity": self.comparison.values.ravel().round(7),
        }
        tables = {"match": pd.DataFrame(pairs), "scores": self.scores}
        if self.confusion is not None:
            # An object may itself be called "target".
            heading = "target" if "target" not in names else "target (drawn)"
            tables["confusion"] = self.confusion.reset_index(names=heading)
        if self.by_repetition is not None:
            tables["by_repetition"] = self.by_repetition
        return tables | {"left_out": self.comparison.left_out}

    def sections(self) -> list[Section]:
        return build_sections(self)

    def _mean(self, measure: str) -> float | None:
        return float(self.scores[measure].mean()) if measure in self.scores else None

    def _chance_in_context(self) -> float | None:
        if "margin" not in self.scores:
            return None
        drawings = self.scores.dropna(subset="margin").to_dict("records")
        return float(np.mean([1 / (1 + len(list_distractors(row))) for row in drawings]))
