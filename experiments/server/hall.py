"""The waiting room and the games under way: who plays with whom, and how each game ends."""

import secrets
import sqlite3
from collections import defaultdict

from .journal import Journal
from .messages import Move, Refused
from .people import Person, Role, Status
from .play import Game
from .schedule import Booking, Schedule
from .screens import end_screen, screen, trial_screen
from .study import Study


class Hall:
    """Nothing here awaits, so each event's writes reach the disk together."""

    def __init__(self, study: Study, journal: Journal, saved: sqlite3.Connection) -> None:
        self.study, self.journal = study, journal
        self.people = [Person(**row) for row in saved.execute("SELECT * FROM people")]
        bookings = [Booking(**row) for row in saved.execute("SELECT * FROM games")]
        self.schedule = Schedule(study.plans, bookings, journal)
        waiting = (person for person in self.people if person.status == "waiting")
        self.waiting = sorted(waiting, key=lambda person: person.since)
        self.games: dict[int, Game] = {}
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
            trials = saved.execute("SELECT * FROM trials WHERE game = ? ORDER BY trial", [number])
            game = self._open(self.schedule.bookings[number], players)
            game.resume(trials.fetchall(), ink[number])
