"""`match`: which object each drawing looks like."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section, plural
from experiments.stats.bootstrap import SHARE, Measure, bootstrap_curve
from experiments.study.exclusions import Exclude
from experiments.study.messages import Messages, is_text, load_messages
from experiments.study.objects import (
    Objects,
    list_distractors,
    list_objects,
    read_objects,
    spell_as_pictures,
    target_margin,
)
from experiments.study.resemblance import measure_resemblance
from experiments.study.series import mark_unrepeated
from plumbing import InputError, name_some, say
from sketches import Labelling, Sketches
from vision import Encoder, Features

from .report import build_sections

MEASURES = ("similarity", "correct", "margin", "correct_in_context")

_MOST_SHOWN = 3000  # keeps the page to a few megabytes
_LABELS = ("id", "pair", "participant", "target", "repetition", "condition", "context")


def match(
    source: Sketches | Features,
    objects: Objects,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    *,
    bridge: str | None = None,
    exclude: Exclude = None,
    cluster: str | None = None,
) -> Matches:
    """Measure how much each drawing resembles each object.

    source : sketches in any format, pictures of them, or their features
    objects : a folder of pictures named after the targets, a stimuli folder, or images by name
    encoder : the network; a middle layer of it, unless it names one or the bridge is not "cropped"
    labelling : where labels come from; with a trial table, margins over distractors are given too
    bridge : how drawings and pictures are made comparable: "cropped" (the default), "centred" (the
        default for features) or "plain"
    exclude : pairs to leave out, as names or a file
    cluster : a Dask scheduler's address, or "local", to spread the work over
    """
    if is_text(source, labelling):
        raise InputError("Only drawings can resemble pictures, and the input is text.")
    drawings = load_messages(source, encoder, labelling, exclude=exclude, cluster=cluster)
    pictures = read_objects(objects, set(list_objects(drawings.labels)))
    drawings = replace(drawings, labels=spell_as_pictures(drawings.labels, pictures))
    found = measure_resemblance(
        drawings, pictures, bridge, list(drawings.labels["id"][:_MOST_SHOWN])
    )
    inputs = [objects, labelling and labelling.trials, exclude]
    provenance = Provenance.record("match", drawings=source, inputs=inputs, **found.settings)
    result = Matches(drawings, pictures, found.table, found.method, provenance)
    for note in result.notes:
        say(note)
    return result


@dataclass(repr=False, eq=False)
class Matches(Analysis):
    """`similarity` has a row a drawing and a column an object; `scores` sums up each row."""

    drawings: Messages
    pictures: Mapping[str, np.ndarray]
    similarity: pd.DataFrame
    method: str
    provenance: Provenance
    title = "Resemblance to objects"

    def __post_init__(self) -> None:
        self.simulated = self.drawings.simulated
        values = self.similarity.to_numpy()
        self.scores = score_drawings(self.drawings.labels, values, list(self.pictures))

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
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each accuracy, from resampling sketchers, if there are several."""
        found = {}
        for name in self.scores.filter(["correct", "correct_in_context"]):
            scored = self.scores.dropna(subset=name)
            maker, makers = _name_makers(scored).factorize()
            if len(makers) > 1:
                values = scored[name].to_numpy(float)
                measure = Measure(values, np.zeros_like(maker), maker, bounds=SHARE)
                band = bootstrap_curve(measure, np.random.default_rng(0))
                found[name] = tuple(band.loc[0, ["low", "high"]].tolist())
        return found

    @cached_property
    def notes(self) -> list[str]:
        """What the reader must know to take the figures rightly."""
        names, drawings = set(self.similarity.columns), self.scores.to_dict("records")
        targets = self.scores.get("target", pd.Series(index=self.scores.index)).dropna()
        unknown = targets[~targets.isin(names)]
        unseen = {name for drawing in drawings for name in list_distractors(drawing)} - names
        notes = self.drawings.describe_left_out()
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
        if self.provenance.settings["bridge"] != "cropped":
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
            "intervals": self.intervals,
            "margin": self._mean("margin"),
            "n_drawings": n_drawings,
            "n_scored": int(self.scores["correct"].count()) if "correct" in self.scores else 0,
            "n_objects": n_objects,
            "bridge": self.provenance.settings["bridge"],
            "by_repetition": None if tally is None else tally.to_dict("records"),
            "left_out": self.drawings.left_out["reason"].value_counts().to_dict(),
            "notes": self.notes,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        ids, names = self.similarity.index, self.similarity.columns
        pairs = {
            "id": ids.repeat(len(names)),
            "object": np.tile(names, len(ids)),
            "similarity": self.similarity.to_numpy().ravel().round(7),
        }
        tables = {"match": pd.DataFrame(pairs), "scores": self.scores}
        if self.confusion is not None:
            # An object may itself be called "target".
            heading = "target" if "target" not in names else "target (drawn)"
            tables["confusion"] = self.confusion.reset_index(names=heading)
        if self.by_repetition is not None:
            tables["by_repetition"] = self.by_repetition
        return tables | {"left_out": self.drawings.left_out}

    def sections(self) -> list[Section]:
        return build_sections(
            self.summary(),
            self.notes,
            self.scores,
            self.confusion,
            self.by_repetition,
            self.drawings.views,
            self.pictures,
            self.method,
            self.intervals,
        )

    def _mean(self, measure: str) -> float | None:
        return float(self.scores[measure].mean()) if measure in self.scores else None

    def _chance_in_context(self) -> float | None:
        if "margin" not in self.scores:
            return None
        drawings = self.scores.dropna(subset="margin").to_dict("records")
        return float(np.mean([1 / (1 + len(list_distractors(row))) for row in drawings]))


