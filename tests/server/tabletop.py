"""The server's logic and database without its sockets, on a clock that tests move by hand."""

import asyncio
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from experiments import export
from experiments.server.connections import Link, parse_request
from experiments.server.database import Journal, open_for_serving
from experiments.server.lobby import Lobby, Visit
from experiments.server.settings import check_options
from experiments.server.study import open_study, read_materials

LINE = [[10.0, 10.0, 0.0], [50.0, 80.0, 40.0], [120.5, 90.0, 90.0]]


class RecordingLink(Link):
    def __init__(self, heard):
        super().__init__()
        self.heard = heard

    def send(self, message, after=None):
        if not self.closed:
            self.heard.append(json.loads(json.dumps(message)))


class Player:
    """Does by itself what a page does, unless its pictures never load."""

    def __init__(self, study, id=None, token=None, prolific=False, loads=True):
        self.study, self.heard, self.loads, self.n = study, [], loads, 0
        self.hello = {"token": token or secrets.token_hex(16), "id": id, "prolific": prolific}
        self._answered = None
        study.players.append(self)
        self.connect()

    @property
    def state(self):
        return next(message for message in reversed(self.heard) if message["type"] == "state")

    @property
    def is_sender(self):
        return self.state["sender"] == self.state["me"]

    def connect(self):
        self.visit = Visit(RecordingLink(self.heard))
        self.say("hello", page=secrets.token_hex(4), **self.hello)

    def disconnect(self):
        self.visit.link.close()
        self.study.lobby.leave(self.visit)

    def say(self, type, **fields):
        self.study.lobby.receive(self.visit, parse_request(json.dumps({"type": type, **fields})))
        self.study.settle()
        return self

    def move(self, type, ago=0, **fields):
        self.n = max(self.n, self.state.get("saved", 0)) + 1
        at = self.study.lobby.journal.now() - ago
        self.say(type, **{"trial": self.state["trial"], "n": self.n, "at": at} | fields)

    def draw(self, points=LINE, ago=0, starts=True, ends=True):
        self.move("begin", ago=ago, device="mouse")
        self.move("ink", ago=ago, points=points, starts=starts, ends=ends)

    def write(self, text="the odd one"):
        if self.is_sender:
            self.move("begin", device="keyboard")
        self.move("say", text=text)

    def pick(self, sender, right=True, **fields):
        target = sender.state["objects"][sender.state["target"]]
        position = self.state["objects"].index(target)
        self.move("answer", position=position if right else (position + 1) % 2, **fields)

    def signal(self):
        due = self.state.get("awaits")
        is_able = not self.visit.link.closed and (self.loads or due != "ready")
        if due and is_able and self.state is not self._answered:
            self._answered = self.state
            self.move(due)


class Tabletop:
    def __init__(self, design, stimuli, db, sketches=None, **options):
        self.db, self.time, self.players = db, 1000.0, []
        self._materials = read_materials(design, stimuli, sketches, None)
        self._open(options)

    def _open(self, options):
        with ExitStack() as resources:
            connection = resources.enter_context(open_for_serving(self.db))
            study = open_study(self._materials, check_options(options), connection, self.db)
            self._resources = resources.pop_all()
        self.lobby = Lobby(study, Journal(connection, lambda: self.time), connection)

    def commit(self):
        # The browser fixture may have an event loop running in this thread.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, self.lobby.journal.commit()).result()

    def close(self):
        self._resources.close()

    def restart(self, downtime=0, **options):
        self.commit()
        self.close()
        for player in self.players:
            player.visit.link.close()
        self.time += downtime
        self._open(options)

    def wait(self, seconds):
        self.time += seconds
        self.lobby.tick()
        self.settle()

    def settle(self):
        for player in self.players:
            player.signal()

    def arrive(self, id=None, **hello):
        return Player(self, id, **hello)

    def enter(self, id=None, **hello):
        return self.arrive(id, **hello).say("consent").say("enter")

    def pair(self, *ids, **hello):
        """A sender and a receiver, whose first trial is open."""
        players = [self.enter(id, **hello) for id in ids or (None, None)]
        return sorted(players, key=lambda player: not player.is_sender)

    def group(self, size):
        """Players in the order of their seats."""
        return sorted([self.enter() for _ in range(size)], key=lambda player: player.state["me"])

    def play_trial(self, sender, *receivers, right=True, seconds=3):
        sender.write() if sender.state["medium"] == "text" else sender.draw()
        self.wait(seconds)
        for receiver in receivers:
            receiver.pick(sender, right)
        if not receivers:
            sender.move("submit")
        self.wait(2)

    def play_game(self, *players):
        """Play on, room by room, for as long as a trial is open among these players."""
        while rooms := [p for p in players if p.state.get("phase") == "open" and p.is_sender]:
            seats = {player.state.get("me"): player for player in players}
            self.play_trial(rooms[0], *map(seats.get, rooms[0].state["others"]))

    def export(self, **options):
        self.commit()
        return export(self.db, self.db.parent / "export", **options)
