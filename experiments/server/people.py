"""A participant, from consent to the end page, and their pay."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from .connections import Link
from .database import Journal
from .settings import Settings

Role = Literal["sketcher", "viewer"]
Status = Literal["reading", "waiting", "playing", "finished", "released", "unmatched", "dropped"]
"""`released`: the partner left. `unmatched`: no game came of the wait. `dropped`: they left."""


@dataclass(eq=False)
class Person:
    """A row of the table `people`, and the connection if there is one."""

    number: int
    token_hash: str
    platform_id: str | None
    from_prolific: bool
    consented_at: str
    status: Status = "reading"
    since: float = 0.0
    game: int | None = None
    role: Role | None = None
    bonus: int = 0

    link: Link | None = field(default=None, init=False)
    offline_since: float = field(default=0.0, init=False)

    def send(self, message: dict[str, Any], journal: Journal | None = None) -> None:
        """Given the journal, the message waits until what it reports is on disk."""
        if self.link:
            self.link.send(message, journal.barrier() if journal else None)

    def change(self, status: Status, journal: Journal) -> None:
        self.status, self.since = status, journal.now()
        self.save(journal)

    def save(self, journal: Journal) -> None:
        journal.put("people", *(getattr(self, one.name) for one in fields(self) if one.init))


def earn(settings: Settings, correct: bool, rt: float) -> int:
    """In thousandths. The speed bonus falls in a straight line, to nothing at the time limit."""
    time_left = max(0.0, 1 - rt / settings.time_limit)
    return round(1000 * correct * (settings.accuracy_bonus + settings.speed_bonus * time_left))


def payable(bonus: int) -> str:
    """A total as it is shown and paid: rounded up to the cent."""
    return f"{math.ceil(bonus / 10) / 100:.2f}"


def bulk_bonuses(people: Iterable[Person]) -> str:
    """Lines of `id,amount`, as Prolific's bulk payment takes them, for those who are done."""
    return "".join(
        f"{person.platform_id},{payable(person.bonus)}\n"
        for person in people
        if person.platform_id and person.bonus and person.status != "playing"
    )
