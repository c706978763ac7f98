"""Who is at the end of a connection, who plays with whom, and how each game ends."""

import hashlib
import itertools
import re
import secrets
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from .connections import Hello, Link, Message, Move, RateLimit, Refused, Step
from .database import Journal
from .game import Game
from .people import Person, Role, Status
from .screens import end_screen, screen, trial_screen
from .study import Study

CONSENTS_A_SECOND = 10
CONSENTS_IN_A_BURST = 2000

# Safe in a spreadsheet and in a list of `id,amount`.
_PLATFORM_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,127}")


@dataclass
class Visit:
    """One connection. Nothing about it is stored before consent."""

    link: Link
    hello: Hello | None = None
    person: Person | None = None


GameStatus = Literal["playing", "finished", "abandoned"]


@dataclass
class Booking:
    """A row of the table `games`. `name` is the id of the pair or viewer in the export."""

    number: int
    name: str
    plan: str
    status: GameStatus = "playing"


class Schedule:
    """A plan is one pair's or one viewer's trials. An abandoned one is offered again, first."""

    def __init__(self, plans: Collection[str], bookings: list[Booking], journal: Journal) -> None:
        self._rank = {plan: rank for rank, plan in enumerate(plans)}
        self._journal = journal
        self.bookings = {booking.number: booking for booking in bookings}
        taken = {booking.plan for booking in bookings if booking.status != "abandoned"}
        self.free = [plan for plan in plans if plan not in taken]

    def count(self) -> Counter[GameStatus]:
        return Counter(booking.status for booking in self.bookings.values())

    def book(self) -> Booking:
        plan = self.free.pop(0)
        used = {booking.name for booking in self.bookings.values()}
        retries = (f"{plan}-{attempt}" for attempt in itertools.count(2))
        name = plan
        while name in used or (name != plan and name in self._rank):
            name = next(retries)
        booking = Booking(max(self.bookings, default=0) + 1, name, plan)
        self.bookings[booking.number] = booking
        self._journal.put("games", booking.number, name, plan, booking.status)
        return booking

    def close(self, number: int, status: GameStatus) -> None:
        booking = self.bookings[number]
        booking.status = status
        self._journal.write("UPDATE games SET status = ? WHERE number = ?", status, number)
        if status == "abandoned":
            self.free = sorted([*self.free, booking.plan], key=self._rank.__getitem__)


