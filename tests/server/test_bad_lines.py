"""Real pages on lines that are cut and stalled at random, while the server is killed."""

import select
import socket
import threading
import time
from contextlib import ExitStack, suppress

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from experiments import export, serve
from sketches import read_sketches

from .conftest import by_hand
from .pages import (
    QUICK,
    by_role,
    choose,
    draw,
    ink,
    let_play,
    start,
    wait_for_ink,
    wait_for_the_end,
)
from .wire import PATIENCE, server_process


class Line:
    """One player's way to the server, on loopback. It can be cut, or held up in each direction."""

    def __init__(self, url):
        self.port = int(url.split(":")[2].strip("/"))
        self.cut_until, self.stalled_until = 0.0, {"up": 0.0, "down": 0.0}
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        self._ends, self._is_open = {}, True
        self._thread = threading.Thread(target=self._carry)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._is_open = False
        self._thread.join()
        for end in [*self._ends, self._listener]:
            end.close()

    def _carry(self):
        while self._is_open:
            now = time.monotonic()
            moving = [end for end, (_, way) in self._ends.items() if now > self.stalled_until[way]]
            for end in select.select([self._listener, *moving], [], [], 0.02)[0]:
                if end is self._listener:
                    self._connect(self._listener.accept()[0])
                elif end in self._ends:
                    self._pass_on(end)
            while self._ends and now < self.cut_until:
                self._drop(next(iter(self._ends)))

    def _connect(self, page):
        try:
            server = socket.create_connection(("127.0.0.1", self.port))
        except OSError:
            return page.close()
        self._ends |= {page: (server, "up"), server: (page, "down")}

    def _pass_on(self, end):
        with suppress(OSError):
            if data := end.recv(65536):
                return self._ends[end][0].sendall(data)
        self._drop(end)

    def _drop(self, end):
        other = self._ends.pop(end)[0]
        del self._ends[other]
        end.close()
        other.close()


def cause_trouble(rng, lines, restart, is_over):
    """Each kind of trouble comes once in every six, with calm spells between."""
    while True:
        for kind in rng.permutation(["cut", "up", "down", "both", "cut", "kill"]):
            time.sleep(rng.uniform(0.5, 4))
            if is_over():
                return
            line, until = lines[rng.integers(len(lines))], time.monotonic() + rng.uniform(0.2, 3)
            if kind == "kill":
                restart()
            elif kind == "cut":
                line.cut_until = until
            else:
                line.stalled_until |= dict.fromkeys(
                    ["up", "down"] if kind == "both" else [kind], until
                )


