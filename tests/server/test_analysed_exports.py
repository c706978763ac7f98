"""Exports as the input of `behavior`, and in RefBank's layout."""

import pandas as pd
import pytest

from experiments.designs.study_files import BUNDLED
from plumbing import InputError
from sketchcomm import behavior, design_game, export, read_trials, read_utterances
from utterances.folders import read_chat

from .conftest import NETWORK, OBJECTS, by_hand


@pytest.mark.parametrize("name", BUNDLED)
def test_each_bundled_study_goes_through_behavior(name, tabletop):
    design = design_game([OBJECTS[:8], OBJECTS[8:]], 1, study=name, blocks=2).trials
    seats = {*design.get("sender", ["sketcher"]), *design.get("receiver", ["viewer"])} - {""}
    study = tabletop(design)
    study.play_game(*study.group(len(seats)))
    result = behavior(study.export().out, columns="rt=decision_time" * (name == "audience"))
    results = result.results()
    assert results["exclusions"] == [] and len(result.sample.trials) == len(design)
    assert set(results["by_repetition"]["size"]) == {3 if name == "tangrams" else 1}
    assert set(results["by_repetition"]["accuracy"]) == {None if name == "solo" else 1}
    assert ("partners" in results) == (name == "network")
    ends = "end of the message to the answer" if name == "audience" else "keystroke to the answer"
    assert ends in results["clock"] and ends in result.html()


@pytest.mark.parametrize("trials", [NETWORK, ["A>BCD", "B>ACD"]])
def test_a_chat_study_comes_back_from_refbanks_layout(trials, tabletop, tmp_path):
    stages = [1 + number // 4 for number in range(len(trials))]
    conditions = ["close", "far"] * (len(trials) // 2)
    study = tabletop(
        by_hand(*trials, medium="text", replies=True, stage=stages, condition=conditions)
    )
    players = study.group(4)
    players[0].write('-null, "ish"')
    players[1].write("which?")
    study.play_trial(players[0], *(players[1:] if len(trials) == 2 else players[1:2]), right=False)
    study.play_game(*players)
    ours = study.export().out
    assert "RefBank" in str(export(study.db, tmp_path / "bank", to="refbank"))
    files = sorted(path.stem for path in (tmp_path / "bank").glob("[!.]*"))
    assert files == ["choices", "conditions", "messages", "players", "trials"]
    seats = dict(zip("1234", "ABCD", strict=True))
    expected, found = read_trials(ours), read_trials(tmp_path / "bank")
    found = found.replace({"sender": seats, "receiver": seats}).assign(
        repetition=found["repetition"] - 1
    )
    same = ["trial", "repetition", "stage", "condition", "target", "sender", "receiver", "text"]
    same += ["choice", "correct", "rt"]
    pd.testing.assert_frame_equal(found[same], expected[same])
    said = ["trial", "role", "time", "text"]
    chats = [
        read_chat(folder).sort_values("trial", kind="stable")[said]
        for folder in (ours, tmp_path / "bank")
    ]
    assert chats[0].to_numpy().tolist() == chats[1].to_numpy().tolist() and "which?" in set(
        chats[1]["text"]
    )
    rooms = pd.read_csv(tmp_path / "bank" / "trials.csv")["room_num"].tolist()
    assert rooms == ([1, 2] * 5 if trials == NETWORK else [1, 1])
    with pytest.raises(InputError):
        export(study.db, ours, to="refbank")


def test_drawings_have_no_place_in_refbank(tabletop, tmp_path):
    study = tabletop()
    study.play_game(*study.pair())
    study.commit()
    with pytest.raises(InputError, match="played in writing"):
        export(study.db, tmp_path / "bank", to="refbank")
    assert not (tmp_path / "bank").exists()


def test_lines_marked_off_task_leave_the_trials_text(tabletop):
    study = tabletop(by_hand("A>B", "B>A", medium="text"))
    players = study.group(2)
    players[0].write("hi there")
    study.play_game(*players)
    out = study.export().out
    lines = pd.read_csv(out / "messages.csv")
    lines.assign(off_task=lines["text"] == "hi there").to_csv(out / "messages.csv", index=False)
    assert (
        read_trials(out)["text"].tolist() == read_chat(out)["text"].tolist() == ["the odd one"] * 2
    )


@pytest.mark.parametrize("trials", [NETWORK, ["A>BCD", "B>ACD"]])
def test_the_chat_alone_knows_its_stages_and_receivers(tabletop, trials):
    stages = [1 + number // 4 for number in range(len(trials))]
    study = tabletop(by_hand(*trials, medium="text", stage=stages))
    study.play_game(*study.group(4))
    out, labels = study.export().out, ["id", "stage", "sender", "receiver", "text"]
    alone, whole = (read_utterances(path).table[labels] for path in (out / "messages.csv", out))
    pd.testing.assert_frame_equal(alone, whole)
