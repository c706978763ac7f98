"""`observe`: a design, played by model viewers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.reporting import plural
from experiments.study.exclusions import Exclude, read_exclusions
from experiments.study.messages import Messages, load_messages
from experiments.study.objects import Objects, list_objects, read_needed
from experiments.study.resemblance import centre_objects, measure_resemblance
from experiments.study.trials import COLUMNS, OPTIONAL, TrialSource, read_trials, split_context
from plumbing import InputError, check_choice, name_some, progress, say, write_table
from sketches import Labelling, Sketch, Sketches
from vision import Encoder, Features, standardize

from .player import Turn, play_trial
from .viewers import Appearance, Learner, ModelViewer, Prior

VIEWERS = ("learning", "static")
MAX_TRIALS_A_VIEWER = 1000
_SEAT = "the model viewer"


@dataclass(frozen=True, repr=False)
class Observed:
    """The design with a model's answers, labelled simulated. `behavior` reads `trials`."""

    title: str
    trials: pd.DataFrame
    notes: list[str]

    @property
    def accuracy(self) -> pd.DataFrame:
        """The share right on repeated objects: a row a group, a column a repetition."""
        repeated = self.trials[~self.trials["condition"].isin(["control", "attention"])]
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

    design : a trial table whose `sketch` column names the drawings
    sketches : the drawings, or their features
    viewer : "static" keeps to its prior, and "learning" corrects it from feedback
    objects : a folder of the objects' pictures, for the prior. By default the prior comes from
        the first drawings of all pairs but the one on the screen.
    learner : how the learning viewer learns
    encoder, cluster : the network that sees the drawings, and where it runs
    labelling : where the drawings' labels come from
    exclude : pairs or participants to leave out, as names or a file
    rng : the seed, which only breaks ties
    """
    check_choice("viewer", viewer, VIEWERS)
    learner = (learner or Learner()) if viewer == "learning" else None
    encoder, excluded = encoder or Encoder(), read_exclusions(exclude)
    trials = read_trials(design, played=False, exclude=excluded)
    shown = _select_shown(trials)
    pictures = None if objects is None else read_needed(objects, set(list_objects(shown)))
    drawings = load_messages(sketches, encoder, labelling, keep_blank=True, cluster=cluster)
    first = _find_first(drawings, shown)
    first = first[~first["pair"].isin(excluded)]
    notes = _check_strangers(first, shown) if pictures is None else []
    if n_unshown := len(trials) - len(shown):
        notes.append(f"Left unanswered, for lack of a drawing: {plural(n_unshown, 'trial')}.")
    appearances, prior = _look(drawings, shown, first, pictures, learner, encoder)
    if learner is not None and not shown["block"].any():
        notes.append("Nothing was learnt: feedback is used between repetitions, and there is one.")
    elif learner and learner.subsets and all(len(a.vectors) == 1 for a in appearances.values()):
        notes.append("The input offers no subsets of strokes, so only whole drawings were learnt.")
    choice = _play(shown, appearances, prior, learner, rng).reindex(trials.index)

    # What people left in further columns of a played table is not the model's.
    played = trials if trials["correct"].isna().all() else trials.filter([*COLUMNS, *OPTIONAL])
    played = played.assign(
        correct=(choice == trials["target"]).astype("Int64").mask(choice.isna()),
        rt=np.nan,
        choice=choice.fillna(""),
        simulated=True,
        viewer=viewer,
    )
    source = "other pairs' first drawings" if pictures is None else "object pictures"
    viewers = plural(shown["seat"].nunique(), f"{viewer} viewer")
    return Observed(f"{viewers} (simulated), with a prior from {source}", played, notes)


def split_strokes(sketch: Sketch) -> list[Sketch]:
    """The earlier and the later half of a drawing. Either may be all that is drawn next time."""
    strokes = range(len(sketch.strokes))
    middle = len(strokes) // 2
    return [sketch.without(*gone) for gone in (strokes[middle:], strokes[:middle]) if middle]


def _select_shown(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials to answer, in order, with each one's `seat` and `block`, and if it `teaches`."""
    is_heard = trials["receiver"] != "" if "receiver" in trials else True
    seats = list(trials.filter(["participant", "receiver"]))
    shown = trials[(trials["sketch"] != "") & is_heard].sort_values([*seats, "trial"])
    if shown.empty:
        raise InputError("The design shows no drawings: its `sketch` column is empty or absent.")
    seat = shown.groupby(seats).ngroup()
    if (lengths := shown.groupby(seat)["trial"].transform("size")).max() > MAX_TRIALS_A_VIEWER:
        raise InputError(
            f"{shown['participant'][lengths.idxmax()]} has {lengths.max():,} trials; the limit for"
            f" one model viewer is {MAX_TRIALS_A_VIEWER:,}."
        )
    # A block is a run of one repetition. An attention check joins that of the trial before it.
    is_real = shown["condition"] != "attention"
    starts = shown["repetition"][is_real].groupby(seat).diff().fillna(0) != 0
    block = starts.reindex(shown.index, fill_value=False).groupby(seat).cumsum()
    # Feedback in a viewer's last block comes too late to be used.
    teaches = is_real & (block < block.groupby(seat).transform("max"))
    if "feedback" in shown:
        teaches &= shown["feedback"].fillna(True).astype(bool)
    return shown.assign(seat=seat, block=block, teaches=teaches)


