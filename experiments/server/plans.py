"""A design as the server plays it: for each game, who sends what to whom, under which rules."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from experiments.designs.survey import Question, read_survey
from experiments.study.trials import (
    COLUMNS,
    OPTIONAL,
    TrialTable,
    fill_optional,
    read_trials,
    split_context,
)
from plumbing import InputError, column_key, read_table

from .settings import MAX_TIME_LIMIT, Settings

MAX_OBJECTS = 100
_SWITCHES = ("replies", "undo", "wait_for_submit", "hide_until_submit")
_SEATS = ("sender", "receiver")
_OWN = ("display", *_SWITCHES, "survey")
OBEYED = (*_SEATS, "medium", "feedback", "time_limit", *_OWN)

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "1.0": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False, "0.0": False}
_TIME_LIMITS = {"drawing": 30.0, "text": 120.0}
_IMPLAUSIBLE = 1e-6


@dataclass(frozen=True, slots=True)
class Rules:
    """One trial's settings. With `needs_submit`, nobody answers until the sender is done."""

    medium: str
    shows_words: bool
    feedback: bool
    time_limit: float
    replies: bool
    undo: bool
    needs_submit: bool
    is_hidden: bool


@dataclass(frozen=True, slots=True)
class Trial:
    """One message, and those who get it.

    sender : a seat, or "" where the message is `stored`: a drawing's id, or text
    views : for each of its seats, the objects in their order on that player's screen
    """

    number: int
    repetition: int
    sender: str
    target: str
    views: dict[str, list[str]]
    rules: Rules
    stored: str = ""

    @property
    def receivers(self) -> list[str]:
        return [seat for seat in self.views if seat != self.sender]


@dataclass(frozen=True)
class Plan:
    """One `participant`'s rows of the design. Each player has a seat, and a model has `program`."""

    trials: list[Trial]
    seats: list[str]
    survey: list[Question]
    program: str | None = None

    @property
    def people(self) -> list[str]:
        return [seat for seat in self.seats if seat != self.program]


@dataclass(frozen=True)
class Abilities:
    """What a model can do. A `medium` of None is any."""

    medium: str | None
    sends: bool
    receives: bool
    sends_first: bool


def read_design(source: TrialTable) -> pd.DataFrame:
    """The checked table, by plan and trial, with the server's own columns in one spelling."""
    cells = read_table(source, optional=[*COLUMNS, *OPTIONAL, *_OWN, "game", "sketcher_context"])
    spelled = {}
    if "display" in cells:
        spelled["display"] = cells.choices("display", ("pictures", "words"), optional=True)
    for column in filter(cells.__contains__, _SWITCHES):
        words = {word: str(truth).lower() for word, truth in _TRUTHS.items()} | {"": ""}
        spelled[column] = cells.choices(column, _TRUTHS, optional=True).map(words)
    table = read_trials(cells, played=False, required=("trial", "target"))
    table = table.drop(columns=["correct", "rt", "choice"]).replace({"condition": {"": "main"}})
    table = table.assign(**{column: values.to_numpy() for column, values in spelled.items()})
    is_game = table["group"] == "communication"
    if is_game.all():
        table["simulated"] = False
    elif is_game.any():
        raise InputError(f"{cells.name} mixes games with recognition. Serve each on its own.")
    _check_contexts(table[assign_seats(table)["receiver"] != ""], cells.name)
    table["_plan"] = pd.factorize(table["participant"])[0]
    return table.sort_values(["_plan", "trial"]).drop(columns="_plan")


def assign_seats(design: pd.DataFrame) -> pd.DataFrame:
    """The design with every optional column. In recognition a "viewer" hears from no seat."""
    table = fill_optional(design)
    is_game = (design["group"] == "communication").all()
    return table if is_game else table.assign(sender="", receiver="viewer")


