"""A participant, from consent to the end page, and their pay."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from .connections import Link
from .database import Journal
from .settings import Settings

Status = Literal[
    "reading", "waiting", "playing", "finished", "released", "unmatched", "failed", "dropped"
]
"""`released`: their partners left. `unmatched`: no game came of the wait. `failed`: the pictures
never loaded. `dropped`: they left."""

_PROLIFIC_ID = re.compile(r"[0-9a-f]{24}", re.IGNORECASE)


@dataclass(eq=False)
class Person:
    """A row of the table `people`, and the connection if there is one.

    number : from 1. A model has a row too, under the negative of its game's number
    role : their seat in their game
    is_seated : whether they are at a trial, if only to see the result of their last
    last_move : the number of the last move that came from their page
    devices : what they drew, typed and chose with, joined by |
    survey : their answers by question, as JSON
    """

    number: int
    token_hash: str
    platform_id: str | None
    from_prolific: bool
    consented_at: str
    status: Status = "reading"
    since: float = 0.0
    game: int | None = None
    role: str | None = None
    bonus: float = 0.0
    is_seated: bool = False
    last_move: int = 0
    devices: str = ""
    survey: str | None = None

    link: Link | None = field(default=None, init=False)
    offline_since: float = field(default=0.0, init=False)

    def send(self, message: dict[str, Any], journal: Journal | None = None) -> None:
        """Given the journal, the message waits until what it reports is on disk."""
        if self.link:
            self.link.send(message, journal.barrier() if journal else None)

    def note_device(self, device: str | None) -> None:
        self.devices = "|".join(sorted({*self.devices.split("|"), device or ""} - {""}))

    def change(self, status: Status, journal: Journal) -> None:
        self.status = status
        self.save(journal)

    def save(self, journal: Journal) -> None:
        journal.put("people", *(getattr(self, one.name) for one in fields(self) if one.init))


def earn(settings: Settings, correct: bool, share_of_limit: float) -> float:
    """The speed bonus falls in a straight line, to nothing at the time limit."""
    return correct * (settings.accuracy_bonus + settings.speed_bonus * max(0, 1 - share_of_limit))


def payable(bonus: float) -> str:
    """A total as it is shown and paid: rounded up to the cent."""
    return f"{math.ceil(round(bonus * 100, 9)) / 100:.2f}"


def find_try_outs(people: Sequence[Person]) -> list[Person]:
    """In a study that Prolific sent people to, those whose ids it would not know."""

    def likeness(person: Person) -> int:
        return person.from_prolific and 1 + bool(_PROLIFIC_ID.fullmatch(person.platform_id or ""))

    best = max(map(likeness, people), default=0)
    return [person for person in people if person.platform_id and likeness(person) < best]


def bulk_bonuses(people: Sequence[Person]) -> str:
    """Lines of `id,amount`, as Prolific's bulk payment takes them, for those who are done."""
    others = set(find_try_outs(people))
    return "".join(
        f"{person.platform_id},{payable(person.bonus)}\n"
        for person in people
        if person.platform_id
        and person.bonus
        and person.status != "playing"
        and person not in others
    )


def warn_of_code(people: Sequence[Person], settings: Settings) -> str | None:
    """A warning, if people from Prolific are sent back with a code that it cannot know."""
    if settings.completion_code or not any(person.from_prolific for person in people):
        return None
    return (
        "People from Prolific are sent back with a generated code, which Prolific will call wrong."
        " Serve with your study's own as `completion_code=`, and approve those who had this one."
    )
