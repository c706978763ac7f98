"""Real Chromium pages with real pointer events, and their data through the analyses."""

import secrets

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from experiments import behavior, design_game, design_recognition, dynamics, export, lesion, serve
from sketches import read_sketches, render_sketch
from vision import Encoder

from .conftest import OBJECTS, by_hand
from .pages import (
    LAPTOP,
    PHONE,
    QUICK,
    by_role,
    choose,
    draw,
    ink,
    overlap,
    scribble,
    start,
    wait_for_ink,
)
from .wire import answer, pair


def play_scripted(url, rng):
    sketcher, viewer = pair(url)
    for _ in range(viewer.state["rounds"]):
        for stroke in range(rng.integers(1, 4)):
            sketcher.draw([[*point, stroke] for point in scribble(rng, 2) / 3])
        sketcher.sync()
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
    record_property("lowest_iou", float(min(overlaps)))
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


def test_a_researchers_text_cannot_touch_the_study_and_its_required_box_counts(
    new_browser, design, stimuli, tmp_path
):
    text = tmp_path / "text.html"
    text.write_text(
        "<style>* { display: block; color: red } #table, button { display: none !important }"
        " :host { position: fixed !important; inset: 0 !important; z-index: 9 }</style>"
        '<meta http-equiv="refresh" content="0; url=static/style.css"><base href="/nowhere/">'
        '<h2 id="drawing">Drawing</h2><p id="objects"></p></section></div><p id="agree">'
    )
    consent = tmp_path / "consent.md"
    consent.write_text(f'<input type="checkbox" required> I am 18\n\n    {"indented " * 40}')
    options = {"practice": False, "consent": consent, "instructions": text, **QUICK}
    with serve(design, stimuli, tmp_path / "study.db", **options) as server:
        pages = [new_browser(device).new_page() for device in (PHONE, LAPTOP)]
        for page in pages:
            page.goto(server.url)
            page.click("#agree >> nth=0")
            assert page.locator("pre").evaluate("node => node.scrollWidth <= node.clientWidth")
            assert len(
                export(tmp_path / "study.db", tmp_path / "out")
                .out.joinpath("private/payments.csv")
                .read_text()
                .split()
            ) == 1 + pages.index(page)
            page.check("[type=checkbox]")
            page.click("#agree >> nth=0")
            page.click("#start")
        sketcher, viewer = by_role(*pages)
        draw(sketcher, [[20, 20], [280, 40]])
        wait_for_ink(viewer, ink(sketcher))
        choose(sketcher, viewer)
        expect(sketcher.locator("#round")).to_have_text("Round 2 of 3")


def test_a_chat_shows_typing_stays_text_and_sends_what_is_typed_when_time_is_up(
    new_browser, stimuli, tmp_path
):
    design = by_hand("A>B", "B>A", medium="text", replies=True, time_limit=[600, 1])
    with serve(design, stimuli, tmp_path / "study.db", practice=False, **QUICK) as server:
        sender, receiver = by_role(
            *(start(new_browser(one), server.url) for one in (PHONE, LAPTOP))
        )
        sender.fill("#draft", "<img src=x> שלום 🙂")
        expect(receiver.locator("#typing")).to_have_text("Your partner is typing…")
        sender.press("#draft", "Enter")
        expect(receiver.locator("#lines span")).to_have_text("<img src=x> שלום 🙂")
        receiver.fill("#draft", "got it")
        receiver.click("#send")
        expect(sender.locator("#lines li")).to_have_count(2)
        choose(sender, receiver)
        expect(receiver.locator("#role")).to_have_text("You describe")
        receiver.fill("#draft", "never sen")
        choose(receiver, sender)
        expect(sender.get_by_text("All done")).to_be_visible()
        expect(receiver.get_by_text("All done")).to_be_visible()
    trials = export(tmp_path / "study.db", tmp_path / "out").trials
    assert trials["text"].tolist() == ["<img src=x> שלום 🙂", "never sen"]


@pytest.mark.parametrize("size", [(375, 667), (740, 280), (667, 375)])
def test_a_phone_shows_it_all_and_takes_a_tap_after_a_quick_stroke(
    new_browser, stimuli, tmp_path, size
):
    phone = new_browser(PHONE | {"viewport": dict(zip(("width", "height"), size, strict=True))})
    design = by_hand("A>B", undo=True, wait_for_submit=True)
    with serve(design, stimuli, tmp_path / "study.db", **QUICK) as server:
        page = start(phone, server.url)
        expect(page.locator("#prompt")).to_contain_text("press Submit")
        boxes = [
            one.bounding_box() for one in page.locator(".object, #canvas, #undo, #submit").all()
        ]
        for box in boxes:
            assert 0 <= box["x"] <= size[0] - box["width"]
            assert 0 <= box["y"] <= size[1] - box["height"]
        assert page.locator("#canvas").bounding_box()["width"] >= 0.7 * min(size)
        draw(page, [[x, 30 + x / 2] for x in range(20, 290, 45)], "touch")
        box = page.locator("#submit").bounding_box()
        page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
        expect(page.locator("#round")).to_have_text("You guess", timeout=10_000)


def test_pictures_that_fail_are_tried_again_and_the_player_is_told(
    new_browser, design, stimuli, tmp_path
):
    context = new_browser()
    context.route("**/pictures/*", lambda route: route.abort())
    with serve(design, stimuli, tmp_path / "study.db", practice=False, **QUICK) as server:
        pages = start(context, server.url), start(new_browser(), server.url)
        expect(pages[0].locator("#notice")).to_contain_text("not loading")
        context.unroute("**/pictures/*")
        draw(by_role(*pages)[0], [[20, 20]])


def test_the_researchers_tiles_last_and_an_open_history_keeps_up(
    new_browser, design, stimuli, tmp_path
):
    with serve(design, stimuli, tmp_path / "study.db", **QUICK) as server:
        sketcher, viewer = pair(server.url)
        page = new_browser().new_page()
        page.goto(server.researcher_url)
        link = page.wait_for_selector("#games button")
        for n_played in (1, 2):
            sketcher.draw([[9, 9, 0]])
            sketcher.sync()
            answer(sketcher, viewer)
            expect(page.locator("#games figcaption")).to_contain_text(f"{n_played} of 3 done")
            if n_played == 1:
                link.click()
            expect(page.locator("#history figure")).to_have_count(n_played)
