"""Firefox and WebKit, as systems install them, each in a game with Chromium.

Playwright drives only its own builds of these, so they are spoken to in WebDriver.
"""

import json
import os
import secrets
import signal
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from websockets.sync.client import connect

from experiments import export, serve
from sketches import read_sketches

from .conftest import by_hand
from .pages import QUICK, let_play, script_to_play, wait_for_the_end
from .wire import PATIENCE, find_program, free_port, wait_for_port

ENTER = "\ue007"
OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


@contextmanager
def listening(port, home, *command):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"HOME": str(home)}
    with subprocess.Popen(command, env=environment, start_new_session=True, **quiet) as process:
        try:
            wait_for_port(port)
            yield
        finally:
            os.killpg(process.pid, signal.SIGTERM)


@contextmanager
def firefox(home):
    program, port = find_program("firefox-esr", "firefox"), free_port()
    preferences = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in OFFLINE.items())
    (home / "user.js").write_text("".join(preferences))
    command = program, "--headless", "--profile", home, "--remote-debugging-port", str(port)
    with (
        listening(port, home, *command),
        connect(f"ws://127.0.0.1:{port}/session", proxy=None) as line,
    ):

        def call(method, **params):
            line.send(json.dumps({"id": 1, "method": method, "params": params}))
            reply = json.loads(line.recv(PATIENCE))
            assert reply["type"] == "success", reply
            return reply["result"]

        def run(code):
            target = {"target": tab, "awaitPromise": False}
            return call("script.evaluate", expression=code, **target)["result"].get("value")

        call("session.new", capabilities={})
        tab = {"context": call("browsingContext.create", type="tab")["context"]}
        yield SimpleNamespace(
            go=lambda url: call("browsingContext.navigate", url=url, wait="complete", **tab),
            run=run,
            act=lambda actions: call("input.performActions", actions=[actions], **tab),
        )


@contextmanager
def webkit(home):
    port = free_port()
    command = find_program("xvfb-run"), "-a", find_program("WebKitWebDriver"), f"--port={port}"
    with listening(port, home, *command):

        def call(path, **body):
            url = f"http://127.0.0.1:{port}/session{path}"
            reply = httpx.post(url, json=body, timeout=PATIENCE, trust_env=False)
            assert reply.is_success, reply.text
            return reply.json()["value"]

        session = "/" + call("", capabilities={})["sessionId"]
        yield SimpleNamespace(
            go=lambda url: call(f"{session}/url", url=url),
            run=lambda code: call(f"{session}/execute/sync", script=f"return {code}", args=[]),
            act=lambda actions: call(f"{session}/actions", actions=[actions]),
        )


@pytest.fixture(scope="module", params=[firefox, webkit])
def other(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


def find(browser, selector):
    """The box of an element, once it shows."""
    code = f"JSON.stringify(document.querySelector('{selector}')?.getBoundingClientRect() ?? {{}})"
    deadline = time.monotonic() + PATIENCE
    while not (box := json.loads(browser.run(code))).get("width"):
        assert time.monotonic() < deadline, selector
        time.sleep(0.1)
    return box


def drag(browser, selector, points=((150, 150),)):
    """With the real mouse, through points on a scale of 300 across the element."""
    box = find(browser, selector)
    places = np.array(points) / 300 * [box["width"], box["height"]] + [box["x"], box["y"]]
    first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in places)
    down, up = ({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up"))
    browser.act({"type": "pointer", "id": "mouse", "actions": [first, down, *rest, up]})


@pytest.mark.parametrize("medium", ["drawing", "text"])
def test_a_game_is_played_to_the_end(other, new_browser, stimuli, tmp_path, monkeypatch, medium):
    monkeypatch.setattr(secrets.SystemRandom, "shuffle", lambda *_: None)
    design = by_hand("A>B", "B>A", "A>B", medium=medium, replies=True, wait_for_submit=True)
    db, points = tmp_path / "study.db", [[30, 40], [150, 200], [270, 60]]
    with serve(design, stimuli, db, practice=False, **QUICK) as server:
        other.go(server.url)
        for button in ("#agree", "#start"):
            find(other, button)
            other.run(f"document.querySelector('{button}').click()")
        find(other, "#wait-left")
        partner = let_play(new_browser(), server.url, 0)
        if medium == "drawing":
            drag(other, "#canvas.active", points)
        else:
            drag(other, "#draft:enabled")
            keys = [{"type": f"key{w}", "value": k} for k in f"a b{ENTER}" for w in ("Down", "Up")]
            other.act({"type": "key", "id": "keyboard", "actions": keys})
        other.run(script_to_play(1))
        wait_for_the_end(partner)
        find(other, "#code")
    result = export(db, tmp_path / "out")
    assert len(result.trials) == 3
    if medium == "drawing":
        first = next(iter(read_sketches(result.sketches))).strokes[0].points
        np.testing.assert_allclose(first[[0, -1]], points[::2], atol=2)
    else:
        assert result.trials["text"][0].startswith("a b")