@pytest.mark.parametrize("seed", [0])
def test_all_that_is_made_is_exported_once_and_each_time_is_right_or_marked(
    new_browser, stimuli, tmp_path, seed
):
    media = ["drawing", "drawing", "text", "text"] * 4
    design = by_hand(*["A>B", "B>A"] * 8, medium=media, replies=True)
    design.to_csv(tmp_path / "design.csv", index=False)
    db, rng = tmp_path / "study.db", np.random.default_rng(seed)
    arguments = tmp_path / "design.csv", "--stimuli", stimuli, "--db", db, "--no-practice"
    arguments += "--feedback-time", 0.2, "--time-limit", 600, "--reconnect-timeout", 600
    with ExitStack() as running:
        servers = [running.enter_context(server_process(*arguments, "--port", 0))]
        lines = [running.enter_context(Line(servers[0].url)) for _ in range(2)]
        context, deadline = new_browser(), time.monotonic() + 2 * PATIENCE
        pages = [let_play(context, one.url, 2 * seed + n, 900, 4) for n, one in enumerate(lines)]

        def restart():
            servers[-1].kill()
            servers[-1].wait()
            servers.append(
                running.enter_context(server_process(*arguments, "--port", lines[0].port))
            )

        def is_over():
            return time.monotonic() > deadline or all(p.evaluate("window.isDone") for p in pages)

        cause_trouble(rng, lines, restart, is_over)
        wait_for_the_end(*pages)
        made = pd.concat(pd.DataFrame(p.evaluate("played")).assign(by=id(p)) for p in pages)
    result = export(db, tmp_path / "out")
    trials, said = result.trials.set_index("trial"), pd.read_csv(result.out / "messages.csv")
    drawings = {sketch.labels["trial"]: sketch for sketch in read_sketches(result.sketches)}
    assert len(trials) == len(design) and len(servers) > 1
    assert 0 < trials["interrupted"].sum() < len(trials)
    for trial, own in made.sort_values("time").groupby(
        made.sort_values("time")["round"].str.split().str[1].astype(int).to_numpy()
    ):
        row, marks = trials.loc[trial], own[own["type"] == "mark"]
        began, answered = marks["time"].iloc[0], own.loc[own["type"] == "answer", "time"].iloc[-1]
        if row["medium"] == "text":
            found = said[said["trial"] == trial].set_index("text")["time"]
            assert sorted(found.index) == sorted(marks["what"])
            times = found[marks["what"]].to_numpy()
        else:
            strokes = drawings[trial].strokes
            np.testing.assert_allclose([s.points for s in strokes], marks["what"].tolist(), atol=1)
            times = np.array([stroke.times[0] / 1000 for stroke in strokes])
        if not row["interrupted"]:
            np.testing.assert_allclose(times, marks["time"] - began, atol=0.3)
            assert row["rt"] == pytest.approx(answered - began, abs=0.3)
            sent = marks.loc[marks["by"] == marks["by"].iloc[0], "time"]
            ends = [sent[sent <= answered + error].max() - began for error in (-0.1, 0.1)]
            assert not row["drawing_time"] < ends[0] - 0.3 and row["drawing_time"] < ends[1] + 0.3


def test_a_sketcher_offline_past_the_limit_is_told_and_loses_no_stroke_even_by_reloading(
    new_browser, stimuli, tmp_path
):
    db, options = tmp_path / "study.db", QUICK | {"time_limit": 5, "practice": False}
    with serve(by_hand("A>B"), stimuli, db, **options) as server, ExitStack() as running:
        lines = [running.enter_context(Line(server.url)) for _ in range(2)]
        pages = [start(new_browser(), line.url) for line in lines]
        sketcher, viewer = by_role(*pages)
        line = lines[pages.index(sketcher)]
        draw(sketcher, [[10, 10]])
        expect(viewer.locator(".object").first).to_be_enabled()
        line.stalled_until = dict.fromkeys(["up", "down"], np.inf)
        for x in (50, 90):
            draw(sketcher, [[x, 10]])
        expect(sketcher.locator("#banner")).to_contain_text("connection is lost")
        expect(sketcher.locator("#seconds")).to_have_text("0 s")
        choose(sketcher, viewer)
        line.cut_until = np.inf
        wait_for_the_end(viewer)
        sketcher.goto("about:blank")
        line.cut_until, line.stalled_until = 0, {"up": 0, "down": 0}
        sketcher.goto(line.url)
        wait_for_the_end(sketcher)
    result = export(db, tmp_path / "out")
    (sketch,) = read_sketches(result.sketches)
    assert [round(stroke.points[0, 0], -1) for stroke in sketch.strokes] == [10, 50, 90]
    assert result.trials["interrupted"].tolist() == [1]


def test_ink_that_crosses_an_answer_on_the_line_does_not_reopen_the_choice(
    new_browser, stimuli, tmp_path
):
    options = QUICK | {"practice": False}
    with (
        serve(by_hand("A>B"), stimuli, tmp_path / "study.db", **options) as server,
        ExitStack() as running,
    ):
        lines = [running.enter_context(Line(server.url)) for _ in range(2)]
        pages = [start(new_browser(), line.url) for line in lines]
        sketcher, viewer = by_role(*pages)
        draw(sketcher, [[10, 10]])
        expect(viewer.locator(".object").first).to_be_enabled()
        lines[pages.index(viewer)].stalled_until["up"] = np.inf
        choose(sketcher, viewer)
        draw(sketcher, [[50, 50], [250, 250]])
        wait_for_ink(viewer, ink(sketcher))
        assert viewer.locator(".object").first.is_disabled()
