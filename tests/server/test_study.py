"""What a server accepts as a design, as settings and as a database, and what it exports."""

import base64
import json
import re
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from PIL import Image

from experiments import export, read_trials, serve
from experiments.designs.survey import Question, write_survey
from experiments.server.connections import Refused
from experiments.server.settings import Settings, check_options
from experiments.server.study import read_materials
from plumbing import InputError, read_table
from sketchcomm.cli.server import serve as serve_command
from sketches import Sketch, Stroke, read_sketches

from .conftest import by_hand
from .tabletop import LINE, Tabletop


@pytest.fixture
def recognition(design):
    """Two yoked viewers and a shuffled one, and their drawings."""
    viewers = {"pair001": "yoked1", "pair002": "yoked2", "pair003": "shuffled1"}
    names = design["pair"].map(viewers)
    table = design.assign(participant=names, group=names.str[:-1]).drop(columns="sketcher_context")
    stroke = Stroke([[10, 10], [90, 90]])
    rows = zip(design["sketch"], design["target"], strict=True)
    return table, [Sketch(name, (stroke,), labels={"target": target}) for name, target in rows]


def test_recognition_alternates_groups_and_times_from_the_drawings_appearance(
    tabletop, recognition
):
    study = tabletop(recognition[0], sketches=recognition[1])
    for _ in range(2):
        viewer = study.enter()
        while viewer.state["screen"] == "trial":
            assert all("stored" not in one for one in viewer.heard if one.get("phase") == "loading")
            svg = base64.b64decode(viewer.state["stored"].split(",")[1]).decode()
            assert "chair" not in svg + json.dumps(viewer.state)
            assert "target" not in viewer.state
            study.wait(1.5)
            viewer.move("answer", position=0)
            study.wait(2)
    trials = study.export().trials
    assert trials["participant"].unique().tolist() == ["yoked1", "shuffled1"]
    assert trials["pair"].unique().tolist() == ["pair001", "pair003"]
    assert trials["sketch"].isin(recognition[0]["sketch"]).all()
    assert set(trials["rt"]) == {1.5}


def test_designs_that_cannot_be_served_are_refused_before_a_database_is_made(
    design, recognition, stimuli, tmp_path
):
    table, drawings = recognition
    longer = pd.concat([design.assign(participant=design["pair"] + end) for end in "ab"])
    target_first = longer.assign(context=longer["target"] + "|chair_y|chair_z", sketcher_context="")
    for source, sketches, cause in [
        (design.replace(design["target"][0], "sofa", regex=True), None, "no picture of sofa"),
        (pd.concat([design, table]), None, "mixes games with recognition"),
        (by_hand("A>B").drop(columns="context"), None, "needs a `context`"),
        (by_hand("A>B", undo="maybe"), None, "row 1: undo is 'maybe'"),
        (by_hand("A>B", time_limit=30_000), None, "trial 1 of g1 has a time_limit of 30000"),
        (by_hand("A>BC").assign(time_limit=[5, 9]), None, "other settings for one receiver"),
        (by_hand("A>B", "C>B").assign(trial=1), None, "B in two trials numbered 1"),
        (by_hand("A>B", survey='[{"name": "age"}]'), None, "survey of g1, question 1, question"),
        (target_first, None, "always has the target at position 1"),
        (design, drawings, "takes no `sketches=`"),
        (table, None, "Give its drawings with `sketches=`"),
        (table, drawings[1:], f"lacks {drawings[0].id}"),
    ]:
        with pytest.raises(InputError, match=cause):
            serve(source, stimuli, tmp_path / "study.db", sketches=sketches, port=0, block=False)
    assert not list(tmp_path.iterdir())


def test_a_database_keeps_to_its_own_design_and_pictures(tabletop, design, stimuli, tmp_path):
    tabletop().close()
    saved_again = tmp_path / "design.csv"
    design[design.columns[::-1]].rename(columns=str.upper).to_csv(saved_again, sep=";", index=False)
    tabletop(saved_again).close()
    with pytest.raises(InputError, match="another design"):
        tabletop(design[:-1])
    other = shutil.copytree(stimuli, tmp_path / "other")
    first, second = (other / "images" / f"{name}.png" for name in design["target"][:2])
    shutil.copy(first, second)
    with pytest.raises(InputError, match="other pictures"):
        serve(design, other, tmp_path / "study.db", port=0, block=False)


def test_a_database_has_one_server(tabletop):
    tabletop()
    with pytest.raises(InputError, match="in use by another server"):
        tabletop()


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 3", "schema version 3"),
        ("PRAGMA application_id = 0", "not a database that"),
        (None, "cannot be opened"),
    ],
)
def test_newer_and_foreign_databases_are_refused_untouched(tabletop, tmp_path, statement, cause):
    db = tmp_path / "study.db"
    if statement:
        tabletop().close()
        with closing(sqlite3.connect(db)) as connection:
            connection.execute(statement)
    else:
        db.write_text("pair,trial\n" * 50)
    before = db.read_bytes()
    for action in (tabletop, lambda: export(db, tmp_path / "out")):
        with pytest.raises(InputError, match=cause):
            action()
    assert db.read_bytes() == before
    assert not (tmp_path / "out").exists()


