import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from plumbing import (
    RECORD,
    Cache,
    InputError,
    check_destination,
    hash_input,
    outputs,
    walk_folder,
    whole_file,
    whole_folder,
)
from plumbing.records import hash_output


def contents(folder):
    files = (p for p in folder.rglob("*") if p.name != RECORD)
    return {p.relative_to(folder).as_posix(): p.is_file() and p.read_text() for p in files}


def write(folder, command, files, **options):
    with whole_folder(folder, command, **options) as scratch:
        for name, text in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(text)


def write_as_released(folder, analysis):
    folder.mkdir()
    files = {"curves.csv": "old", "old.svg": "old", "report.html": "old"}
    results = {"format_version": 1, "provenance": {"analysis": analysis}, "files": list(files)}
    for number, (name, text) in enumerate({**files, "results.json": json.dumps(results)}.items()):
        (folder / name).write_text(text)
        os.utime(folder / name, (1e9 + number, 1e9 + number))


@pytest.mark.parametrize("writer", [whole_file, whole_folder])
def test_a_failure_leaves_nothing(tmp_path, writer):
    with pytest.raises(KeyboardInterrupt), writer(tmp_path / "deep" / "out", "one") as scratch:
        (scratch / "a" if scratch.is_dir() else scratch).write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_rerun_replaces_its_own_files_and_keeps_the_users(tmp_path):
    write(tmp_path, "one", {"a": "old", "maps/stale": "old", "edited": "old"})
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "edited").write_text("mine")
    write(tmp_path, "one", {"a": "new"})
    assert contents(tmp_path) == {"notes": "mine", "edited": "mine", "a": "new"}


def test_all_that_is_not_the_commands_own_is_named_at_once(tmp_path):
    write(tmp_path, "one", {"a": "old", "b": "old"})
    write(tmp_path, "two", {"c": "old"})
    (tmp_path / "b").write_text("odd")
    (tmp_path / "d").write_text("mine")
    before, new = contents(tmp_path), dict.fromkeys("abcd", "new")
    with pytest.raises(InputError, match=r"b \(changed.*c \(written by two.*d \(not known"):
        write(tmp_path, "one", new)
    assert contents(tmp_path) == before
    write(tmp_path, "one", new, overwrite=True)
    assert contents(tmp_path) == new


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with pytest.raises(InputError, match="not known"), whole_file(tmp_path / "a", "one") as scratch:
        scratch.write_text("new")
        (tmp_path / "a").write_text("mine")
    assert contents(tmp_path) == {"a": "mine"}


def test_overwriting_another_analysis_leaves_none_of_its_figures(tmp_path):
    write(tmp_path, "one", {"results.json": "1", "drift.svg": "1"})
    write(tmp_path, "two", {"results.json": "2"}, overwrite=True)
    assert contents(tmp_path) == {"results.json": "2"}


@pytest.mark.parametrize("given", ["images", "images/a", "link"])
def test_an_input_is_never_replaced_or_removed(tmp_path, given):
    out = tmp_path / "out"
    write(out, "one", {"images/a": "old"})
    (out / "link").symlink_to(out / "images" / "a")
    with pytest.raises(InputError, match="also an input"):
        write(out, "one", {"images/a": "new"}, inputs=[out / given], overwrite=True)
    write(out, "one", {"b": "new"}, inputs=[out / given])
    assert (out / "images" / "a").read_text() == "old"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no way to signal one thread")
def test_ctrl_c_while_files_move_in_leaves_no_mix_of_old_and_new(tmp_path, monkeypatch):
    def interrupted(staged, folder, name, move=outputs._move):
        if len(list(staged.iterdir())) in (4, 2):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)
        move(staged, folder, name)

    write(tmp_path, "render", dict.fromkeys("abcde", "old"))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(outputs, "_move", interrupted)
        write(tmp_path, "render", dict.fromkeys("abcde", "new"))
    signal.signal(signal.SIGINT, before)
    assert contents(tmp_path) == dict.fromkeys("abcde", "new")
    write(tmp_path, "render", {"a": "allowed, since the record is whole too"})


