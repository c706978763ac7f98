"""A participant, from consent to the end page."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .journal import Journal
from .links import Link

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
        journal.write(
            "INSERT OR REPLACE INTO people VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            self.number,
            self.token_hash,
            self.platform_id,
            self.from_prolific,
            self.consented_at,
            self.status,
            self.since,
            self.game,
            self.role,
            self.bonus,
        )
