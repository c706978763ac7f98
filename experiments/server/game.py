"""The rules of one game. A recognition session is a game whose only player is the viewer."""

import sqlite3
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson

from .connections import Answer, Ink, Move, Point, Refused
from .database import Journal
from .people import Person, Role, earn
from .settings import Settings
from .study import Trial

MAX_STROKES = 2000
MAX_POINTS = 100_000


class Drawing:
    def __init__(self) -> None:
        self.strokes: list[list[Point]] = []
        self._n_points = 0

    def find_new(self, ink: Ink, settings: Settings) -> list[Point]:
        """Those of a message's points that are not here yet, if they can follow the rest."""
        is_known = ink.stroke < len(self.strokes)
        n_held = len(self.strokes[ink.stroke]) if is_known else 0
        new = ink.points[max(0, n_held - ink.offset) :]
        if ink.stroke > len(self.strokes) or ink.offset > n_held or not (is_known or new):
            raise Refused("ink is missing before this")
        if new and ink.stroke < len(self.strokes) - 1:
            raise Refused("this stroke has ended")
        if ink.stroke >= MAX_STROKES or self._n_points + len(new) > MAX_POINTS:
            raise Refused(f"a drawing is limited to {MAX_STROKES} strokes and {MAX_POINTS} points")
        latest = self.strokes[-1][-1][2] if self.strokes else 0.0
        side, limit = settings.canvas, settings.time_limit * 1000
        for x, y, time in new:
            if not (0 <= x <= side and 0 <= y <= side):
                raise Refused("a point lies outside the canvas")
            if not latest <= time <= limit:
                raise Refused("a point's time is out of order or past the limit")
            latest = time
        return new

    def extend(self, stroke: int, points: list[Point]) -> None:
        if stroke == len(self.strokes):
            self.strokes.append([])
        self.strokes[stroke] += points
        self._n_points += len(points)


# Ink drawn just before the limit is still on its way when the limit passes.
_LATE_INK_SECONDS = 1.0

Phase = Literal["loading", "open", "drawn", "feedback"]


@dataclass
class Round:
    """One trial being played. Times are on the study's clock.

    began : the first pen-down or, in recognition, the drawing's appearance
    stopped : when the drawing was submitted, or its time ran out
    """

    trial: Trial
    since: float
    phase: Phase = "loading"
    ready: set[Person] = field(default_factory=set)
    drawing: Drawing = field(default_factory=Drawing)
    began: float | None = None
    stopped: float | None = None
    interrupted: bool = False
    choice: str | None = None
    rt: float | None = None
    bonus: int | None = None