def test_ctrl_c_just_as_files_begin_to_move_in_leaves_no_mix(tmp_path, monkeypatch):
    begun = threading.Event()

    def slowly(*arguments, move=outputs._move):
        move(*arguments)
        begun.set()
        time.sleep(0.05)

    def interrupted(thread, start=threading.Thread.start):
        start(thread)
        begun.wait()
        raise KeyboardInterrupt

    write(tmp_path, "render", dict.fromkeys("abc", "old"))
    monkeypatch.setattr(outputs, "_move", slowly)
    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "render", dict.fromkeys("abc", "new"))
    assert contents(tmp_path) == dict.fromkeys("abc", "new")


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "trials.csv").write_text("")
    with pytest.raises(InputError, match="is a file"):
        check_destination(tmp_path / "trials.csv", "one", holds=[])


def test_a_folder_from_the_first_release_is_rerun_into_unless_edited(tmp_path):
    new = {"curves.csv": "new", "report.html": "new", "results.json": "new"}
    for name in ("same", "edited", "other"):
        write_as_released(tmp_path / name, "behavior" if name == "other" else "dynamics")
    write(tmp_path / "same", "dynamics", new)
    assert contents(tmp_path / "same") == new
    (tmp_path / "edited" / "curves.csv").write_text("mine")
    with pytest.raises(InputError, match=r"curves.csv \(changed"):
        write(tmp_path / "edited", "dynamics", new)
    with pytest.raises(InputError, match="written by behavior"):
        write(tmp_path / "other", "dynamics", new)


def test_a_record_cannot_point_outside_its_folder(tmp_path):
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "out").mkdir()
    files = {name: ["one", None] for name in ("../precious", str(tmp_path / "precious"))}
    (tmp_path / "out" / RECORD).write_text(json.dumps({"files": files}))
    write(tmp_path / "out", "one", {"a": "new"})
    assert (tmp_path / "precious").exists()


def test_a_killed_runs_scratch_goes_and_a_live_ones_stays(tmp_path):
    program = (
        "import os, sys, plumbing\nwith plumbing.whole_folder(sys.argv[1], 'one'): os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "out"], check=False)
    [killed] = tmp_path.glob(".partial-*")
    with whole_folder(tmp_path / "live", "one") as live:
        write(tmp_path / "out", "one", {"a": "new"})
        assert live.exists()
        assert not killed.exists()


def test_a_folder_is_read_without_our_own_results(tmp_path):
    (tmp_path / "a.svg").write_text("drawing")
    before = hash_input(tmp_path)
    write(tmp_path / "new", "lesion", dict.fromkeys(["results.json", "b.svg", "maps/a.png"], "1"))
    write_as_released(tmp_path / "released", "dynamics")
    assert hash_input(tmp_path) == before
    (tmp_path / "new" / "mine.svg").write_text("drawing")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert sorted(walk_folder(tmp_path)) == ["a.svg", "new/mine.svg"]


def test_the_cache_outlives_its_object_unless_disabled():
    Cache("example").put({"a": b"1"})
    Cache("example", enabled=False).put({"b": b"2"})
    assert Cache("example").get(["a", "b"]) == {"a": b"1"}
    assert Cache("example", enabled=False).get(["a"]) == {}


def test_a_first_release_cache_opens_and_damage_is_seen(tmp_path, monkeypatch):
    monkeypatch.setenv("SKETCHCOMM_CACHE", str(tmp_path))
    with closing(sqlite3.connect(tmp_path / "example-v1.sqlite")) as database, database:
        database.execute("CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB)")
        database.execute("INSERT INTO entries VALUES ('old', x'01')")
    cache = Cache("example")
    cache.put({"new": b"a stored vector", "other": b"2"})
    cache.path.write_bytes(cache.path.read_bytes().replace(b"a stored", bytes(8)))
    assert cache.get(["old", "new", "other"]) == {"old": b"\x01", "other": b"2"}


def test_an_edit_anywhere_in_a_large_output_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr("plumbing.records._PIECE_BYTES", 1 << 20)
    content, hashes = bytearray(5_000_000), set()
    for place in (0, 1 << 20, -1):
        content[place] = 1
        (tmp_path / "large").write_bytes(content)
        hashes.add(hash_output(tmp_path / "large"))
    assert len(hashes) == 3
