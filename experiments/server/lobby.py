"""Who is at the end of a connection, who plays with whom, and how each game ends."""

import hashlib
import itertools
import re
import secrets
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime

import orjson

from experiments.designs.survey import Question
from plumbing import InputError, say

from .connections import Hello, Link, Ping, RateLimit, Refused, Request, Response, Step
from .database import Journal
from .game import Game, GameStatus
from .partner import ModelProcess, ModelSeat
from .people import Person, Status, warn_of_code
from .screens import end_screen, screen, survey_screen, trial_screen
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
    responses: dict[int, str] = field(default_factory=dict)


@dataclass
class Booking:
    """A row of the table `games`. `name` is the game's `participant` in the export."""

    number: int
    name: str
    plan: str
    status: GameStatus = "playing"


class Schedule:
    """Which plans are free. One that was not played in full is offered again, first."""

    def __init__(self, plans: Collection[str], bookings: list[Booking], journal: Journal) -> None:
        self._rank = {plan: rank for rank, plan in enumerate(plans)}
        self._journal = journal
        self.bookings = {booking.number: booking for booking in bookings}
        taken = {one.plan for one in bookings if one.status in ("playing", "finished")}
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
        if status != "finished":
            self.free = sorted([*self.free, booking.plan], key=self._rank.__getitem__)

    def cancel(self, number: int) -> None:
        """Forget a game that never began."""
        self.close(number, "abandoned")
        del self.bookings[number]
        self._journal.write("DELETE FROM games WHERE number = ?", number)


