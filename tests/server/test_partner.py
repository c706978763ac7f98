"""A model in one seat of each game."""

from pathlib import Path

import pandas as pd
import pytest

from experiments import export, serve
from plumbing import InputError
from sketchcomm import design_game, listen
from sketches import read_sketches
from tests.listen.test_listen import LOOKS, make_games

from .conftest import by_hand
from .pages import QUICK, let_play, wait_for_the_end
from .wire import enter, open_trial, pair

PARROT, DOODLER = (f"{Path(__file__).with_name('players.py')}:{n}" for n in ("Parrot", "Doodler"))
OPTIONS = QUICK | {"feedback_time": 0}


def write(client, text):
    open_trial(client)
    client.move("begin")
    client.move("say", text=text)


def see_result(client):
    client.reach(phase="feedback")
    client.move("seen")
    return client.state["choices"] == [client.state["target"]]


def test_a_model_learns_is_rebuilt_after_a_restart_and_is_marked(stimuli, tmp_path):
    design = by_hand("A>B", "A>B", "A>B", "B>A", medium="text", display="words", games=2)
    design = design.assign(target="chair_a", context="chair_b|chair_a", feedback=[1, 0, 1, 1] * 2)
    db = tmp_path / "study.db"
    with serve(design, None, db, partner=PARROT, **OPTIONS) as server:
        person = enter(server.url, "ann")
        write(person, "blick")
        assert not see_result(person)
        write(person, "dax")
        person.reach(phase="feedback")
    with pytest.raises(InputError, match=r"with the partner .*Parrot"):
        serve(design, None, db, **OPTIONS)
    with serve(design, None, db, partner=PARROT, **OPTIONS) as server:
        person.connect(server.url)
        person.move("seen")
        write(person, "blick")
        assert see_result(person)
        open_trial(person)
        assert person.expect(type="say")["text"] == "chair_a after 2"
        person.move("answer", position=1)
        see_result(person)
        assert person.expect(screen="end")["status"] == "finished"
        stranger = enter(server.url)
        write(stranger, "blick")
        assert not see_result(stranger)
    result = export(db, tmp_path / "out")
    assert result.trials["model_role"].tolist() == ["receiver"] * 3 + ["sender"]
    assert result.trials["simulated"].all()
    assert len(pd.read_csv(result.out / "private" / "payments.csv")) == 2


def test_a_slow_or_failing_model_ends_its_own_game_and_no_other(tmp_path, capsys):
    design = by_hand("A>B", "A>B", medium="text", display="words", games=5)
    design = design.assign(target="chair_a", context="chair_b|chair_a")
    options = OPTIONS | {"partner": PARROT, "partner_timeout": 5}
    with serve(design, None, tmp_path / "study.db", **options) as server:
        clients = {word: enter(server.url) for word in ("sleep", "raise", "stray", "ok", "crash")}
        for word in ("sleep", "raise", "stray", "ok"):
            write(clients[word], word)
        assert not see_result(clients["ok"])
        said = capsys.readouterr().err
        assert "took longer" not in said
        for word in ("sleep", "raise", "stray", "crash"):
            if word == "crash":
                write(clients[word], word)
            end = clients[word].expect(screen="end")
            assert end["status"] == "released" and end["code"]
        write(clients["ok"], "ok")
        assert see_result(clients["ok"])
    said += capsys.readouterr().err
    for cause in ("partner_timeout=5", "KeyError", "not in view", "keeps crashing"):
        assert cause in said


def test_a_person_is_told_of_the_program_and_sees_its_drawings(new_browser, stimuli, tmp_path):
    db, own = tmp_path / "study.db", tmp_path / "instructions.md"
    own.write_text("Mine")
    design = by_hand("A>B", "A>B", hide_until_submit=True)
    with serve(design, stimuli, db, partner=DOODLER, instructions=own, **OPTIONS) as server:
        page = let_play(new_browser(), server.url, 0)
        wait_for_the_end(page)
        assert "computer program" in page.text_content("[data-screen=instructions]")
        assert page.text_content("#partner") == "With the program"
    sketch, _ = read_sketches(export(db, tmp_path / "out").sketches)
    assert sketch.strokes[0].points[[0, -1]].tolist() == [[0, 150], [299.5, 150]]
    assert str(sketch.labels["simulated"]) == "True"


@pytest.mark.parametrize(
    ("partner", "seat", "cause"),
    [
        ("gpt", None, "Choose from .*viewer"),
        (DOODLER, "B", "only sends drawing, which does not fit seat B of g1"),
        (PARROT + "s", None, "has no class Parrots"),
    ],
)
def test_a_partner_that_cannot_play_is_refused(stimuli, tmp_path, partner, seat, cause):
    with pytest.raises(InputError, match=cause):
        serve(by_hand("A>B"), stimuli, tmp_path / "db", partner=partner, partner_seat=seat, **QUICK)


def test_games_that_lack_the_named_seat_are_left_to_people(stimuli, tmp_path):
    design = by_hand("A>B", games=2).assign(sender=["M", "A"])
    with serve(
        design, stimuli, tmp_path / "db", partner=DOODLER, partner_seat="M", **QUICK
    ) as server:
        assert enter(server.url).expect(screen="trial")["program"] == 1
        assert [client.state["program"] for client in pair(server.url)] == [None, None]


def test_a_person_swaps_roles_with_a_trained_speaker(new_browser, tmp_path):
    listen(make_games(12), folds=2).save(tmp_path / "listen")
    study = {"medium": "text", "sender": "alternate_blocks", "blocks": 2}
    design, db = design_game(list(LOOKS), 1, study=study), tmp_path / "study.db"
    partner = f"speaker:{tmp_path / 'listen' / 'captioner.safetensors'}"
    with serve(design, None, db, partner=partner, **OPTIONS) as server:
        wait_for_the_end(let_play(new_browser(), server.url, 0, 0, 1))
    trials = export(db, tmp_path / "out").trials
    assert trials["model_role"].tolist() == ["sender"] * 4 + ["receiver"] * 4
    assert LOOKS[trials["target"][0]] in trials["text"][0]
