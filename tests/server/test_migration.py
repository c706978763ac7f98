"""Databases of schema version 1. The files in `released` were written by release 0.1.0.

The game has a finished pair, an abandoned one, one in mid-drawing and two people not yet seated.
The recognition task has a finished viewer and one in mid-trial. Person n has token n and id `idn`.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from experiments import export
from plumbing import InputError

from .tabletop import LINE, Tabletop

RELEASED = Path(__file__).with_name("released")
FILES = {"game": "game_finished_and_playing.db", "recognition": "recognition.db"}


def copy_of(name, folder):
    return Path(shutil.copy(RELEASED / FILES[name], folder))


def serve_again(name, db, **options):
    sketches = RELEASED / "game" / "sketches.ndjson" if name == "recognition" else None
    study = Tabletop(RELEASED / f"{name}.csv", RELEASED / "pictures", db, sketches, **options)
    return closing(study)


def version(db):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("is_served", [False, True])
def test_the_export_holds_the_released_one_and_leaves_the_file_alone(name, is_served, tmp_path):
    db = copy_of(name, tmp_path)
    if is_served:
        with serve_again(name, db):
            pass
    before = db.read_bytes()
    out = export(db, tmp_path / "out", unfinished=True).out
    assert (db.read_bytes(), version(db)) == (before, 1 + is_served)
    for released in (RELEASED / name).iterdir():
        (ours,) = out.rglob(released.name)
        if released.suffix == ".csv":
            expected, found = (pd.read_csv(file, dtype=str) for file in (released, ours))
            pd.testing.assert_frame_equal(found.iloc[:, : expected.shape[1]], expected)
        else:
            assert ours.read_bytes() == released.read_bytes()


def test_a_game_goes_on_in_mid_stroke(tmp_path):
    with serve_again("game", copy_of("game", tmp_path)) as study:
        first, viewer, sketcher, waiter = (study.arrive(token=f"{n:032x}") for n in (1, 5, 6, 7))
        assert (first.state["code"], first.state["bonus"]) == ("DONE", "0.11")
        assert waiter.state["screen"] == "waiting"
        assert [part["points"] for part in viewer.state["parts"]] == [LINE, [[5, 5, 900]]]
        sketcher.draw([[9, 9, 4000]], starts=False)
        study.wait(1)
        viewer.move("answer", position=0)
        study.wait(2)
        study.play_game(sketcher, viewer)
        trials = study.export().trials.query("pair == 'p2-2'")
    assert trials["rt"].tolist() == [2.5, 5, 3]
    assert trials["interrupted"].tolist() == [0, 1, 0]


def test_a_viewer_goes_on_in_mid_trial(tmp_path):
    with serve_again("recognition", copy_of("recognition", tmp_path)) as study:
        viewer = study.arrive(token=f"{2:032x}")
        assert viewer.state["round"] == 2
        viewer.move("answer", position=0)
        assert study.export(unfinished=True).trials["rt"].tolist() == [1.5] * 4 + [3]


def test_a_refused_start_leaves_the_old_version(tmp_path):
    db = copy_of("game", tmp_path)
    with pytest.raises(InputError, match="cannot become"):
        serve_again("game", db, time_limit=5)
    assert version(db) == 1


def test_a_folder_that_the_release_exported_is_brought_up_to_date_unless_edited(
    tmp_path, run_command
):
    db, out = copy_of("game", tmp_path), shutil.copytree(RELEASED / "game", tmp_path / "out")
    (out / "private").mkdir()
    for name in ("payments.csv", "bonuses.txt"):
        (out / name).rename(out / "private" / name)
    edited = shutil.copytree(out, tmp_path / "edited")
    pd.read_csv(out / "trials.csv", dtype=str).assign(mine=1).to_csv(edited / "trials.csv")
    with pytest.raises(InputError, match=r"trials\.csv holds data that"):
        export(db, edited)
    run_command("export", db, "--out", out)
    assert "drawing_time" in pd.read_csv(out / "trials.csv")
    assert (out / "private").stat().st_mode & 0o777 == 0o700


def test_columns_that_version_1_ignored_are_not_obeyed_or_exported_as_true(tmp_path):
    db, design = copy_of("game", tmp_path), pd.read_csv(RELEASED / "game.csv", dtype=str)
    swapped = {"sender": ["A", "B", "A"] * 3, "receiver": ["B", "A", "B"] * 3}
    with closing(sqlite3.connect(db)) as connection, connection:
        (stored,) = connection.execute("SELECT value FROM study WHERE name = 'design'").fetchone()
        changed = json.dumps(json.loads(stored) | swapped)
        connection.execute("UPDATE study SET value = ? WHERE name = 'design'", [changed])
    with closing(Tabletop(design.assign(**swapped), RELEASED / "pictures", db)) as study:
        assert study.arrive(token=f"{6:032x}").is_sender
        trials = study.export().trials
    assert trials["sender"].tolist() == ["sketcher"] * 3
    assert trials["unused_sender"].tolist() == ["A", "B", "A"]
