"""The server's logic and database without its sockets, on a clock that tests move by hand."""

import asyncio
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from experiments import export
from experiments.server.connections import Link, parse_message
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
    def __init__(self, study, id=None, token=None, prolific=False):
        self.study, self.heard = study, []
        self.hello = {"token": token or secrets.token_hex(16), "id": id, "prolific": prolific}
        self.connect()

    @property
    def state(self):
        return next(message for message in reversed(self.heard) if message["type"] == "state")

    def connect(self):
        self.visit = Visit(RecordingLink(self.heard))
        self.say("hello", **self.hello)

    def disconnect(self):
        self.study.lobby.leave(self.visit)

    def say(self, type, **fields):
        message = parse_message(json.dumps({"type": type, **fields}))
        self.study.lobby.receive(self.visit, message)
        return self

    def move(self, type, **fields):
        self.say(type, trial=self.state["trial"], **fields)

    def draw(self, points=LINE, stroke=0, offset=0, end=True):
        self.move("ink", stroke=stroke, offset=offset, points=points, end=end)


class Tabletop:
    def __init__(self, design, stimuli, db, sketches=None, **options):
        self.db, self.time = db, 1000.0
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
        self.time += downtime
        self._open(options)

    def wait(self, seconds):
        self.time += seconds
        self.lobby.tick()

    def arrive(self, id=None, **hello):
        return Player(self, id, **hello)

    def enter(self, id=None, **hello):
        return self.arrive(id, **hello).say("consent").say("enter")

    def pair(self, *ids, **hello):
        """A sketcher and a viewer, whose first trial is open."""
        players = [self.enter(id, **hello) for id in ids or (None, None)]
        self.get_ready(*players)
        return sorted(players, key=lambda player: player.state["role"])

    def get_ready(self, *players):
        for player in players:
            player.move("ready")

    def play_trial(self, sketcher, viewer, *, right=True, seconds=3):
        sketcher.draw()
        self.wait(seconds)
        target = sketcher.state["pictures"][sketcher.state["target"]]
        position = viewer.state["pictures"].index(target)
        viewer.move("answer", position=position if right else (position + 1) % 2)
        self.wait(2)
        if viewer.state["screen"] == "trial":
            self.get_ready(sketcher, viewer)

    def play_game(self, sketcher, viewer):
        while viewer.state["screen"] == "trial":
            self.play_trial(sketcher, viewer)

    def export(self, **options):
        self.commit()
        return export(self.db, self.db.parent / "export", **options)
