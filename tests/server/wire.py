"""Scripted players on real sockets, and a server in a process of its own."""

import json
import secrets
import subprocess
import sys
from contextlib import contextmanager

from websockets.sync.client import connect

PATIENCE = 180


class Client:
    def __init__(self, url, id=None):
        self.hello = {"token": secrets.token_hex(16), "id": id}
        self.connect(url)

    def connect(self, url):
        address = url.replace("http", "ws") + "socket"
        self.socket = connect(address, proxy=None, open_timeout=PATIENCE).__enter__()
        self.say("hello", **self.hello)
        self.expect(type="state")

    def say(self, type, **fields):
        self.socket.send(json.dumps({"type": type, **fields}))

    def move(self, type, **fields):
        self.say(type, trial=self.state["trial"], **fields)

    def draw(self, points, stroke=0, offset=0, end=True):
        self.move("ink", stroke=stroke, offset=offset, points=points, end=end)

    def expect(self, **fields):
        """The next message that has these fields. Pulses come meanwhile, so they are counted."""
        pulses = 0
        while pulses < PATIENCE / 5:
            message = json.loads(self.socket.recv(timeout=PATIENCE))
            pulses += message["type"] == "pulse"
            if message["type"] == "state":
                self.state = message
            if fields.items() <= message.items():
                return message
        raise TimeoutError(f"no message with {fields}")


def enter(url, id=None):
    client = Client(url, id)
    client.say("consent")
    client.say("enter")
    return client


def open_trial(*clients):
    for client in clients:
        if client.state.get("phase") != "loading":
            client.expect(phase="loading")
        client.move("ready")
    for client in clients:
        client.expect(phase="open")


def pair(url, ids=(None, None)):
    """A sketcher and a viewer, whose first trial is open."""
    clients = [enter(url, id) for id in ids]
    open_trial(*clients)
    return sorted(clients, key=lambda client: client.state["role"])


def answer(sketcher, viewer, right=True):
    position = viewer.state["pictures"].index(sketcher.state["pictures"][sketcher.state["target"]])
    viewer.move("answer", position=position if right else (position + 1) % 2)
    for client in (sketcher, viewer):
        client.expect(phase="feedback")
    if viewer.state["round"] < viewer.state["rounds"]:
        open_trial(sketcher, viewer)


@contextmanager
def server_process(*arguments, python=()):
    """Yields the process, with its `url` and the `log` that it wrote while starting."""
    command = [sys.executable, *python, "-m", "sketchcomm", "serve", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            process.log = ""
            for line in process.stdout:
                process.log += line
                if line.startswith("Participants:"):
                    process.url = line.split()[1]
                    break
            assert hasattr(process, "url"), process.log
            yield process
        finally:
            process.kill()