class Lobby:
    """Nothing here awaits, so each event's writes reach the disk together.

    A seat belongs to the browser's token. An id alone, which others may know, opens none.
    """

    def __init__(self, study: Study, journal: Journal, saved: sqlite3.Connection) -> None:
        self.study, self.journal = study, journal
        self.people = [Person(**row) for row in saved.execute("SELECT * FROM people")]
        bookings = [Booking(**row) for row in saved.execute("SELECT * FROM games")]
        self.schedule = Schedule(study.plans, bookings, journal)
        waiting = (person for person in self.people if person.status == "waiting")
        self.waiting = sorted(waiting, key=lambda person: person.since)
        self.games: dict[int, Game] = {}
        self._by_token = {person.token_hash: person for person in self.people}
        self._by_id = {p.platform_id.lower(): p for p in self.people if p.platform_id}
        self._consents = RateLimit(CONSENTS_A_SECOND, CONSENTS_IN_A_BURST)
        self._resume(saved)

    def enter(self, person: Person) -> None:
        if person.status != "reading":
            raise Refused("you have entered already")
        person.change("waiting", self.journal)
        self.waiting.append(person)
        self._seat_waiting()
        if person in self.waiting:
            self.show(person)

    def play(self, person: Person, move: Move) -> None:
        game = self.games.get(person.game or 0)
        if game is None:
            raise Refused("you are not in a game")
        if game.play(person, move):
            self._show_game(game)
            if game.is_complete:
                self._end(game, dropouts=[])

    def note_presence(self, person: Person) -> None:
        """Someone has connected, or lost their connection."""
        person.offline_since = self.journal.now()
        if game := self.games.get(person.game or 0):
            game.note_presence(person)
        self.show(person)

    def tick(self) -> None:
        """Act on every deadline that has passed."""
        for game in list(self.games.values()):
            if dropouts := game.find_dropouts():
                self._end(game, dropouts)
            elif game.advance():
                self._show_game(game)
        self._seat_waiting()

    def show(self, person: Person) -> None:
        """Send the whole of someone's present screen, once it is on disk."""
        if person.link is None:
            return
        now = self.journal.now()
        if person.status == "reading":
            state = screen("instructions")
        elif person.status == "waiting":
            time_left = person.since + self.study.settings.waiting_timeout - now
            state = screen("waiting", timeLeft=time_left)
        elif person.status == "playing":
            state = trial_screen(self.games[person.game or 0], person, self.study, now)
        else:
            state = end_screen(person, self.study)
        person.send(state, self.journal)

    def _show_game(self, game: Game) -> None:
        for person in game.seats.values():
            self.show(person)

    def _seat_waiting(self) -> None:
        earliest = self.journal.now() - self.study.settings.waiting_timeout
        is_over = not self.schedule.free and not self.games
        for person in [p for p in self.waiting if p.since <= earliest or is_over]:
            self.waiting.remove(person)
            person.change("unmatched", self.journal)
            self.show(person)
        roles: list[Role] = ["viewer"] if self.study.is_recognition else ["sketcher", "viewer"]
        present = [person for person in self.waiting if person.link]
        while self.schedule.free and len(present) >= len(roles):
            secrets.SystemRandom().shuffle(roles)
            seats = {role: present.pop(0) for role in roles}
            booking = self.schedule.book()
            for role, person in seats.items():
                self.waiting.remove(person)
                person.game, person.role = booking.number, role
                person.change("playing", self.journal)
            self._show_game(self._open(booking, seats))

    def _open(self, booking: Booking, seats: dict[Role, Person]) -> Game:
        trials = self.study.plans[booking.plan]
        game = Game(booking.number, trials, seats, self.study.settings, self.journal)
        self.games[game.number] = game
        return game

    def _end(self, game: Game, dropouts: list[Person]) -> None:
        del self.games[game.number]
        game.keep_unanswered()
        self.schedule.close(game.number, "abandoned" if dropouts else "finished")
        outcome: Status = "released" if dropouts else "finished"
        for person in game.seats.values():
            person.change("dropped" if person in dropouts else outcome, self.journal)
            self.show(person)

    def _resume(self, saved: sqlite3.Connection) -> None:
        seats: dict[int, dict[Role, Person]] = defaultdict(dict)
        for person in self.people:
            # Everybody gets the whole time-out to find the new server.
            person.offline_since = self.journal.now()
            if person.status == "playing" and person.game and person.role:
                seats[person.game][person.role] = person
        ink = defaultdict(list)
        for row in saved.execute("SELECT * FROM ink ORDER BY rowid"):
            ink[row["game"]].append(row)
        for number, players in seats.items():
            query = "SELECT * FROM trials NATURAL LEFT JOIN answers WHERE game = ? ORDER BY trial"
            trials = saved.execute(query, [number])
            game = self._open(self.schedule.bookings[number], players)
            game.resume(trials.fetchall(), ink[number])

    def receive(self, visit: Visit, message: Message) -> None:
        if isinstance(message, Hello):
            self._greet(visit, message)
        elif visit.hello is None:
            raise Refused("say hello first")
        elif message.type == "consent":
            self._enrol(visit, visit.hello)
        elif visit.person is None:
            raise Refused("consent comes first")
        elif isinstance(message, Step):
            self.enter(visit.person)
        else:
            self.play(visit.person, message)

    def leave(self, visit: Visit) -> None:
        if visit.person and visit.person.link is visit.link:
            visit.person.link = None
            self.note_presence(visit.person)

    def _greet(self, visit: Visit, hello: Hello) -> None:
        if visit.hello:
            raise Refused("you have said hello already")
        visit.hello = hello
        if person := self._by_token.get(_hash(hello.token)):
            self._attach(visit, person)
        elif obstacle := self._find_obstacle(hello):
            _turn_away(visit.link, obstacle)
        else:
            visit.link.send(screen("consent"))

    def _enrol(self, visit: Visit, hello: Hello) -> None:
        if visit.person:
            raise Refused("you have consented already")
        person = self._by_token.get(_hash(hello.token))
        if person is None:
            obstacle = self._find_obstacle(hello) or (None if self._consents.allows() else "busy")
            if obstacle:
                return _turn_away(visit.link, obstacle)
            person = self._register(hello)
        self._attach(visit, person)

    def _register(self, hello: Hello) -> Person:
        people, token_hash = self.people, _hash(hello.token)
        person = self._by_id.get((hello.id or "").lower())
        if person:
            del self._by_token[person.token_hash]
            person.token_hash = token_hash
        else:
            number = people[-1].number + 1 if people else 1
            today = datetime.now(UTC).isoformat(timespec="seconds")
            person = Person(number, token_hash, hello.id, hello.prolific, today)
            people.append(person)
            if hello.id:
                self._by_id[hello.id.lower()] = person
        self._by_token[token_hash] = person
        person.change("reading", self.journal)
        return person

    def _find_obstacle(self, hello: Hello) -> str | None:
        if hello.id is None and self.study.settings.require_id:
            return "no-id"
        if hello.id is not None and not _PLATFORM_ID.fullmatch(hello.id):
            return "bad-id"
        holder = self._by_id.get((hello.id or "").lower())
        # Someone who left during the instructions has no seat, and may start on another device.
        if holder and (holder.status != "reading" or holder.link):
            return "id-used"
        return None if self.schedule.free else "full"

    def _attach(self, visit: Visit, person: Person) -> None:
        if person.link:
            _turn_away(person.link, "moved")
        visit.person, person.link = person, visit.link
        self.note_presence(person)


def _turn_away(link: Link, reason: str) -> None:
    link.send(screen("closed", reason=reason))
    link.close()


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
