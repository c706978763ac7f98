"""Real Chromium pages with real pointer events, and their data through the analyses."""

import base64
import io
import secrets
import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from experiments import behavior, design_game, design_recognition, dynamics, export, lesion, serve
from sketches import read_sketches, render_sketch
from vision import Encoder

from .conftest import OBJECTS
from .wire import PATIENCE, answer, pair

LAPTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
QUICK = {"port": 0, "block": False, "feedback_time": 0.1, "time_limit": 600, "idle_timeout": 600}
CANVAS_AS_PNG = """() => new Promise(done => requestAnimationFrame(
    () => done(document.getElementById("canvas").toDataURL())))"""

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
def new_browser(browser):
    """Makes separate browsers, none of which may hit an error or ask another host for anything."""
    faults = []

    def note_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:")):
            faults.append(request.url)

    with ExitStack() as contexts:

        def make(device=LAPTOP):
            context = contexts.enter_context(browser.new_context(**device))
            context.set_default_timeout(PATIENCE * 1000)
            context.on("weberror", lambda error: faults.append(error.error))
            context.on("request", note_request)
            return context

        yield make
    assert not faults


def start(context, url):
    page = context.new_page()
    page.goto(url)
    page.click("#agree")
    page.click("#start")
    return page


def by_role(*pages):
    for page in pages:
        expect(page.locator("#round")).to_contain_text("Round")
    return sorted(pages, key=lambda page: page.inner_text("#role") != "You draw")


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


def play_scripted(url, rng):
    sketcher, viewer = pair(url)
    for _ in range(viewer.state["rounds"]):
        for stroke in range(rng.integers(1, 4)):
            sketcher.draw([[*point, stroke] for point in scribble(rng, 2) / 3], stroke)
        sketcher.expect(type="saved", stroke=stroke)
        answer(sketcher, viewer, right=rng.random() < 0.7)


def test_a_game_and_its_recognition_task_go_from_browsers_through_the_analyses(
    new_browser, stimuli, tmp_path, record_property, monkeypatch
):
    # Whoever comes first draws.
    monkeypatch.setattr(secrets.SystemRandom, "shuffle", lambda *_: None)
    rng, canvases = np.random.default_rng(0), {}
    # Pairs must share their objects to be compared.
    plan = design_game([OBJECTS[:4], OBJECTS[4:8]], 1, context_size=2, blocks=2).trials
    design = pd.concat(plan.assign(participant=name, pair=name) for name in "abcd")
    with serve(design, stimuli, tmp_path / "game.db", completion_code="C0DE", **QUICK) as server:
        pages = []
        for device, id in ((PHONE, "ann"), (LAPTOP, "bob")):
            page = start(new_browser(device), f"{server.url}?PROLIFIC_PID={id}&STUDY_ID=s")
            draw(page, scribble(rng), "touch" if device is PHONE else "mouse")
            for button in ("#next", ".object >> nth=1", "#next"):
                page.click(button)
            pages.append(page)
        sketcher, viewer = by_role(*pages)
        for trial in range(1, 13):
            expect(sketcher.locator("#round")).to_have_text(f"Round {trial} of 12")
            device = ["mouse", "touch", "pen"][trial % 3]
            draw(sketcher, scribble(rng), device)
            # A tap is a dot.
            draw(sketcher, scribble(rng, 1 + trial % 2), device)
            canvases[trial] = ink(sketcher)
            wait_for_ink(viewer, canvases[trial])
            choose(sketcher, viewer, right=trial != 2)
        for page in pages:
            expect(page.locator("#code")).to_be_visible()
            link = page.locator("#return").get_attribute("href")
            assert link == "https://app.prolific.com/submissions/complete?cc=C0DE"
        for _ in range(3):
            play_scripted(server.url, rng)
        game = export(tmp_path / "game.db", tmp_path / "game")
        researcher = new_browser().new_page()
        researcher.goto(server.researcher_url)
        bonus = viewer.inner_text("#final-bonus").removeprefix("$")
        expect(researcher.locator("#bonuses")).to_have_value(f"ann,{bonus}\nbob,{bonus}\n")
        researcher.click("#people button >> nth=0")
        expect(researcher.locator("#history figure")).to_have_count(12)

    trials, sketches = game.out / "trials.csv", game.sketches
    assert game.trials["correct"][:12].tolist() == [1, 0] + [1] * 10
    overlaps = []
    for sketch in list(read_sketches(sketches))[:12]:
        assert len(sketch.strokes) == 2
        assert 0 == sketch.strokes[0].times[0] < sketch.strokes[1].times[-1]
        overlaps.append(overlap(render_sketch(sketch) < 128, canvases[sketch.labels["trial"]]))
    record_property("lowest_iou", min(overlaps))
    assert min(overlaps) >= 0.9

    viewers = design_recognition(trials, 1, 0)
    db = tmp_path / "viewers.db"
    with serve(viewers, stimuli, db, sketches=sketches, **QUICK) as server:
        page = start(new_browser(PHONE), server.url)
        page.tap(".object >> nth=1")
        page.tap("#next")
        for row in viewers.trials.itertuples():
            expect(page.locator("#round")).to_contain_text(f"Round {row.trial} of")
            page.wait_for_selector("#drawing")
            assert (
                page.locator("#drawing").evaluate("i => i.decode().then(() => i.naturalWidth)")
                == 300
            )
            page.tap(f".object >> nth={row.context.split('|').index(row.target)}")
        expect(page.get_by_text("All done")).to_be_visible()
    recognition = export(db, tmp_path / "viewers")
    assert recognition.trials["correct"].tolist() == [1] * 13
    assert (recognition.trials["condition"] == "attention").sum() == 1

    results = behavior([trials, recognition.out / "trials.csv"]).results()
    assert np.isfinite(results["phase"]["t"])
    encoder = Encoder("vgg16")
    # Four pairs draw two repeated objects four times.
    results = dynamics(sketches, encoder, permutations=5).results()
    assert (results["strokes"]["n"], results["drift"]["n"]) == (32, 24)
    importance = lesion(sketches, encoder).tables()["importance"]
    assert importance["id"].nunique() == 24


