"""Scripted players on real sockets, and a server in a process of its own."""

import json
import math
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

PATIENCE = 120


class Client:
    def __init__(self, url, id=None):
        self.hello, self.n = {"token": secrets.token_hex(16), "id": id}, 0
        self._offset = -math.inf
        self.connect(url)

    def connect(self, url):
        address = url.replace("http", "ws") + "socket"
        self.socket = connect(
            address, proxy=None, open_timeout=PATIENCE, max_queue=None
        ).__enter__()
        self.say("hello", page=secrets.token_hex(4), **self.hello)
        self.expect(type="state")

    def say(self, type, **fields):
        self.socket.send(json.dumps({"type": type, **fields}))

    def move(self, type, **fields):
        self.n += 1
        at = self._offset + time.monotonic()
        self.say(type, **{"trial": self.state["trial"], "n": self.n, "at": at} | fields)

    def draw(self, points):
        self.move("begin")
        self.move("ink", points=points, starts=True, ends=True)

    def sync(self):
        """Wait until the last move is on disk."""
        self.expect(type="saved", n=self.n)

    def expect(self, **fields):
        """The next message that has these fields."""
        deadline = time.monotonic() + PATIENCE
        while True:
            message = json.loads(self.socket.recv(timeout=deadline - time.monotonic()))
            if "now" in message:
                self._offset = max(self._offset, message["now"] - time.monotonic())
            if message["type"] == "state":
                self.state = message
            if fields.items() <= message.items():
                return message

    def reach(self, **fields):
        if not fields.items() <= self.state.items():
            self.expect(type="state", **fields)


def enter(url, id=None):
    client = Client(url, id)
    client.say("consent")
    client.say("enter")
    return client


def open_trial(*clients):
    for client in clients:
        client.reach(phase="loading")
        client.move("ready")
    for client in clients:
        client.reach(phase="open")
        if client.state["awaits"]:
            client.move("shown")


def pair(url, ids=(None, None)):
    """A sender and a receiver, whose first trial is open."""
    clients = [enter(url, id) for id in ids]
    open_trial(*clients)
    return sorted(clients, key=lambda client: "target" not in client.state)


def answer(sender, receiver, right=True):
    position = receiver.state["objects"].index(sender.state["objects"][sender.state["target"]])
    receiver.move("answer", position=position if right else (position + 1) % 2)
    for client in (sender, receiver):
        client.reach(phase="feedback")
        client.move("seen")
    if receiver.state["round"] < receiver.state["rounds"]:
        open_trial(sender, receiver)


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


def find_program(*names):
    found = (shutil.which(name) or shutil.which(name, path="/usr/sbin") for name in names)
    return next(filter(None, found), None) or pytest.skip(f"needs {names[0]}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_port(port):
    """Until a program that the test started is listening."""
    deadline = time.monotonic() + PATIENCE
    while True:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        assert time.monotonic() < deadline
        time.sleep(0.1)