def score_drawings(labels: pd.DataFrame, values: np.ndarray, names: list[str]) -> pd.DataFrame:
    """A row a drawing: its labels, its best match and, where they can be known, `MEASURES`.

    `similarity` is to the target. A tie with another object counts against the target.
    """
    column = {name: place for place, name in enumerate(names)}
    rows = []
    for drawing, row in zip(labels.to_dict("records"), values, strict=True):
        score = {"best": names[row.argmax()], "best_similarity": row.max()}
        if (target := column.get(drawing.get("target", ""))) is not None:
            rank = int((row >= row[target]).sum())
            score |= {"similarity": row[target], "rank": rank, "correct": rank == 1}
            others = list_distractors(drawing)
            if others and all(name in column for name in others):
                distractors = [column[name] for name in others]
                score["margin"] = target_margin(row, target, distractors)
                score["correct_in_context"] = row[target] > row[distractors].max()
        rows.append(score)
    scores = pd.concat([labels.filter(_LABELS), pd.DataFrame(rows)], axis=1)
    whole = scores.columns.intersection(["repetition", "rank", "correct", "correct_in_context"])
    return scores.astype(dict.fromkeys(whole, "Int64"))


def _name_makers(scores: pd.DataFrame) -> pd.Series[Any]:
    """One person's drawings are not independent, whichever label names that person."""
    return scores.filter(["pair", "participant", "id"]).astype(object).bfill(axis=1).iloc[:, 0]


def count_confusions(scores: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Counts of best matches, with a row for each target that was drawn and a column an object."""
    scored = scores.dropna(subset="correct")
    counts = pd.crosstab(scored["target"], scored["best"])
    drawn = [name for name in names if name in counts.index]
    return counts.reindex(index=drawn, columns=names, fill_value=0).rename_axis(columns=None)


def tally_by_repetition(scores: pd.DataFrame) -> pd.DataFrame:
    """Each measure's mean at each repetition, with its standard error over pairs.

    Control drawings are left out, since they have had no repetitions.
    """
    scored = scores.dropna(subset=["correct", "repetition"])
    maker = _name_makers(scored)
    scored = scored[mark_unrepeated(scored.assign(pair=maker)) == ""]
    measures = [name for name in MEASURES if name in scored]
    numbers = scored[measures].astype(float)
    by_maker = numbers.groupby([scored["repetition"], maker]).mean().groupby(level=0)
    counts = scored.groupby("repetition").size().rename("n")
    return pd.concat(
        [counts, by_maker.mean(), by_maker.sem().add_suffix("_se")], axis=1
    ).reset_index()