def test_two_tabs_play_each_other_through_reloads_and_a_restart(
    new_browser, design, stimuli, tmp_path
):
    db, context = tmp_path / "study.db", new_browser()
    strokes = [[[20, 20], [280, 40]], [[30, 90], [200, 120]], [[50, 200], [250, 280]], [[9, 290]]]
    with serve(design, stimuli, db, practice=False, wait_for_submit=True, **QUICK) as server:
        sketcher, viewer = by_role(start(context, server.url), start(context, server.url))
        draw(sketcher, strokes[0])
        wait_for_ink(viewer, ink(sketcher))
        for page in (sketcher, viewer):
            page.reload()
            page.wait_for_selector("#canvas")
        draw(sketcher, strokes[1])
        wait_for_ink(viewer, ink(sketcher))
        # The line goes dead without the page knowing, so this stroke reaches no server.
        sketcher.evaluate(
            "window.send = WebSocket.prototype.send; WebSocket.prototype.send = () => {}; 0"
        )
        draw(sketcher, strokes[2])
    expect(sketcher.locator("#banner")).to_contain_text("Reconnecting")
    sketcher.evaluate("WebSocket.prototype.send = window.send; 0")
    port = int(server.url.split(":")[2].strip("/"))
    with serve(design, stimuli, db, port=port, block=False):
        draw(sketcher, strokes[3])
        wait_for_ink(viewer, ink(sketcher))
        expect(viewer.locator(".object").first).to_be_disabled()
        sketcher.click("#submit")
        choose(sketcher, viewer)
        expect(sketcher.locator("#round")).to_have_text("Round 2 of 3")
    (sketch,) = read_sketches(export(db, tmp_path / "out", unfinished=True).out / "sketches.ndjson")
    assert len(sketch.strokes) == len(strokes)
    for stroke, points in zip(sketch.strokes, strokes, strict=True):
        np.testing.assert_allclose(stroke.points, points, atol=1)
    assert (np.diff(np.concatenate([stroke.times for stroke in sketch.strokes])) >= 0).all()


def test_a_link_with_an_id_outlives_its_tab_but_not_its_browser(
    new_browser, design, stimuli, tmp_path
):
    consent = tmp_path / "consent.md"
    consent.write_text("# Protocol 42")
    db = tmp_path / "study.db"
    with serve(design, stimuli, db, practice=False, consent=consent, **QUICK) as server:
        own, link = new_browser(), f"{server.url}?PROLIFIC_PID=ann"
        first = start(own, link)
        expect(first.get_by_text("Waiting for a partner")).to_be_visible()
        second, stranger = own.new_page(), new_browser().new_page()
        second.goto(link)
        expect(second.get_by_text("Waiting for a partner")).to_be_visible()
        expect(first.get_by_text("open in another tab")).to_be_visible()
        stranger.goto(link)
        expect(stranger.get_by_text("has been used already")).to_be_visible()
        stranger.goto(server.url)
        expect(stranger.get_by_role("heading")).to_have_text("Protocol 42")


def test_a_double_click_on_consent_skips_no_instructions(new_browser, design, stimuli, tmp_path):
    with serve(design, stimuli, tmp_path / "study.db", **QUICK) as server:
        page = new_browser().new_page()
        page.goto(server.url)
        page.click("#agree")
        page.hover("#start")
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        assert page.get_by_text("How it works").is_visible()
        page.click("#start")
        expect(page.locator("#role")).to_have_text("Practice")
