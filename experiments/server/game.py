"""The rules, which are the same for every design.

Each player goes through their own trials in order, and a trial opens once all its players have got
to it. So rooms that share no player run side by side, and roles and partners can change at will.
A game knows a player only as a `Person`, who makes moves and whose link is sent what happens.
"""

import math
import sqlite3
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson

from .connections import Answer, Begin, Ink, Move, Refused
from .database import Journal, read_parts
from .messages import Message
from .people import Person, Status, earn
from .plans import Plan, Trial
from .settings import Settings

# Players who got each other's moves this late were not playing the same trial.
_LATE_SECONDS = 1.0
_CLOCK_ERROR_SECONDS = 0.3
_ROLL_CALL_SECONDS = 5

Phase = Literal["loading", "open", "choosing", "feedback", "cancelled"]
GameStatus = Literal["playing", "finished", "reduced", "abandoned"]
"""`reduced`: someone left, and others played to the end."""


@dataclass(frozen=True)
class Outcome:
    """A receiver's answer. Someone who sends alone has one too, without a choice."""

    choice: str | None
    rt: float
    bonus: float


@dataclass(eq=False)
class Round:
    """A trial as it is played. Times are on the study's clock.

    seats : those of the trial's players who have not left, starting with the one who begins it
    ready : the seats whose pictures have loaded
    seen : when each seat was shown the result, by which time all its moves have come
    shown : when the open trial appeared on the sender's screen
    began : the first pen-down or keystroke, or a stored message's appearance
    stopped : when the message was submitted, or its time ran out
    """

    trial: Trial
    seats: list[str]
    phase: Phase = "loading"
    ready: set[str] = field(default_factory=set)
    seen: dict[str, float] = field(default_factory=dict)
    message: Message = field(default_factory=Message)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    opened: float | None = None
    shown: float | None = None
    began: float | None = None
    stopped: float | None = None
    ended: float | None = None
    interrupted: bool = False

    @property
    def is_live(self) -> bool:
        return self.phase in ("open", "choosing")

    @property
    def is_over(self) -> bool:
        return self.phase in ("feedback", "cancelled")

    def hides_from(self, seat: str) -> bool:
        return self.trial.rules.is_hidden and self.phase == "open" and seat != self.trial.sender

    def can_answer(self, seat: str) -> bool:
        if seat == self.trial.sender or seat in self.outcomes:
            return False
        has_message = bool(self.message.parts or self.trial.stored)
        is_early = self.phase == "open" and has_message and not self.trial.rules.needs_submit
        return is_early or self.phase == "choosing"

    def awaits(self, seat: str) -> str | None:
        """The signal that this seat's page owes, which it sends by itself."""
        if self.phase == "loading":
            return None if seat in self.ready else "ready"
        if self.phase == "feedback":
            return None if seat in self.seen else "seen"
        is_unseen = self.began is None and self.shown is None
        return "shown" if is_unseen and seat == self.seats[0] else None