class Game:
    """Each method checks its message in full before it changes anything."""

    def __init__(
        self,
        number: int,
        trials: list[Trial],
        seats: dict[Role, Person],
        settings: Settings,
        journal: Journal,
    ) -> None:
        self.number, self.trials, self.seats = number, trials, seats
        self.settings, self._journal = settings, journal
        self.n_answered = self.n_correct = 0
        self.round = Round(trials[0], journal.now())

    @property
    def is_complete(self) -> bool:
        return self.n_answered == len(self.trials)

    @property
    def can_answer(self) -> bool:
        if self.round.phase == "open" and self.round.began is not None:
            return not (self.settings.needs_submit and "sketcher" in self.seats)
        return self.round.phase == "drawn"

    def resume(self, saved: list[sqlite3.Row], ink: list[sqlite3.Row]) -> None:
        """Go on from this game's rows of the tables `trials` and `ink`."""
        answered = [row for row in saved if row["choice"] is not None]
        self.n_answered, self.n_correct = len(answered), sum(row["correct"] for row in answered)
        current = self.round = Round(self.trials[self.n_answered], self._journal.now())
        for row in saved[self.n_answered :]:
            current.began, current.stopped = row["began"], row["stopped"]
            current.phase = "open" if current.stopped is None else "drawn"
            current.interrupted = True
        for row in ink:
            current.drawing.extend(row["stroke"], orjson.loads(row["points"]))

    def play(self, person: Person, move: Move) -> bool:
        """Make a move, and say whether the players' screens change."""
        if move.trial != self.round.trial.number:
            raise Refused("that is not the current trial")
        if isinstance(move, Ink):
            self._draw(person, move)
            return False
        if isinstance(move, Answer):
            self._answer(person, move.position)
            return True
        if move.type == "ready":
            return self._get_ready(person)
        self._check_pen(person)
        if self.round.began is None:
            raise Refused("nothing has been drawn")
        self._stop_drawing()
        return True

    def advance(self) -> bool:
        """Let time pass, and say whether the players' screens change."""
        now, current = self._journal.now(), self.round
        if current.phase == "feedback" and now >= current.since + self.settings.feedback_time:
            self.round = Round(self.trials[self.n_answered], now)
            return True
        if current.phase == "open" and self._is_past_limit():
            self._stop_drawing()
            return True
        return False

    def note_presence(self, person: Person) -> None:
        """A player has gone or come back."""
        current = self.round
        if current.began is not None and current.phase != "feedback":
            current.interrupted = True
            self._save()
        elif current.phase == "open" and person.role == "viewer":
            # The sketcher cannot start without the viewer, and is not idle meanwhile.
            current.since = self._journal.now()
        news = {"type": "partner", "online": person.link is not None}
        for other in self.seats.values():
            if other is not person:
                other.send(news | {"idleIn": self.idle_time_left(other)})

    def idle_time_left(self, person: Person) -> float | None:
        """Seconds until this player counts as gone, if the game is waiting for them."""
        current = self.round
        is_awaited = {
            "loading": person not in current.ready,
            "open": current.began is None
            and person.role == "sketcher"
            and self.seats["viewer"].link is not None,
            "drawn": person.role == "viewer",
            "feedback": False,
        }[current.phase]
        if not is_awaited:
            return None
        return current.since + self.settings.idle_timeout - self._journal.now()

    def find_dropouts(self) -> list[Person]:
        longest_gone = self._journal.now() - self.settings.reconnect_timeout
        return [
            person
            for person in self.seats.values()
            if (person.link is None and person.offline_since < longest_gone)
            or (person.link is not None and (self.idle_time_left(person) or 0) < 0)
        ]

    def keep_unanswered(self) -> None:
        """Store what was drawn in the trial at which the game was abandoned."""
        if self.round.began is not None and self.round.phase != "feedback":
            self._save(with_strokes=True)

    def _get_ready(self, person: Person) -> bool:
        current = self.round
        current.ready.add(person)
        if current.phase != "loading" or len(current.ready) < len(self.seats):
            return False
        current.phase, current.since = "open", self._journal.now()
        if "sketcher" not in self.seats:
            current.began = current.since
            self._save()
        return True

    def _is_past_limit(self) -> bool:
        began, allowed = self.round.began, self.settings.time_limit + _LATE_INK_SECONDS
        return began is not None and self._journal.now() > began + allowed

    def _check_pen(self, person: Person) -> None:
        if person.role != "sketcher":
            raise Refused("only the sketcher draws")
        if self.round.phase != "open" or self._is_past_limit():
            raise Refused("it is not the time to draw")

    def _draw(self, person: Person, ink: Ink) -> None:
        self._check_pen(person)
        current, viewer = self.round, self.seats["viewer"]
        points = current.drawing.find_new(ink, self.settings)
        if current.began is None:
            current.began, current.interrupted = self._journal.now(), viewer.link is None
            self._save()
            viewer.send({"type": "began", "trial": ink.trial, "canAnswer": self.can_answer})
        place: dict[str, Any] = {"trial": ink.trial, "stroke": ink.stroke}
        if points:
            current.drawing.extend(ink.stroke, points)
            self._journal.put("ink", self.number, ink.stroke, orjson.dumps(points))
            if not self.settings.hide_until_submit:
                viewer.send({"type": "ink", **place, "points": points})
        if ink.end:
            person.send({"type": "saved", **place}, self._journal)

    def _stop_drawing(self) -> None:
        self.round.phase = "drawn"
        self.round.since = self.round.stopped = self._journal.now()
        self._save()

    def _answer(self, person: Person, position: int) -> None:
        current, now = self.round, self._journal.now()
        if person.role != "viewer":
            raise Refused("only the viewer answers")
        if current.began is None or not self.can_answer:
            raise Refused("it is not the time to answer")
        if position >= len(current.trial.context):
            raise Refused("there is no object at that position")
        current.phase, current.since = "feedback", now
        current.choice = current.trial.context[position]
        # Never zero, since analyses take its logarithm.
        current.rt = max(0.001, round(now - current.began, 3))
        correct = current.choice == current.trial.target
        current.bonus = earn(self.settings, correct, current.rt)
        self.n_answered += 1
        self.n_correct += correct
        self._save(with_strokes=True)
        for player in self.seats.values():
            player.bonus += current.bonus
            player.save(self._journal)

    def _save(self, with_strokes: bool = False) -> None:
        current = self.round
        key = self.number, current.trial.number, "sketcher" if "sketcher" in self.seats else ""
        message = orjson.dumps(current.drawing.strokes) if with_strokes else None
        times = current.began, current.stopped, current.interrupted
        self._journal.put("trials", *key, *times, message)
        if current.choice is not None:
            outcome = current.choice, current.choice == current.trial.target, current.rt
            self._journal.put("answers", *key, "viewer", *outcome, current.bonus)
        if with_strokes:
            self._journal.write("DELETE FROM ink WHERE game = ?", self.number)
