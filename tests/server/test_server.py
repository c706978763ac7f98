"""The server on real sockets: crashes, limits, secrets and logs."""

import asyncio
import mimetypes
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import orjson
import pytest
from websockets import ConnectionClosed

from experiments import export, serve
from experiments.server import connections
from experiments.server.database import Journal
from plumbing import InputError
from sketches import read_sketches

from .conftest import by_hand
from .tabletop import LINE
from .wire import PATIENCE, answer, enter, pair, server_process


@pytest.fixture
def server(design, stimuli, tmp_path):
    db = tmp_path / "study.db"
    with serve(design, stimuli, db, port=0, block=False, feedback_time=0, time_limit=600) as server:
        yield server


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False, timeout=PATIENCE)


def test_kill_9_loses_nothing_acknowledged_and_the_games_go_on(design, stimuli, tmp_path):
    design.to_csv(tmp_path / "design.csv", index=False)
    db = tmp_path / "study.db"
    arguments = (tmp_path / "design.csv", "--stimuli", stimuli, "--db", db, "--port", 0)
    strokes = [[[n, n, 100.0 * n], [n + 9.5, 80, 100.0 * n + 50]] for n in range(40)]
    with server_process(*arguments, "--feedback-time", 0, "--time-limit", 600) as first:
        pairs = [pair(first.url, (f"ann{n}", f"bob{n}")) for n in range(3)]
        for sketcher, viewer in pairs:
            sketcher.draw(LINE)
            sketcher.sync()
            answer(sketcher, viewer)
        for number, points in enumerate(strokes):
            for sketcher, _ in pairs:
                sketcher.draw(points)
                if number == 19:
                    sketcher.sync()
        first.kill()
        assert first.wait() == -signal.SIGKILL
    assert len(export(db, tmp_path / "wreck", unfinished=True).trials) == 3

    with server_process(*arguments, python=["-X", "importtime"]) as second:
        for sketcher, viewer in pairs:
            sketcher.connect(second.url)
            viewer.connect(second.url)
            assert viewer.state["round"] == 2
            kept = [part["points"] for part in viewer.state["parts"]]
            assert kept[:20] == strokes[:20]
            for points in strokes[len(kept) :]:
                sketcher.draw(points)
            sketcher.sync()
            answer(sketcher, viewer)
            sketcher.draw(LINE)
            sketcher.sync()
            answer(sketcher, viewer)
            assert viewer.expect(screen="end")["status"] == "finished"
        secret = (tmp_path / "study.db.secret").read_text().strip().split("#")[1]
        assert get(f"{second.url}?PROLIFIC_PID=ann0").is_success
        assert get(f"{second.url}researcher/overview", authorization=f"Bearer {secret}").is_success
        second.send_signal(signal.SIGINT)
        later_log = second.stdout.read()
        assert second.wait() == 0

    result = export(db, tmp_path / "out")
    assert result.trials["correct"].tolist() == [1] * 9
    assert result.trials["interrupted"][1::3].all()
    for sketch in read_sketches(result.out / "sketches.ndjson"):
        found = [np.column_stack([s.points, s.times]).tolist() for s in sketch.strokes]
        assert found == (strokes if sketch.labels["trial"] == 2 else [LINE])

    assert "holds nobody yet" in first.log
    assert "0 finished, 3 under way, 0 still to hand out" in second.log
    log = second.log + later_log
    imported = {line.split("|")[-1].strip() for line in log.splitlines() if "import time" in line}
    assert "fastapi" in imported
    assert "torch" not in imported
    assert not any(word in log for word in (secret, "ann0", "Traceback"))
    assert "127.0.0.1" not in later_log
    assert b"127.0.0.1" not in db.read_bytes()
    assert not db.with_name("study.db-wal").exists()


def test_a_copy_of_the_database_file_alone_is_whole_once_play_pauses(server, tmp_path):
    sketcher, viewer = pair(server.url)
    sketcher.draw(LINE)
    sketcher.sync()
    answer(sketcher, viewer)
    db, deadline = tmp_path / "study.db", time.monotonic() + PATIENCE
    while orjson.dumps(LINE) not in db.read_bytes():
        assert time.monotonic() < deadline
        time.sleep(0.1)
    copy = shutil.copy(db, tmp_path / "copy.db")
    assert len(export(copy, tmp_path / "out", unfinished=True).trials) == 1