class Game:
    """Each move is checked in full before it changes anything.

    rounds : each seat's own, in order
    queues : those that each seated player has yet to leave
    stale : the seats whose screens are out of date
    """

    def __init__(
        self,
        number: int,
        plan: Plan,
        players: dict[str, Person],
        settings: Settings,
        journal: Journal,
    ) -> None:
        self.number, self.plan, self.players = number, plan, players
        self._settings, self._journal = settings, journal
        self.all_rounds = [Round(trial, list(trial.views)) for trial in plan.trials]
        self.rounds = {seat: [r for r in self.all_rounds if seat in r.seats] for seat in plan.seats}
        self.queues = {seat: deque(rounds) for seat, rounds in self.rounds.items()}
        self.stale = set(plan.seats)
        self.has_begun = False
        self._awaited_since = dict.fromkeys(plan.seats, journal.now())

    @property
    def status(self) -> GameStatus:
        statuses = {person.status for person in self.players.values()}
        if "playing" in statuses:
            return "playing"
        if "finished" not in statuses:
            return "abandoned"
        return "finished" if len(statuses) == 1 else "reduced"

    def current(self) -> list[Round]:
        return list(dict.fromkeys(queue[0] for queue in self.queues.values()))

    def find_absent(self, current: Round) -> list[str]:
        return [seat for seat in current.seats if self.players[seat].link is None]

    def play(self, seat: str, move: Move) -> None:
        """Make a move. One that comes again, after a lost connection, is passed over."""
        person, current = self.players[seat], self.queues[seat][0]
        if move.n <= person.last_move:
            return
        person.last_move = move.n
        try:
            if move.trial != current.trial.number:
                raise Refused("that is not the current trial")
            self._make(move, seat, current)
        except Refused:
            # The page has shown the move as made.
            self.stale |= set() if isinstance(move, Ink) else {seat}
            raise
        finally:
            if not isinstance(move, Ink) or move.ends:
                person.save(self._journal)
                person.send({"type": "saved", "n": move.n}, self._journal)

    def show_typing(self, seat: str) -> None:
        current = self.queues[seat][0]
        if current.phase == "open" and current.trial.rules.medium == "text":
            self._relay(current, seat, {"type": "typing", "by": seat})

    def advance(self) -> None:
        """Let time pass."""
        now = self._journal.now()
        for seat in list(self.queues):
            self._move_on(seat, now)
        # Nobody starts before all have answered once, so that a dead line wastes no game.
        heads = self.queues.items()
        may_open = self.has_begun or all(seat in queue[0].ready for seat, queue in heads)
        for current in self.current():
            if current.phase == "loading":
                if may_open and current.ready >= set(current.seats):
                    self._open(current)
            elif current.phase == "open" and current.began is not None:
                deadline = current.began + current.trial.rules.time_limit
                if now >= deadline:
                    self._stop(current, deadline)

    def note_presence(self, seat: str) -> None:
        """A player has gone or come back."""
        for current in self.current():
            if seat in current.seats:
                self._touch(current)
                if current.is_live:
                    self._interrupt(current)

    def idle_time_left(self, seat: str) -> float | None:
        """Seconds until this player counts as gone, if the game is waiting for them alone."""
        current = self.queues[seat][0]
        is_first = current.phase == "open" and current.began is None and seat == current.seats[0]
        is_last = current.phase == "choosing" and current.can_answer(seat)
        is_awaited = (is_first or is_last) and not self.find_absent(current)
        if not (is_awaited or current.awaits(seat) in ("ready", "seen")):
            return None
        return self._awaited_since[seat] + self._settings.idle_timeout - self._journal.now()

    def find_leavers(self) -> dict[str, Status]:
        """The seats that are given up, and what becomes of their players."""
        patience, now = self._settings.reconnect_timeout, self._journal.now()
        leavers: dict[str, Status] = {}
        for seat, queue in self.queues.items():
            person = self.players[seat]
            if person.link is not None:
                if (self.idle_time_left(seat) or 0) < 0:
                    leavers[seat] = "failed" if queue[0].phase == "loading" else "dropped"
            elif self.has_begun:
                if now > person.offline_since + patience:
                    leavers[seat] = "dropped"
            elif now > person.offline_since + min(patience, _ROLL_CALL_SECONDS):
                leavers[seat] = "waiting"
        return leavers

    def remove(self, leavers: dict[str, Status]) -> None:
        """Go on without these players, in every trial that still has a sender and a receiver."""
        for seat, status in leavers.items():
            if self.players[seat].status == "playing":
                self.players[seat].change(status, self._journal)
        for seat in leavers:
            left = self.queues[seat]
            if self.players[seat].is_seated and left[0].awaits(seat) == "seen":
                self._interrupt(left[0])  # their last moves may never have come
            self._unseat(seat)
            for current in left:
                current.seats.remove(seat)
                if not current.is_over:
                    self._settle(current)
            self._put_away(left[0])
        self._conclude()
        self.advance()

    def resume(self, saved: sqlite3.Connection) -> None:
        """Go on from what the database holds. Each player is back at their last opened trial."""
        rounds = {(one.trial.number, one.trial.sender): one for one in self.all_rounds}
        for row in saved.execute("SELECT * FROM answers WHERE game = ?", [self.number]):
            outcome = Outcome(row["choice"], row["rt"], row["bonus"])
            rounds[row["trial"], row["sender"]].outcomes[row["receiver"]] = outcome
        for row in saved.execute("SELECT * FROM trials WHERE game = ?", [self.number]):
            current = rounds[row["trial"], row["sender"]]
            for time in ("opened", "shown", "began", "stopped", "ended", "interrupted"):
                setattr(current, time, row[time])
            self.has_begun = True
            if current.ended is None:
                current.phase = "open" if current.stopped is None else "choosing"
                self._interrupt(current)
            else:
                current.phase = "feedback" if current.outcomes else "cancelled"
        query = "SELECT seat, MAX(n) FROM pieces WHERE game = ? GROUP BY seat"
        for seat, n in saved.execute(query, [self.number]):
            self.players[seat].last_move = max(n, self.players[seat].last_move)
        for queue in self.queues.values():
            while any(later.opened is not None for later in list(queue)[1:]):
                queue.popleft()
        for current in self.current():
            key = self._key(current)
            current.message = Message(read_parts(saved, *key))
        self.remove({seat: p.status for seat, p in self.players.items() if not p.is_seated})

    def _make(self, move: Move, seat: str, current: Round) -> None:
        now, sender = self._journal.now(), current.trial.sender
        if move.type in ("ready", "seen"):
            if move.type == "ready":
                current.ready.add(seat)
            elif current.awaits(seat) == "seen":
                current.seen[seat] = now
            return self.advance()
        if current.opened is None:
            raise Refused("the trial has not opened")
        # A page times its own moves, on the study's clock, so a slow line changes no time.
        at = min(max(move.at, current.began or current.shown or current.opened), now)
        is_unsure = move.late or abs(at - move.at) > _CLOCK_ERROR_SECONDS
        if isinstance(move, Answer):
            self._answer(current, seat, move.position, at)
        elif move.type == "shown":
            if current.awaits(seat) != "shown":
                return None
            current.shown, current.began = at, None if sender else at
            self._save(current)
        elif seat != sender and not (current.trial.rules.replies and move.type == "say"):
            raise Refused("only the sender may do that")
        elif move.type == "begin":
            if current.began is None:
                current.began = at
                self._save(current)
                self._relay(current, seat, {"type": "begin", "began": at}, self._journal)
        elif current.began is None:
            raise Refused("the message has not begun")
        elif move.type == "submit":
            if current.phase == "open":
                self._stop(current, at)
        else:
            self._add(current, seat, move, at)
        if isinstance(move, Begin | Answer):
            self.players[seat].note_device(move.device)
        if is_unsure or max(now - at, at - (current.ended or at)) > _LATE_SECONDS:
            self._interrupt(current)
        return None

    def _add(self, current: Round, seat: str, move: Move, at: float) -> None:
        rules, began, stopped = current.trial.rules, current.began or 0, current.stopped
        # The time limit is the message's to judge, point by point.
        was_submitted = stopped is not None and stopped < min(at, began + rules.time_limit)
        if was_submitted or seat in current.outcomes:
            raise Refused("the message is over")
        piece = current.message.check(
            move, seat, round(at - began, 3), rules, self._settings.canvas
        )
        current.message.add(piece)
        self._journal.put("pieces", *self._key(current), seat, move.n, orjson.dumps(piece))
        self._relay(current, seat, piece)

    def _answer(self, current: Round, seat: str, position: int, at: float) -> None:
        trial = current.trial
        if current.began is None or not current.can_answer(seat):
            raise Refused("it is not your turn to answer")
        if position >= len(trial.views[seat]):
            raise Refused("there is no object at that position")
        self._record(current, seat, trial.views[seat][position], at - current.began)
        self.stale.add(seat)
        self._settle(current)
        self._conclude()

    def _record(self, current: Round, seat: str, choice: str | None, seconds: float) -> None:
        # Never zero, since analyses take its logarithm.
        rt, correct = max(0.001, round(seconds, 3)), choice == current.trial.target
        bonus = earn(self._settings, correct, rt / current.trial.rules.time_limit)
        current.outcomes[seat] = Outcome(choice, rt, bonus)
        row = seat, choice, correct if choice else None, rt, bonus
        self._journal.put("answers", *self._key(current), *row)

    def _open(self, current: Round) -> None:
        if not self.find_absent(current):
            current.phase, current.opened, self.has_begun = "open", self._journal.now(), True
            self._save(current)
            self._touch(current)

    def _stop(self, current: Round, at: float) -> None:
        current.phase, current.stopped = "choosing", at
        self._save(current)
        self._touch(current)
        if not current.trial.receivers:
            self._record(current, "", None, at - (current.began or 0))
            self._settle(current)
            self._conclude()

    def _settle(self, current: Round) -> None:
        """End the round if its sender has gone, or no answer is left to come."""
        sender = current.trial.sender
        has_sender = not sender or sender in current.seats
        if has_sender and set(current.seats) - {sender, *current.outcomes}:
            return self._touch(current)
        current.phase = "feedback" if current.outcomes else "cancelled"
        self._touch(current)
        if current.opened is None:
            return None
        current.ended = self._journal.now()
        self._save(current)
        for seat in current.trial.views:
            self.players[seat].bonus += self.count_earned(current, seat)
            self.players[seat].save(self._journal)
        return None

    @staticmethod
    def count_earned(current: Round, seat: str) -> float:
        """A receiver earns by their own answer, and a sender by the mean of all."""
        is_sender = seat == current.trial.sender
        bonuses = [one.bonus for by, one in current.outcomes.items() if is_sender or by == seat]
        return sum(bonuses) / max(1, len(bonuses))

    def _conclude(self) -> None:
        """Settle the status of those with nothing left to play, even if they look no further."""
        for seat, queue in self.queues.items():
            if self.players[seat].status == "playing" and all(one.is_over for one in queue):
                status: Status = "finished" if self.rounds[seat][-1].outcomes else "released"
                self.players[seat].change(status, self._journal)

    def _move_on(self, seat: str, now: float) -> None:
        queue, pause = self.queues[seat], self._settings.feedback_time
        while queue[0].phase == "cancelled" or now >= queue[0].seen.get(seat, math.inf) + pause:
            left = queue.popleft()
            self.stale.add(seat)
            self._awaited_since[seat] = now
            if not queue:
                self._unseat(seat)
            self._put_away(left)
            if not queue:
                return

    def _unseat(self, seat: str) -> None:
        del self.queues[seat]
        self.players[seat].is_seated = False
        self.players[seat].save(self._journal)
        self.stale.add(seat)

    def _put_away(self, left: Round) -> None:
        """Once nobody can add to a message, its pieces become one value."""
        if left.is_over and left.message.parts and left not in self.current():
            key, where = self._key(left), "WHERE game = ? AND trial = ? AND sender = ?"
            parts = orjson.dumps(left.message.parts)
            self._journal.write(f"UPDATE trials SET message = ? {where}", parts, *key)
            self._journal.write(f"DELETE FROM pieces {where}", *key)
            left.message = Message()

    def _touch(self, current: Round) -> None:
        """Show the round afresh to those who are at it, and start their idle time anew."""
        for seat in current.seats:
            if seat in self.queues and self.queues[seat][0] is current:
                self.stale.add(seat)
                self._awaited_since[seat] = self._journal.now()

    def _relay(
        self, current: Round, by: str, news: dict[str, Any], journal: Journal | None = None
    ) -> None:
        news = {**news, "trial": current.trial.number, "now": self._journal.now()}
        if "by" in news:
            news["by"] = self.plan.seats.index(by)
        for seat in current.seats:
            if seat != by and (news["type"] == "begin" or not current.hides_from(seat)):
                self.players[seat].send(news | {"canAnswer": current.can_answer(seat)}, journal)

    def _interrupt(self, current: Round) -> None:
        if not current.interrupted:
            current.interrupted = True
            self._save(current)

    def _key(self, current: Round) -> tuple[int, int, str]:
        return self.number, current.trial.number, current.trial.sender

    def _save(self, current: Round) -> None:
        self._journal.write(
            "INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT"
            " (game, trial, sender) DO UPDATE SET (shown, began, stopped, ended, interrupted)"
            " = (?5, ?6, ?7, ?8, ?9)",
            *self._key(current),
            *(current.opened, current.shown, current.began, current.stopped, current.ended),
            current.interrupted,
        )