class Lobby:
    """Nothing here awaits, so each event's writes reach the disk together.

    A seat belongs to the browser's token. An id alone, which others may know, opens none.
    """

    def __init__(
        self,
        study: Study,
        journal: Journal,
        saved: sqlite3.Connection,
        partner: ModelProcess | None = None,
    ) -> None:
        self.study, self.journal, self._partner = study, journal, partner
        self.people = [
            Person(**row) for row in saved.execute("SELECT * FROM people WHERE number > 0")
        ]
        bookings = [Booking(**row) for row in saved.execute("SELECT * FROM games")]
        self.schedule = Schedule(study.plans, bookings, journal)
        waiting = (person for person in self.people if person.status == "waiting")
        self.waiting = sorted(waiting, key=lambda person: person.since)
        self.games: dict[int, Game] = {}
        self._models: dict[int, ModelSeat] = {}
        self._by_token = {person.token_hash: person for person in self.people}
        self._by_id = {p.platform_id.lower(): p for p in self.people if p.platform_id}
        self._consents = RateLimit(CONSENTS_A_SECOND, CONSENTS_IN_A_BURST)
        self._resume(saved)

    def receive(self, visit: Visit, request: Request) -> None:
        person = visit.person
        if isinstance(request, Ping):
            visit.link.send({"type": "pong", "sent": request.sent, "now": self.journal.now()})
        elif isinstance(request, Hello):
            self._greet(visit, request)
        elif visit.hello is None:
            raise Refused("say hello first")
        elif request.type == "consent":
            self._enrol(visit, visit.hello)
        elif person is None:
            raise Refused("consent comes first")
        elif request.type == "enter":
            self._enter(person)
        elif isinstance(request, Response):
            if request.question >= len(self._find_survey(person)):
                raise Refused("there is no such question")
            visit.responses[request.question] = request.answer.strip()
        elif request.type == "finish":
            self._take_survey(person, visit.responses)
        elif not (person.is_seated and person.game and person.role):
            raise Refused("you are not in a game")
        elif isinstance(request, Step):
            self.games[person.game].show_typing(person.role)
        else:
            game = self.games[person.game]
            game.play(person.role, request)
            self._follow(game)

    def leave(self, visit: Visit) -> None:
        if visit.person and visit.person.link is visit.link:
            visit.person.link = None
            self._note_presence(visit.person)

    def tick(self) -> None:
        """Act on every deadline that has passed."""
        for game in list(self.games.values()):
            leavers = self._let_model_act(game) | game.find_leavers()
            if leavers and not game.has_begun:
                self._dissolve(game, leavers)
                continue
            if leavers:
                game.remove(leavers)
            game.advance()
            self._follow(game)
        self._seat_waiting()

    def _let_model_act(self, game: Game) -> dict[str, Status]:
        """A model that fails leaves its game, as a person might."""
        model = self._models.get(game.number)
        try:
            if model and model.seat in game.queues:
                model.act(self.journal.now())
        except (InputError, Refused) as error:
            say(f"The partner has left {self.schedule.bookings[game.number].name}. {error}")
            return {game.plan.program or "": "failed"}
        return {}

    def _close(self, game: Game) -> None:
        del self.games[game.number]
        if model := self._models.pop(game.number, None):
            model.close()

    def _show(self, person: Person) -> None:
        """Send the whole of someone's present screen, once it is on disk."""
        if person.link is None:
            return
        now = self.journal.now()
        if person.is_seated:
            state = trial_screen(self.games[person.game or 0], person, self.study, now)
        elif person.status == "reading":
            state = screen("instructions")
        elif person.status == "waiting":
            time_left = person.since + self.study.settings.waiting_timeout - now
            state = screen("waiting", timeLeft=time_left)
        elif questions := self._find_survey(person):
            state = survey_screen(person, questions)
        else:
            state = end_screen(person, self.study)
        person.send(state, self.journal)

    def _follow(self, game: Game) -> None:
        """Show and record whatever has changed in a game."""
        if not game.stale:
            return
        while game.stale:
            if (seat := game.stale.pop()) != game.plan.program:
                self._show(game.players[seat])
        if game.status != self.schedule.bookings[game.number].status:
            self.schedule.close(game.number, game.status)
        if not game.queues:
            self._close(game)

    def _note_presence(self, person: Person) -> None:
        person.offline_since = self.journal.now()
        if person.is_seated and person.game and person.role:
            self.games[person.game].note_presence(person.role)
            self.games[person.game].stale.add(person.role)
            self._follow(self.games[person.game])
        else:
            self._show(person)

    def _enter(self, person: Person) -> None:
        if person.status != "reading":
            raise Refused("you have entered already")
        person.since = self.journal.now()
        person.change("waiting", self.journal)
        self.waiting.append(person)
        self._seat_waiting()
        if person in self.waiting:
            self._show(person)

    def _seat_waiting(self) -> None:
        earliest = self.journal.now() - self.study.settings.waiting_timeout
        is_over = not self.schedule.free and not self.games
        for person in [p for p in self.waiting if p.since <= earliest or is_over]:
            self.waiting.remove(person)
            person.change("unmatched", self.journal)
            self._show(person)
        present, free = [person for person in self.waiting if person.link], self.schedule.free
        while free and len(present) >= len(self.study.plans[free[0]].people):
            booking = self.schedule.book()
            plan = self.study.plans[booking.plan]
            seats = plan.people
            secrets.SystemRandom().shuffle(seats)
            players = {seat: present.pop(0) for seat in seats}
            self.waiting = [person for person in self.waiting if person not in players.values()]
            if plan.program:
                players[plan.program] = Person(-booking.number, booking.name, None, False, "")
            for seat, person in players.items():
                person.game, person.role, person.is_seated = booking.number, seat, True
                person.change("playing", self.journal)
            self._follow(self._open(booking, players))

    def _open(self, booking: Booking, players: dict[str, Person]) -> Game:
        plan = self.study.plans[booking.plan]
        game = Game(booking.number, plan, players, self.study.settings, self.journal)
        self.games[game.number] = game
        if plan.program and self._partner:
            self._models[game.number] = ModelSeat(
                game, plan.program, self._partner, self.study.settings
            )
        return game

    def _dissolve(self, game: Game, leavers: dict[str, Status]) -> None:
        """Someone never came to the first trial, so the others get their places in line back."""
        self._close(game)
        self.schedule.cancel(game.number)
        self.journal.write("DELETE FROM people WHERE number = ?", -game.number)
        for seat in game.plan.people:
            person = game.players[seat]
            person.game, person.role, person.is_seated = None, None, False
            person.change(leavers.get(seat, "waiting"), self.journal)
            self._show(person)
        self.waiting += [person for person in game.players.values() if person.status == "waiting"]
        self.waiting.sort(key=lambda person: person.since)

    def _find_survey(self, person: Person) -> list[Question]:
        """The questions that someone has yet to answer."""
        if person.survey or person.is_seated or person.status not in ("finished", "released"):
            return []
        return self.study.plans[self.schedule.bookings[person.game or 0].plan].survey

    def _take_survey(self, person: Person, responses: dict[int, str]) -> None:
        answers = {}
        for number, question in enumerate(self._find_survey(person)):
            answer = answers[question.name] = responses.get(number, "")
            is_valid = answer in question.options or not question.options
            if not (is_valid if answer else not question.required):
                raise Refused(f"question {number + 1} needs one of its answers")
        if not answers:
            raise Refused("no survey is due")
        person.survey = orjson.dumps(answers).decode()
        person.save(self.journal)
        self._show(person)

    def _resume(self, saved: sqlite3.Connection) -> None:
        players: dict[int, dict[str, Person]] = defaultdict(dict)
        models = [Person(**row) for row in saved.execute("SELECT * FROM people WHERE number < 0")]
        for person in self.people + models:
            # Everybody gets the whole time-out to find the new server.
            person.offline_since = self.journal.now()
            if person.status in ("waiting", "playing"):
                person.since += self.journal.downtime
                person.save(self.journal)
            if person.game and person.role:
                players[person.game][person.role] = person
        for number, own in players.items():
            if any(person.is_seated for person in own.values()):
                self._open(self.schedule.bookings[number], own).resume(saved)
        for model in self._models.values():
            model.recall(saved)

    def _greet(self, visit: Visit, hello: Hello) -> None:
        if visit.hello:
            raise Refused("you have said hello already")
        visit.hello, visit.link.page = hello, hello.page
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
            warning = warn_of_code([person], self.study.settings)
            if warning and not warn_of_code(people, self.study.settings):
                say(warning)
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
        # After a stall, a page's abandoned attempt can arrive behind its newer one.
        if person.link and person.link.page == visit.link.page:
            person.link.close()
        elif person.link:
            _turn_away(person.link, "moved")
        visit.person, person.link = person, visit.link
        self._note_presence(person)


def _turn_away(link: Link, reason: str) -> None:
    link.send(screen("closed", reason=reason))
    link.close()


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