def test_options_outlast_a_restart_and_rules_are_fixed_once_played(tabletop):
    study = tabletop(time_limit=20, completion_code="ABC")
    study.restart(time_limit=25)
    study.pair()
    study.restart(idle_timeout=9, time_limit=25)
    kept = study.lobby.study.settings
    assert (kept.time_limit, kept.completion_code, kept.idle_timeout) == (25, "ABC", 9)
    with pytest.raises(InputError, match="played with `time_limit=25"):
        study.restart(time_limit=30)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"time_limit": 0}, "`time_limit=` cannot be 0"),
        ({"speed_bonus": float("nan")}, "`speed_bonus=` cannot be nan"),
        ({"completion_url": "javascript:go()"}, "`completion_url=` cannot be"),
        ({"timelimit": 3}, "no option timelimit"),
    ],
)
def test_bad_options_are_named(option, cause):
    with pytest.raises(InputError, match=cause):
        check_options(option)


def test_a_text_reads_as_an_editors_preview_shows_it(tmp_path):
    page = tmp_path / "consent.md"
    lines = ["# Für<br>Sie", "<!-- a private note -->", "![logo](data:image/svg+xml;base64,AA==)"]
    page.write_text("\n\n".join([*lines, "a|b\n-|-\n1|2", "`<!-- code -->`"]), encoding="utf-8-sig")
    html = check_options({"consent": page})["consent"]
    for shown in ("<h1>Für<br>Sie</h1>", '<img src="data:image/svg', "<td>2</td>", "&lt;!-- code"):
        assert shown in html
    assert "private" not in html
    page.with_suffix(".txt").write_text("# one\n<two>")
    assert "# one\n&lt;two&gt;" in check_options({"consent": page.with_suffix(".txt")})["consent"]


def test_the_command_has_every_setting_and_states_its_true_default():
    helps = {option.name: getattr(option, "help", "") for option in serve_command.params}
    for name, default in Settings().model_dump().items():
        assert name in helps
        if type(default) in (int, float):
            assert float(re.search(r"\[default: (.*)\]", helps[name])[1]) == default


def test_the_export_is_labelled_and_keeps_platform_ids_apart(tabletop, design):
    study = tabletop(canvas=400, pen_width=3)
    study.play_game(*study.pair("5f3a9c0e", "007"))
    study.play_trial(*study.pair("midgame1", "midgame2"))
    out = study.export().out
    trials = read_trials(out / "trials.csv")
    planned = ["group", "pair", "trial", "repetition", "target", "context", "sketch", "sets"]
    assert trials[planned].to_numpy().tolist() == design[planned][:3].to_numpy().tolist()
    assert not trials["simulated"].any()
    for sketch, row in zip(
        read_sketches(out / "sketches.ndjson"), trials.to_dict("records"), strict=True
    ):
        labels = {key: row[key] for key in ("pair", "target", "repetition", "condition", "trial")}
        assert (sketch.id, sketch.labels, sketch.canvas) == (row["sketch"], labels, (400, 400))
        assert sketch.strokes[0].times.tolist() == [point[2] for point in LINE]
        assert sketch.strokes[0].width == 3
    holders = {f.relative_to(out).as_posix() for f in out.rglob("*.*") if "5f3a" in f.read_text()}
    assert holders == {"private/payments.csv", "private/bonuses.txt"}
    assert (out / "private" / "bonuses.txt").read_text() == "5f3a9c0e,0.18\n007,0.18\n"
    payments = pd.read_csv(out / "private" / "payments.csv")
    assert payments["status"].tolist() == ["finished", "finished", "playing", "playing"]
    for file in (out / "private" / "payments.csv", study.db):
        assert file.stat().st_mode & 0o077 == 0


def test_a_study_is_exported_again_into_its_own_folder_as_it_grows(tabletop):
    study = tabletop()
    study.export()
    players = study.pair("007", "bob")
    study.play_trial(*players, seconds=1.234)
    assert len(study.export(unfinished=True).trials) == 1
    assert "still in a game are not in bonuses.txt" in str(study.export())
    study.play_game(*players)
    for _ in range(2):
        assert len(study.export().trials) == 3


