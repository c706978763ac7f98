"""What a study is: its settings, their valid values, and the conditions that change them."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

from experiments.study.trials import COLUMNS, MAX_REPETITION, OPTIONAL

from .survey import Question

MAX_PLAYERS = 26
MAX_CONTEXT = 100
MAX_CONDITIONS = 64


@dataclass(frozen=True)
class Valid:
    """A setting's values: some `words`, numbers in a `span`, or else true and false."""

    words: tuple[str, ...] = ()
    span: tuple[int, int] | None = None
    whole: bool = True

    def __contains__(self, value: object) -> bool:
        if isinstance(value, bool):
            return not (self.words or self.span)
        if isinstance(value, int) or (isinstance(value, float) and not self.whole):
            return self.span is not None and self.span[0] <= value <= self.span[1]
        return isinstance(value, str) and value in self.words

    def __str__(self) -> str:
        options = [f'"{word}"' for word in self.words]
        if self.span:
            kind = "a whole number" if self.whole else "a number"
            options.insert(0, f"{kind} from {self.span[0]:,} to {self.span[1]:,}")
        *first, last = options or ["true", "false"]
        return f"{', '.join(first)} or {last}" if first else last


def _setting(default: object, *words: str, **numbers: Any) -> Any:
    return field(default=default, metadata={"valid": Valid(words, **numbers)})


@dataclass(frozen=True)
class Setup:
    """The settings in force. None leaves one to the stimuli, the other settings or the server."""

    players: int = _setting(2, span=(1, MAX_PLAYERS))
    sender: str = _setting("fixed", "fixed", "alternate_trials", "alternate_blocks")
    partners: str = _setting("fixed", "fixed", "each")
    stages: int | None = _setting(None, span=(1, MAX_PLAYERS - 1))
    targets: int | str | None = _setting(None, "all", span=(1, 10_000))
    context_size: int | None = _setting(None, span=(1, MAX_CONTEXT))
    contexts: str | None = _setting(None, "any", "close", "far", "hard")
    blocks: int = _setting(6, span=(1, MAX_REPETITION - 1))
    pre_test: bool = _setting(False)
    post_test: bool = _setting(False)
    control: bool = _setting(False)
    medium: str = _setting("drawing", "drawing", "text")
    display: str | None = _setting(None, "pictures", "words")
    feedback: bool | None = _setting(None)
    time_limit: float | None = _setting(None, span=(1, 600), whole=False)
    replies: bool | None = _setting(None)
    undo: bool | None = _setting(None)
    wait_for_submit: bool | None = _setting(None)
    hide_until_submit: bool | None = _setting(None)

    @property
    def most_stages(self) -> int:
        """How many partners there are for a player to meet."""
        if self.partners == "fixed":
            return 1
        return self.players // 2 if self.sender == "fixed" else self.players - 1


SETTINGS: dict[str, Valid] = {one.name: one.metadata["valid"] for one in fields(Setup)}
DRAWING_RULES = ("undo", "wait_for_submit", "hide_until_submit")
# The server reads these from the design's columns of the same names.
RULES = ("medium", "display", "feedback", "time_limit", "replies", *DRAWING_RULES)
# The columns of a design and of its export. Any other is the researcher's own.
OUR_COLUMNS = {*COLUMNS, *OPTIONAL, *RULES, "sketcher_context", "sets", "survey", "game_condition"}
OUR_COLUMNS |= {"game", "speaker", "word", "plan", "bonus", "interrupted"}
OUR_COLUMNS |= {"planning_time", "drawing_time", "decision_time"}
CHANGEABLE = {
    "between": tuple(name for name in SETTINGS if name != "pre_test"),
    "within": ("context_size", "contexts", *RULES),
}

# A factor's name -> each of its conditions -> the settings which that changes.
Factors = Mapping[str, Mapping[str, Mapping[str, Any]]]


class Condition(NamedTuple):
    """One condition of every factor, by the factor's name, and the settings that result."""

    levels: dict[str, str]
    setup: Setup


@dataclass(frozen=True)
class Study:
    """A study file, once read. `name` stands for it in messages."""

    name: str
    setup: Setup
    between: Factors
    within: Factors
    survey: list[Question]

    def list_games(self) -> list[list[Condition]]:
        """Each kind of game, as the conditions within it."""
        kinds = _cross(Condition({}, self.setup), self.between)
        return [list(_cross(kind, self.within)) for kind in kinds]


def _cross(base: Condition, factors: Factors) -> Iterator[Condition]:
    for names in itertools.product(*factors.values()):
        levels = dict(zip(factors, names, strict=True))
        changes = {key: to for f, name in levels.items() for key, to in factors[f][name].items()}
        yield Condition(base.levels | levels, replace(base.setup, **changes))


def find_conflicts(setup: Setup) -> Iterator[tuple[tuple[str, ...], str]]:
    """Settings that cannot hold together: their names, the likeliest culprit first, and why."""
    if setup.partners == "each" and (setup.players < 4 or setup.players % 2):
        cause = f'partners = "each" needs an even number of players, 4 or more, not {setup.players}'
        yield ("players", "partners"), cause
    elif setup.stages and setup.stages > setup.most_stages:
        fix = "Add players" if setup.partners == "each" else 'Set partners = "each"'
        cause = f"stages is {setup.stages}, but these players allow {setup.most_stages}. {fix}"
        yield ("stages", "players", "partners", "sender"), cause
    if setup.blocks * (setup.stages or setup.most_stages) >= MAX_REPETITION:
        yield ("blocks",), f"a game may have {MAX_REPETITION - 1:,} blocks, over all its stages"
    if setup.players == 1 and setup.sender != "fixed":
        yield ("sender", "players"), 'one player has nobody to alternate with. Set sender = "fixed"'
    if setup.players > 1 and setup.context_size == 1:
        yield ("context_size", "players"), "a receiver needs a context_size of 2 or more"
    shown = setup.context_size or min(setup.players, 2)
    if isinstance(setup.targets, int) and setup.targets < shown:
        cause = (
            f"targets is {setup.targets}, too few to fill a context of {shown}."
            " Raise targets, or lower context_size"
        )
        yield ("targets", "context_size"), cause
    if setup.control and not (setup.pre_test or setup.post_test):
        cause = "control objects appear only in tests. Set pre_test = true or post_test = true"
        yield ("control", "post_test", "pre_test"), cause
