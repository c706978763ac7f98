"""Participants in a real browser: with real pointer events, or left to play by themselves."""

import base64
import io
import json
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from .wire import PATIENCE

LAPTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
QUICK = {"port": 0, "block": False, "feedback_time": 0.1, "time_limit": 600, "idle_timeout": 600}
PLAYER = Path(__file__).with_name("player.js").read_text()
CANVAS_AS_PNG = """() => new Promise(done => requestAnimationFrame(
    () => done(document.getElementById("canvas").toDataURL())))"""

expect.set_options(timeout=PATIENCE * 1000)


def script_to_play(seed, pause=0, marks=2):
    """Between steps it rests up to `pause` ms. As a sender it makes `marks` strokes or lines."""
    options = json.dumps({"seed": 7919 * (seed + 1), "pause": pause, "marks": marks})
    return f"void ({PLAYER}\n)({options})"


def let_play(context, url, *how):
    """A tab that plays by itself."""
    page = context.new_page()
    page.goto(url)
    page.evaluate(script_to_play(*how))
    return page


def wait_for_the_end(*pages):
    for page in pages:
        expect(page.locator("[data-screen=end]")).to_be_visible()


def start(context, url):
    page = context.new_page()
    page.goto(url)
    page.click("#agree")
    page.click("#start")
    return page


def by_role(*pages):
    for page in pages:
        expect(page.locator("#round")).to_contain_text("Round")
    return sorted(pages, key=lambda page: page.inner_text("#role") == "You guess")


def on_screen(page, points):
    page.wait_for_selector("#canvas.active")
    box = page.locator("#canvas").bounding_box()
    return (np.array(points) / 300 * box["width"] + [box["x"], box["y"]]).tolist()


def draw(page, points, device="mouse"):
    """Input goes through the browser's own pipeline, as a device's does."""
    first, *rest = on_screen(page, points)
    session = page.context.new_cdp_session(page)
    steps = [(0, first), *((1, point) for point in rest), (2, [first, *rest][-1])]
    for step, (x, y) in steps:
        if device == "touch":
            kind = ["touchStart", "touchMove", "touchEnd"][step]
            touches = [{"x": x, "y": y}] * (step < 2)
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        else:
            kind = ["mousePressed", "mouseMoved", "mouseReleased"][step]
            event = {"type": kind, "x": x, "y": y, "button": "left", "pointerType": device}
            session.send("Input.dispatchMouseEvent", event | {"clickCount": 1})


def ink(page):
    png = base64.b64decode(page.evaluate(CANVAS_AS_PNG).split(",")[1])
    alpha = Image.open(io.BytesIO(png)).getchannel("A").resize((300, 300), Image.Resampling.LANCZOS)
    return np.array(alpha) > 127


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def wait_for_ink(page, expected):
    """Strokes arrive in their own time."""
    deadline = time.monotonic() + PATIENCE
    while (found := overlap(ink(page), expected)) < 0.9:
        assert time.monotonic() < deadline, f"the viewer's canvas overlaps by only {found:.2f}"
        page.wait_for_timeout(100)


def choose(sketcher, viewer, right=True):
    target = sketcher.locator(".object.target img").get_attribute("src")
    matches = f'img[src="{target}"]' if right else f'img:not([src="{target}"])'
    viewer.locator(f".object:has({matches})").first.click()


def scribble(rng, n_points=4):
    return rng.uniform(15, 285, (n_points, 2)).round(1)