def test_an_export_replaces_nothing_that_it_cannot_make_again(tabletop, design, stimuli, tmp_path):
    study = tabletop()
    study.play_game(*study.pair("ann", "bob"))
    out = study.export().out
    with closing(Tabletop(design, stimuli, tmp_path / "other.db")) as other:
        sketcher, viewer = other.pair("cat", "dan")
        other.play_trial(sketcher, viewer, seconds=4)
        other.play_game(sketcher, viewer)
        other.commit()

    def check_refused(db, name):
        before = {file: file.read_bytes() for file in out.rglob("*.*")}
        with pytest.raises(InputError, match=name):
            export(db, out)
        assert before == {file: file.read_bytes() for file in out.rglob("*.*")}

    check_refused(other.db, "trials.csv")
    payments = out / "private" / "payments.csv"
    pd.read_csv(payments, dtype=str).assign(paid="yes").to_csv(payments, index=False)
    check_refused(study.db, "payments.csv")


def test_a_study_that_nobody_has_played_exports_empty_files(tabletop, run_command, tmp_path):
    done = run_command("export", tabletop().db, "--out", tmp_path / "out")
    assert "games: 0, trials: 0" in done.stdout
    assert pd.read_csv(tmp_path / "out" / "trials.csv").empty


def test_pictures_are_found_as_people_keep_them_and_words_need_none(tmp_path):
    folder, svg = tmp_path / "pictures", '<svg viewBox="0 0 9 9"><circle r="4"/></svg>'
    (folder / "images").mkdir(parents=True)
    (folder / "images" / "logo.svg").write_text(svg)
    (folder / "cafe\u0301.svg").write_text(svg)
    Image.new("L", (4, 4)).save(folder / "tea.JPG")
    design = by_hand("A>B", target="caf\u00e9", context="tea|caf\u00e9")
    pictures = read_materials(design, folder, None, None).pictures
    assert b'xmlns="http://www.w3.org/2000/svg"' in pictures["caf\u00e9"][0]
    assert pictures["tea"][1] == "image/png"
    with pytest.raises(InputError, match="Give their folder"):
        read_materials(design, None, None, None)
    (tmp_path / "words.txt").write_text("tea")
    for table, stimuli in (
        (design, tmp_path / "words.txt"),
        (design.assign(display="Words"), None),
    ):
        with closing(Tabletop(table, stimuli, tmp_path / f"{stimuli is None}.db")) as study:
            assert study.pair()[1].state["objects"] == ["tea", "caf\u00e9"]


def test_a_survey_is_checked_asked_once_and_exported_privately(tabletop):
    questions = [
        Question(name="hand", question="Which?", kind="choice", choices=["L", "R"], required=True),
        Question(name="ease", question="How easy?", kind="scale", points=5),
        Question(name="status", question="More?", kind="text"),
    ]
    study = tabletop(by_hand("A>B", "B>A", survey=[write_survey(questions), ""]))
    first, second = study.pair()
    study.play_game(first, second)

    def respond(*answers):
        for number, answer in enumerate(answers):
            first.say("response", question=number, answer=answer)
        first.say("finish")

    for wrong in (["", "3"], ["both", "3"], ["L", "6"]):
        with pytest.raises(Refused, match="needs one of its answers"):
            respond(*wrong)
    respond("L", "", "=secret()")
    study.restart()
    for player in (first, second):
        player.connect()
    assert (first.state["screen"], second.state["screen"]) == ("end", "survey")
    out = study.export().out
    survey = read_table(out / "private" / "survey.csv").cells.set_index("role")
    found = survey.loc["A", ["status", "device", "hand", "ease", "status_answer"]].tolist()
    assert found == ["finished", "mouse", "L", "", "=secret()"]
    assert "Which" not in (out / "trials.csv").read_text()


def test_stored_text_is_shown_to_a_viewer(tabletop):
    design = by_hand("A>B", "B>A", medium="text", text=["tall <b>", "flat"], feedback=False)
    study = tabletop(
        design.assign(group="yoked", participant="v1").rename(columns={"game": "pair"})
    )
    viewer = study.enter()
    for text in ("tall <b>", "flat"):
        assert viewer.state["stored"] == text
        study.wait(4)
        viewer.move("answer", position=0)
        study.wait(2)
    trials = study.export().trials
    assert trials[["sender", "text", "rt"]].to_numpy().tolist() == [
        ["A", "tall <b>", 4],
        ["B", "flat", 4],
    ]


def test_a_table_typed_in_a_spreadsheet_needs_few_columns(tabletop, tmp_path):
    lines = [
        "Game;Trial;Sender;Target;Context;Display;Time limit;Feedback;Undo",
        "g;1;Ann;cat;dog|cat;words;12,5;No;YES",
        "g;2;Bob;cat;cat|dog;words;;;",
    ]
    (tmp_path / "mine.csv").write_text("\n".join(lines), encoding="utf-8-sig")
    study = tabletop(tmp_path / "mine.csv")
    ann, bob = study.group(2)
    assert [ann.state[key] for key in ("timeLimit", "undo", "bonus")] == [12.5, True, None]
    study.play_game(ann, bob)
    trials = read_trials(study.export().out / "trials.csv")
    assert trials["receiver"].tolist() == ["Bob", "Ann"]
    assert trials["sketch"].tolist() == ["g_cat_00", "g_cat_01"]
