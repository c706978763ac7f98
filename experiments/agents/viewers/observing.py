"""`observe`: a design, played by model viewers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.analyses.match.pictures import Objects, read_objects
from experiments.reporting import plural
from experiments.study.exclusions import Exclude, read_exclusions
from experiments.study.trials import COLUMNS, TrialSource, read_trials
from plumbing import InputError, check_choice, name_some, write_table
from sketches import Labelling, Sketches
from vision import Encoder, Features

from .drawings import Drawings
from .eyes import Eyes, open_eyes
from .learning import Learner
from .playing import number_blocks, play

VIEWERS = ("learning", "static")
MAX_TRIALS_A_VIEWER = 1000


@dataclass(frozen=True, repr=False)
class Observed:
    """The design with a model's answers, labelled simulated. `behavior` reads `trials`."""

    title: str
    trials: pd.DataFrame
    notes: list[str]

    @property
    def accuracy(self) -> pd.DataFrame:
        """The share right on repeated objects: a row a group, a column a repetition."""
        repeated = self.trials[self.trials["condition"] == "repeated"]
        cells = (
            repeated["correct"].astype(float).groupby([repeated["group"], repeated["repetition"]])
        )
        return cells.mean().unstack()

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the trial table as CSV."""
        write_table(self.trials, path, "observe", overwrite=overwrite)
        return Path(path)

    def __repr__(self) -> str:
        table = self.accuracy.rename_axis(index=None).to_string(float_format="{:.2f}".format)
        shown = [f"Accuracy on repeated objects:\n{table}"] * bool(len(self.accuracy))
        return "\n".join([self.title, *shown, *self.notes])


def observe(
    design: TrialSource,
    sketches: Sketches | Features,
    *,
    viewer: str = "learning",
    objects: Objects | None = None,
    learner: Learner | None = None,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    exclude: Exclude = None,
    cluster: str | None = None,
    rng: int | np.random.Generator = 0,
) -> Observed:
    """Have a model answer every trial of a design, as each of its participants in turn.

    The prior comes from `objects`, a folder of pictures, or else from the first drawings of all
    pairs but the one on the screen. The `static` viewer keeps to it; the `learning` viewer
    corrects it from feedback, as `learner` says. `rng` only breaks ties.
    """
    check_choice("viewer", viewer, VIEWERS)
    learner = (learner or Learner()) if viewer == "learning" else None
    excluded = read_exclusions(exclude)
    trials = read_trials(design, played=False, exclude=excluded)
    shown = _select_shown(trials)
    pictures = None if objects is None else _read_pictures(objects, shown)
    drawings = Drawings(sketches, shown, encoder or Encoder(), labelling, cluster)
    first = drawings.find_first(shown)
    first = first[~first["pair"].isin(excluded)]
    if pictures is None:
        _check_strangers(first, shown)
    eyes = open_eyes(drawings, shown, first, pictures, learner)
    answers = play(shown, eyes, learner, np.random.default_rng(rng))

    # What people left in further columns of a played table is not the model's.
    played = trials if trials["correct"].isna().all() else trials[list(COLUMNS)]
    choice = answers["choice"].reindex(trials.index)
    played = played.assign(
        correct=(choice == trials["target"]).astype("Int64").mask(choice.isna()),
        rt=np.nan,
        choice=choice.fillna(""),
        simulated=True,
        viewer=viewer,
    )
    prior = "other pairs' first drawings" if pictures is None else "object pictures"
    viewers = plural(shown["participant"].nunique(), f"{viewer} viewer")
    notes = _list_notes(trials, shown.join(answers["knows"]), eyes, learner)
    return Observed(f"{viewers} (simulated), with a prior from {prior}", played, notes)


def _select_shown(trials: pd.DataFrame) -> pd.DataFrame:
    shown = trials[trials["sketch"] != ""].sort_values(["participant", "trial"])
    if shown.empty:
        raise InputError("The design names no drawings: its `sketch` column is empty or absent.")
    lengths = shown["participant"].value_counts()
    if lengths.max() > MAX_TRIALS_A_VIEWER:
        raise InputError(
            f"{lengths.idxmax()} has {lengths.max():,} trials; the limit for one model viewer is"
            f" {MAX_TRIALS_A_VIEWER:,}."
        )
    return shown.assign(block=number_blocks(shown))


def _read_pictures(objects: Objects, shown: pd.DataFrame) -> dict[str, np.ndarray]:
    """Only the design's objects, since a stimuli folder may hold thousands."""
    pictures = read_objects(objects)
    needed = {name for context in shown["context"].unique() for name in context.split("|")}
    if missing := sorted(needed - set(pictures)):
        raise InputError(
            f"The design's objects {name_some(missing)} have no picture."
            f" There are pictures of {name_some(pictures)}."
        )
    return {name: pictures[name] for name in sorted(needed)}


def _check_strangers(first: pd.DataFrame, shown: pd.DataFrame) -> None:
    makers = first.groupby("target")["pair"].agg(set).to_dict()
    tests = shown[["pair", "target"]].drop_duplicates().itertuples(index=False)
    if not any(makers.get(target, set()) - {pair} for pair, target in tests):
        raise InputError(
            "No target has a first drawing by another pair, so the viewer would have no prior."
            " Give --objects, a folder of the objects' pictures, or more pairs' sketches."
        )


def _list_notes(
    trials: pd.DataFrame, shown: pd.DataFrame, eyes: Eyes, learner: Learner | None
) -> list[str]:
    notes = []
    if n_unshown := len(trials) - len(shown):
        notes.append(f"Left unanswered, for lack of a drawing: {plural(n_unshown, 'trial')}.")
    if n_unknown := int((~shown["knows"]).sum()):
        notes.append(
            f"In {plural(n_unknown, 'trial')} no other pair had drawn the target, so the prior was"
            " neutral about it. --objects gives every object a prior."
        )
    if learner is not None and not shown["block"].any():
        notes.append("Nothing was learnt: feedback is used between repetitions, and there is one.")
    elif learner is not None and learner.subsets and not eyes.subsets:
        notes.append("The input offers no subsets of strokes, so only whole drawings were learnt.")
    return notes