def set_aside_rules(design: pd.DataFrame) -> pd.DataFrame:
    """A design as schema version 1 played it, when no column could set a seat or a rule."""
    ignored = [name for name in design.columns if column_key(name) in OBEYED]
    return design.rename(columns={name: f"unused_{name}" for name in ignored})


def sort_columns(design: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The optional columns that the server obeys, and those that it only passes on."""
    obeyed = {*OBEYED, "sketcher_context"}
    if (design["group"] != "communication").all():
        obeyed = {"medium", "text", "feedback", "time_limit", "display", "survey"}
    optional = [name for name in design.columns if name not in COLUMNS]
    passed = ["repetition", "condition", *(name for name in optional if name not in obeyed)]
    return [name for name in optional if name in obeyed], passed


def list_plans(
    design: pd.DataFrame, name: str, settings: Settings, rng: random.Random, has_words: bool
) -> dict[str, Plan]:
    """The plans, in the order in which they are handed out. `has_words` is for `display`."""
    table = assign_seats(design)
    table = table.assign(**{c: "" for c in (*_OWN, "sketcher_context") if c not in table})
    trials: dict[str, dict[tuple[int, str], Trial]] = defaultdict(dict)
    for row in table.to_dict("records"):
        plan, key = row["participant"], (row["trial"], row["sender"])
        place = f"{name}: trial {row['trial']} of {plan}"
        rules, objects = _read_rules(row, settings, has_words), split_context(row["context"])
        trial = trials[plan].get(key)
        if trial is None:
            trial = trials[plan][key] = _start_trial(row, rules, objects or [row["target"]], rng)
        elif not (row["receiver"] and trial.receivers):
            raise InputError(f"{place} has a row with no receiver beside one with a receiver.")
        if fault := _find_fault(trial, rules, objects):
            raise InputError(f"{place} {fault}.")
        if row["receiver"]:
            trial.views[row["receiver"]] = objects
    surveys = _read_surveys(table, name)
    plans = {
        plan: Plan(list(own.values()), _list_seats(own, f"{name}: {plan}"), surveys[plan])
        for plan, own in trials.items()
    }
    # Groups take turns, so that neither is recruited earlier than the other.
    firsts = design.drop_duplicates("participant")
    groups = firsts.groupby("group")["participant"]
    turn = (groups.cumcount() + 0.5) / groups.transform("size")
    return {plan: plans[plan] for plan in firsts["participant"].iloc[turn.argsort(kind="stable")]}


def seat_model(plan: Plan, can: Abilities, wanted: str | None, place: str) -> Plan:
    """Give a model the `wanted` seat, or else one that it can play, in the role it prefers."""

    def can_play(seat: str) -> bool:
        own = [trial for trial in plan.trials if seat in trial.views]
        has_role = all(can.sends if trial.sender == seat else can.receives for trial in own)
        return has_role and all(can.medium in (None, trial.rules.medium) for trial in own)

    if wanted and wanted not in plan.seats:
        return plan
    if len(plan.seats) < 2:
        raise InputError(f"{place} has one player, and so no seat for a partner.")
    preferred = [plan.trials[0].sender] if can.sends_first else plan.trials[0].receivers
    seats = [wanted] if wanted else [*preferred, *plan.seats]
    seat = next(filter(can_play, seats), None)
    if seat is None:
        roles = " and ".join(["sends"] * can.sends + ["receives"] * can.receives)
        raise InputError(
            f"The partner only {roles} {can.medium or 'messages'}, which does not fit"
            f" {f'seat {wanted}' if wanted else 'any seat'} of {place}."
        )
    # A model answers once, so it needs to be told that a drawing is done.
    trials = [
        replace(trial, rules=replace(trial.rules, needs_submit=True))
        if seat in trial.receivers and trial.rules.medium == "drawing"
        else trial
        for trial in plan.trials
    ]
    return replace(plan, trials=trials, program=seat)


def _read_rules(row: dict[Any, Any], settings: Settings, has_words: bool) -> Rules:
    def is_on(column: str) -> bool:
        return bool(_TRUTHS.get(row[column], getattr(settings, column, False)))

    is_drawn = row["medium"] == "drawing" and bool(row["sender"])
    is_hidden = is_drawn and is_on("hide_until_submit")
    limit = settings.time_limit if pd.isna(row["time_limit"]) else row["time_limit"]
    return Rules(
        row["medium"],
        shows_words=row["display"] == "words" if row["display"] else has_words,
        feedback=bool(pd.isna(row["feedback"]) or row["feedback"]),
        time_limit=limit or _TIME_LIMITS[row["medium"]],
        replies=row["medium"] == "text" and bool(row["sender"]) and is_on("replies"),
        undo=is_drawn and is_on("undo"),
        needs_submit=is_hidden or (is_drawn and is_on("wait_for_submit")) or not row["receiver"],
        is_hidden=is_hidden,
    )


def _start_trial(
    row: dict[Any, Any], rules: Rules, objects: list[str], rng: random.Random
) -> Trial:
    if not row["sender"]:
        stored = row["text" if rules.medium == "text" else "sketch"]
        return Trial(row["trial"], row["repetition"], "", row["target"], {}, rules, stored)
    # With a receiver's order, a sender could give the position instead of the object.
    view = split_context(row["sketcher_context"]) or rng.sample(objects, len(objects))
    return Trial(
        row["trial"], row["repetition"], row["sender"], row["target"], {row["sender"]: view}, rules
    )


def _find_fault(trial: Trial, rules: Rules, objects: list[str]) -> str | None:
    if rules != trial.rules:
        return "has other settings for one receiver than for another"
    if not (trial.sender or trial.stored):
        return "has no text" if rules.medium == "text" else "names no sketch"
    if trial.sender and set(objects) not in (set(), set(trial.views[trial.sender])):
        return "has other objects for one receiver than for another"
    if len(objects) > MAX_OBJECTS:
        return f"has more than {MAX_OBJECTS} objects, the limit"
    if rules.time_limit > MAX_TIME_LIMIT:
        return f"has a time_limit of {rules.time_limit:g}. Give seconds, {MAX_TIME_LIMIT} at most"
    return None


def _list_seats(trials: dict[tuple[int, str], Trial], place: str) -> list[str]:
    latest: dict[str, int] = {}
    for trial in trials.values():
        for seat in trial.views:
            if latest.get(seat) == trial.number:
                raise InputError(f"{place} has {seat} in two trials numbered {trial.number}.")
            latest[seat] = trial.number
    return sorted(latest)


def _read_surveys(table: pd.DataFrame, name: str) -> dict[str, list[Question]]:
    """A game's own survey, or else the table's first."""
    cells = table[table["survey"] != ""].drop_duplicates("participant")
    read = {
        row.survey: read_survey(str(row.survey), f"{name}: the survey of {row.participant}")
        for row in cells.drop_duplicates("survey").itertuples()
    }
    own = zip(cells["participant"], map(read.__getitem__, cells["survey"]), strict=True)
    return defaultdict(lambda: next(iter(read.values()), []), own)


def _check_contexts(table: pd.DataFrame, name: str) -> None:
    contexts = [split_context(context) for context in table["context"].tolist()]
    for row, objects in zip(table.itertuples(), contexts, strict=True):
        if len(objects) < 2:
            raise InputError(
                f"{name}: trial {row.trial} of {row.participant} needs a `context` of two or more"
                " objects joined by |, to choose from."
            )
    rows = zip(contexts, table["target"], table["condition"], strict=True)
    scored = [(shown, target) for shown, target, condition in rows if condition != "attention"]
    positions = {shown.index(target) for shown, target in scored}
    if len(positions) == 1 and math.prod(1 / len(shown) for shown, _ in scored[1:]) < _IMPLAUSIBLE:
        raise InputError(
            f"{name} always has the target at position {positions.pop() + 1} of `context`, which"
            " is the order on the receiver's screen. Shuffle each context."
        )