def test_bad_messages_are_refused_and_harm_no_game(server):
    (sketcher, viewer), (oversized, _), (hasty, _) = (pair(server.url) for _ in range(3))
    for message in ("{", b"\x00", '{"type": "enter"}'):
        sketcher.socket.send(message)
        sketcher.expect(type="refused")
    oversized.socket.send(" " * 20_000)
    with pytest.raises(ConnectionClosed, match="1009"):
        oversized.expect(type="never")
    with pytest.raises(ConnectionClosed):
        for _ in range(50 * connections.MESSAGES_IN_A_BURST):
            hasty.say("ping", sent=0)
    sketcher.draw(LINE)
    assert viewer.expect(type="ink")["points"] == LINE
    answer(sketcher, viewer)
    hasty.connect(server.url)
    assert hasty.state["phase"] == "open"


def test_a_browser_that_reads_nothing_is_cut_off_without_being_waited_for():
    class StuckSocket:
        async def send_text(self, text):
            await asyncio.Event().wait()

    async def overfill():
        link = connections.Link()
        delivery = asyncio.create_task(link.deliver(StuckSocket()))
        for _ in range(10):
            assert not link.overrun.is_set()
            link.send({"ink": "x" * (connections.MAX_BACKLOG_BYTES // 9)})
            await asyncio.sleep(0)
        delivery.cancel()
        return link.overrun.is_set()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(asyncio.run, overfill()).result()


def test_a_full_disk_stops_the_server_with_nothing_falsely_acknowledged(
    design, stimuli, tmp_path, monkeypatch
):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    server = serve(design, stimuli, tmp_path / "study.db", port=0, block=False)
    sketcher, _ = pair(server.url)
    monkeypatch.setattr(Journal, "_execute", fail)
    sketcher.draw(LINE)
    with pytest.raises(ConnectionClosed):
        sketcher.sync()
    with pytest.raises(InputError, match="could not be written: database or disk is full"):
        server.wait()


def test_the_researchers_data_needs_the_secret(server):
    sketcher, viewer = pair(server.url, ("ann", "bob"))
    sketcher.draw(LINE)
    sketcher.sync()
    answer(sketcher, viewer)
    sketcher.draw(LINE[:2])
    sketcher.sync()
    waiter = enter(server.url, "cat")
    waiter.expect(screen="waiting")
    secret = server.researcher_url.split("#")[1]
    for path in ("researcher/overview", "researcher/games/1"):
        assert get(server.url + path).status_code == 401
        assert get(server.url + path, authorization=f"Bearer {secret[:-1]}").status_code == 401
    shown, past = (
        get(f"{server.url}researcher/{path}", authorization=f"Bearer {secret}").json()
        for path in ("overview", "games/1")
    )
    statuses = {person["id"]: person["status"] for person in shown["people"]}
    assert statuses == {"ann": "playing", "bob": "playing", "cat": "waiting"}
    assert shown["rooms"][0]["strokes"] == [LINE[:2]]
    assert [trial["strokes"] for trial in past] == [[LINE]]


def test_pictures_are_served_by_alias_only_and_on_loopback(server, design):
    _, viewer = pair(server.url)
    assert server.url.startswith("http://127.0.0.1:")
    assert get(server.url + viewer.state["objects"][0]).content.startswith(b"\x89PNG")
    for path in (f"pictures/{design['target'][0]}", "docs", "openapi.json"):
        assert get(server.url + path).status_code == 404
    assert "default-src 'self'" in get(server.url).headers["content-security-policy"]


def test_a_port_in_use_is_named(server, design, stimuli, tmp_path):
    port = httpx.URL(server.url).port
    with pytest.raises(InputError, match=f"port {port}"):
        serve(design, stimuli, tmp_path / "other.db", port=port)


def test_scripts_keep_their_type_whatever_the_system_says(design, stimuli, tmp_path, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    with serve(design, stimuli, tmp_path / "study.db", port=0, block=False) as server:
        found = get(f"{server.url}static/participant.js").headers["content-type"]
    assert found.startswith("text/javascript")


def test_a_low_limit_on_open_files_is_raised(design, stimuli, tmp_path):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        with serve(design, stimuli, tmp_path / "study.db", port=0, block=False):
            assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= 1024
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_it_says_which_columns_it_obeys_and_which_it_passes_on(stimuli, tmp_path, capsys):
    design = by_hand("A>B", "B>A", Feedback="no", role="speaker", **{"Time limit": 9, "UNDO": 1})
    with serve(design, stimuli, tmp_path / "study.db", port=0, block=False):
        said = capsys.readouterr().err
    assert "obeyed: sender, receiver, feedback, time_limit, undo." in said
    assert "only passed on to the export: repetition, condition, role." in said