def _find_first(drawings: Messages, shown: pd.DataFrame) -> pd.DataFrame:
    """`pair` and `target` of every drawing at the first repetition, by id."""
    labels = drawings.labels.set_index("id")
    absent = shown[~shown["sketch"].isin(labels.index)]
    if len(absent):
        row, count = absent.iloc[0], plural(absent["sketch"].nunique(), "drawing")
        raise InputError(
            f"Trial {row['trial']} of {row['participant']} shows {row['sketch']!r}, which is not"
            f" among the sketches ({count} of the design missing in all). The sketches have ids"
            f" such as {name_some(labels.index, 2)}."
        )
    makers = ["pair", "target"]
    planned = shown[shown["condition"] != "attention"].drop_duplicates("sketch")
    planned = planned.set_index("sketch")[[*makers, "repetition"]]
    own = labels.reindex(columns=planned.columns).dropna()
    both = planned.index.intersection(own.index)
    if own.loc[both, makers].ne(planned.loc[both, makers]).any(axis=None):
        # Under another name, the pair under test could pass for a stranger.
        say("The sketches' labels differ from the design's, so only the design's are used.")
        own = own[:0]
    known = pd.concat([planned, own[~own.index.isin(both)]])
    first = known.loc[known["repetition"] == known["repetition"].min(), makers]
    return first[~labels["blank"][first.index]]


def _check_strangers(first: pd.DataFrame, shown: pd.DataFrame) -> list[str]:
    """A note on the trials whose target no other pair has drawn, or an error if that is all."""
    makers = first.groupby("target")["pair"].agg(set).to_dict()
    tests = shown[["pair", "target"]].to_numpy()
    n_unknown = sum(makers.get(target, set()) <= {pair} for pair, target in tests)
    if n_unknown == len(shown):
        raise InputError(
            "No target has a first drawing by another pair, so the viewer would have no prior."
            " Give `objects=`, a folder of the objects' pictures, or more pairs' sketches."
        )
    note = (
        f"In {plural(n_unknown, 'trial')} no other pair had drawn the target, so the prior was"
        " neutral about it. `objects=` gives every object a prior."
    )
    return [note] if n_unknown else []


def _look(
    drawings: Messages,
    shown: pd.DataFrame,
    first: pd.DataFrame,
    pictures: Mapping[str, np.ndarray] | None,
    learner: Learner | None,
    encoder: Encoder,
) -> tuple[dict[str, Appearance], Prior]:
    """Embed what this viewer and its prior need, and no more."""
    resemblance, objects = {}, None
    if pictures is not None and drawings.has_originals:
        table = measure_resemblance(drawings.only(set(shown["sketch"])), pictures).table
        resemblance = table.fillna(0).to_dict("index")
    needed = drawings.only({*shown["sketch"], *first.index})
    ids, matrix = pd.Index(needed.labels["id"]), np.zeros((len(needed), 0), np.float32)
    if learner is not None or not resemblance:
        features = needed.embed()
        matrix = _normalise(features.matrix)
        if pictures is not None and not resemblance:
            # `measure_resemblance` would centre on all drawings, the pair's own and later ones too.
            embedded = encoder.matching(features.provenance).embed(pictures.values())
            objects = dict(zip(pictures, centre_objects(standardize(embedded)), strict=True))
    vectors = dict(zip(ids, matrix[:, None], strict=True))
    if learner is not None and learner.subsets:
        teaching = drawings.only(set(shown["sketch"][shown["teaches"]]))
        if halves := [half for sketch in teaching.read() for half in split_strokes(sketch)]:
            say(f"Also learning from {plural(len(halves), 'subset')} of strokes.")
            renamed = (replace(half, id=str(row), labels={}) for row, half in enumerate(halves))
            rows = _normalise(drawings.medium.embed(renamed, len(halves)).matrix)
            for half, row in zip(halves, rows, strict=True):
                vectors[half.id] = np.vstack([vectors[half.id], row])
    appearances = {name: Appearance(vectors[name], resemblance.get(name)) for name in ids}
    return appearances, Prior(matrix[ids.get_indexer(first.index)], first, objects)


def _normalise(matrix: np.ndarray) -> np.ndarray:
    rows = standardize(matrix)
    rows[np.isnan(rows[:, 0])] = 0  # a blank's features may all be equal
    return rows


def _play(
    shown: pd.DataFrame,
    appearances: Mapping[str, Appearance],
    prior: Prior,
    learner: Learner | None,
    rng: int | np.random.Generator,
) -> pd.Series[str]:
    """Each trial's choice. A message is the id of a drawing."""
    # Checks draw last, so that their presence changes no other trial's tie-break.
    luck = np.empty(len(shown))
    order = np.argsort(shown["condition"].to_numpy() == "attention", kind="stable")
    luck[order] = np.random.default_rng(rng).random(len(shown))
    contexts = {cell: tuple(split_context(cell)) for cell in shown["context"].unique()}
    plan = shown[["context", "pair", "block", "target", "sketch", "teaches"]].to_numpy()
    choices = []
    for rows in progress(shown.groupby("seat").indices.values(), "Viewing", unit="viewers"):
        viewer = ModelViewer(appearances.__getitem__, prior, learner, iter(luck[rows]).__next__)
        for context, pair, block, target, sketch, teaches in plan[rows]:
            turn = Turn(contexts[context], pair, (_SEAT,), block)
            trial = play_trial({_SEAT: viewer}, turn, target, sketch, feedback=teaches)
            choices.append(trial.choices[_SEAT])
    return pd.Series(choices, shown.index)
