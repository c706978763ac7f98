"""One set of rules for every design: who is told what, who may do what when, and what it earns."""

import json
import math
from contextlib import closing
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from experiments import read_trials
from experiments.server.connections import Ink, Refused, parse_request
from experiments.server.messages import MAX_POINTS, Message
from plumbing import read_table
from sketches import read_sketches

from .conftest import NETWORK, by_hand
from .tabletop import LINE, Tabletop

DESIGNS = {
    "pair": by_hand("A>B", "A>B"),
    "alternating, in words": by_hand("A>B", "B>A", "A>B", display="words", undo=True),
    "network": by_hand(*NETWORK),
    "audience, with replies": by_hand("A>BCD", "B>ACD", medium="text", replies=True),
    "no feedback": by_hand("A>BC", "A>BC", feedback=False),
}


def test_each_sees_the_designs_order_and_only_the_sketcher_the_target(tabletop, design):
    study = tabletop()
    sketcher, viewer = study.pair()
    names = {f"pictures/{alias}": name for name, alias in study.lobby.study.aliases.items()}
    first = design.iloc[0]
    assert "|".join(names[url] for url in viewer.state["objects"]) == first["context"]
    assert "|".join(names[url] for url in sketcher.state["objects"]) == first["sketcher_context"]
    assert names[sketcher.state["objects"][sketcher.state["target"]]] == first["target"]


@pytest.mark.parametrize("name", DESIGNS)
def test_nothing_that_a_receiver_hears_early_depends_on_the_target(name, stimuli, tmp_path):
    """For each trial in turn, two games differ in its target alone."""
    design = DESIGNS[name]

    def listen(trial, target):
        table = design.assign(target=design["target"].mask(design["trial"] == trial, target))
        table = table.assign(sketcher_context="chair_a|chair_b|chair_c|chair_d")
        with closing(Tabletop(table, stimuli, tmp_path / f"{trial}{target}.db")) as study:
            study.lobby.study.aliases.update({name: name for name in study.lobby.study.aliases})
            players = study.group(len({*design["sender"], *design["receiver"]}))
            for number, rows in design.groupby("trial"):
                sender, *receivers = (
                    players["ABCD".index(seat)]
                    for seat in [rows["sender"].iloc[0], *rows["receiver"]]
                )
                if number < trial:
                    study.play_trial(sender, *receivers)
                    continue
                sender.write() if "medium" in design else sender.draw()
                is_secret = "feedback" in design
                for receiver in receivers if is_secret else receivers[:-1]:
                    receiver.move("answer", position=0)
                for receiver in receivers:
                    receiver.connect()
                study.wait(2 * is_secret)
                return [
                    [message for message in one.heard if message.get("trial") == trial]
                    + [one.state.get("bonus") if one.state.get("screen") == "trial" else None]
                    for one in receivers
                ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("secrets.SystemRandom.shuffle", lambda *_: None)
        for trial in design["trial"].unique():
            first, second = listen(trial, "chair_a"), listen(trial, "chair_b")
            assert first == second
            assert all(len(heard) > 2 and "'target'" not in str(heard) for heard in first)


@pytest.mark.parametrize("name", DESIGNS)
def test_every_design_is_played_as_written_and_its_export_reads(tabletop, name):
    design = DESIGNS[name]
    study = tabletop(design)
    players = study.group(len({*design["sender"], *design["receiver"]}))
    study.play_game(*players)
    assert {player.state["status"] for player in players} == {"finished"}
    result = study.export()
    trials, columns = read_trials(result.out / "trials.csv"), ["trial", "sender", "receiver"]
    assert trials[columns].to_numpy().tolist() == design[columns].to_numpy().tolist()
    assert trials["correct"].all() and not result.trials["interrupted"].any()
    drawn = [sketch.id for sketch in read_sketches(result.sketches)] if result.n_sketches else [""]
    assert drawn == trials["sketch"].unique().tolist()


def test_rooms_run_side_by_side_and_players_are_told_of_each_new_partner(tabletop):
    study = tabletop(by_hand(*NETWORK))
    a, b, c, d = study.group(4)
    assert [player.state["phase"] for player in (a, b, c, d)] == ["open"] * 4
    study.play_trial(a, b)
    assert not any(message["type"] == "ink" for message in c.heard + d.heard)
    assert (b.is_sender, b.state["isNewPartner"]) == (True, False)
    study.play_trial(b, a)
    assert [a.state[key] for key in ("phase", "isNewPartner", "others")] == ["loading", True, [2]]
    for _ in range(2):
        study.wait(100)
        study.play_trial(*((c, d) if c.is_sender else (d, c)))
    assert [a.state[key] for key in ("phase", "round", "rounds")] == ["open", 3, 5]


def test_each_receiver_earns_by_their_own_answer_and_the_sender_by_the_mean(tabletop):
    study = tabletop(by_hand("A>BC"), accuracy_bonus=1, speed_bonus=0)
    a, b, c = study.group(3)
    a.draw()
    b.pick(a)
    c.pick(a, right=False)
    assert [player.state["earned"] for player in (a, b, c)] == [0.5, 1, 0]
    assert [len(player.state["choices"]) for player in (a, b, c)] == [2, 1, 1]


def test_the_times_and_the_bonus_follow_each_trials_own_limit(tabletop):
    design = by_hand(*["A>B"] * 3, time_limit=[20, "", 10])
    study = tabletop(design, accuracy_bonus=0.1, speed_bonus=0.06, time_limit=40)
    sketcher, viewer = study.pair()
    study.wait(50)
    sketcher.draw()
    study.wait(4)
    sketcher.draw([[1, 1, 4000]])
    study.wait(6)
    viewer.pick(sketcher)
    study.wait(2)
    assert viewer.state["timeLimit"] == 40
    study.play_trial(sketcher, viewer, seconds=1, right=False)
    study.play_trial(sketcher, viewer, seconds=15)
    trials = study.export().trials
    assert trials["rt"].tolist() == [10, 1, 15]
    assert trials.loc[0, ["planning_time", "drawing_time", "decision_time"]].tolist() == [50, 4, 6]
    assert trials["bonus"].tolist() == [0.13, 0, 0.1]
    assert sketcher.state["bonus"] == viewer.state["bonus"] == "0.23"


def test_the_total_is_the_formulas_to_the_cent(tabletop):
    study, rng = tabletop(by_hand(*["A>B"] * 36, games=12)), np.random.default_rng(0)
    for _ in range(12):
        sketcher, viewer = study.pair()
        times = rng.integers(1000, 30_000, 36).tolist()
        for milliseconds in times:
            study.play_trial(sketcher, viewer, seconds=milliseconds / 1000)
        cents = sum(3 + 3 * (1 - Fraction(milliseconds, 30_000)) for milliseconds in times)
        assert viewer.state["bonus"] == f"{math.ceil(cents) / 100:.2f}"
        study.players.clear()


def test_both_learn_the_choice_and_the_target_in_their_own_positions(tabletop):
    sketcher, viewer = tabletop().pair()
    sketcher.draw()
    viewer.move("answer", position=2)
    shown = [
        [player.state["objects"][n] for n in (player.state["target"], *player.state["choices"])]
        for player in (sketcher, viewer)
    ]
    assert shown[0] == shown[1]
    assert viewer.state["choices"] == [2]


def test_moves_out_of_turn_are_refused_and_change_nothing(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()

    def refused(reason, action, *arguments, **fields):
        with pytest.raises(Refused, match=reason):
            action(*arguments, **fields)

    refused("not your turn", viewer.move, "answer", position=0)
    study.wait(0)
    assert (viewer.state["saved"], viewer.state["choices"]) == (viewer.n, [])
    refused("has not begun", sketcher.move, "submit")
    refused("only the sender", viewer.draw)
    refused("entered already", viewer.say, "enter")
    refused("consent comes first", study.arrive().say, "enter")
    refused("not in a game", study.enter().say, "ready", trial=1, n=1, at=0)
    refused("no survey is due", viewer.say, "finish")
    sketcher.draw()
    refused("not your turn", sketcher.move, "answer", position=0)
    refused("no object", viewer.move, "answer", position=4)
    refused("current trial", viewer.move, "answer", trial=2, position=0)
    refused("outside", sketcher.draw, [[301, 0, 100]])
    refused("out of order", sketcher.draw, [[1, 1, 89]])
    refused("past the limit", sketcher.draw, [[1, 1, 30_001]])
    refused("starts with a point", sketcher.draw, [])
    refused("has no undo", sketcher.move, "undo")
    refused("has no say", sketcher.write)
    refused("only the sender", viewer.write)
    viewer.move("answer", position=0)
    refused("not your turn", viewer.move, "answer", position=1)
    result = study.export(unfinished=True)
    (sketch,) = read_sketches(result.sketches)
    assert [stroke.points.tolist() for stroke in sketch.strokes] == [[p[:2] for p in LINE]]
    assert result.trials["choice"][0] == result.trials["context"][0].split("|")[0]


def test_ink_that_was_made_in_time_is_kept_once_however_late_it_comes(tabletop):
    study = tabletop(by_hand("A>B"))
    sketcher, viewer = study.pair()
    sketcher.draw()
    study.wait(31.5)
    assert sketcher.state["phase"] == "choosing"
    sketcher.draw([[1, 1, 23_000]], ago=8.5)
    sketcher.move("ink", n=sketcher.n, points=[[1, 1, 23_000]], starts=True)
    sketcher.signal = lambda: None
    viewer.pick(sketcher)
    study.restart()
    sketcher.connect()
    sketcher.draw([[2, 2, 24_000]], ago=7.5)
    result = study.export()
    (sketch,) = read_sketches(result.sketches)
    assert [stroke.times[0] for stroke in sketch.strokes] == [0, 23_000, 24_000]
    assert result.trials.loc[0, ["drawing_time", "interrupted"]].tolist() == [24, 1]


def test_times_are_the_pages_own_and_a_slow_line_marks_the_trial(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()
    for first, last, late in ((10, 0, False), (0.2, 0.5, False), (0, 0, True)):
        study.wait(10)
        sketcher.draw(ago=first)
        study.wait(4)
        viewer.pick(sketcher, ago=last, late=late)
        study.wait(2)
    trials = study.export().trials
    assert trials[["rt", "interrupted"]].to_numpy().tolist() == [[14, 1], [3.7, 0], [4, 1]]


@pytest.mark.parametrize("option", ["wait_for_submit", "hide_until_submit"])
def test_the_viewer_can_be_made_to_wait(tabletop, option):
    study = tabletop(**{option: True})
    sketcher, viewer = study.pair()
    sketcher.draw()
    viewer.connect()
    assert ("120.5" in json.dumps(viewer.heard)) == (option == "wait_for_submit")
    with pytest.raises(Refused, match="not your turn"):
        viewer.move("answer", position=0)
    sketcher.move("submit")
    study.wait(1)
    with pytest.raises(Refused, match="is over"):
        sketcher.draw([[1, 1, 1000]])
    assert [part["points"] for part in viewer.state["parts"]] == [LINE]
    viewer.move("answer", position=0)
    assert viewer.state["phase"] == "feedback"


def test_the_export_keeps_what_was_drawn_and_what_undo_left(tabletop):
    study = tabletop(by_hand("A>B", undo="Yes"))
    sketcher, viewer = study.pair()
    for step in (1, 2, 3, "undo", "undo", 4):
        sketcher.move(step) if step == "undo" else sketcher.draw([[step, 0, step]])
    viewer.pick(sketcher)
    out = study.export().out
    left, drawn = (next(iter(read_sketches(out / f"{n}.ndjson"))) for n in ("sketches", "as_drawn"))
    assert [stroke.points[0, 0] for stroke in left.strokes] == [1, 4]
    assert [stroke.points[0, 0] for stroke in drawn.strokes] == [1, 2, 3, 4]
    assert (drawn.id, drawn.labels["undone"]) == (left.id, "1|2")


def test_a_chat_keeps_every_line_with_its_time_and_shows_typing(tabletop):
    study = tabletop(by_hand("A>B", "B>A", medium="text", replies=[True, False]))
    a, b = study.group(2)
    a.move("begin")
    a.say("typing")
    assert (b.heard[-1]["type"], b.heard[-1]["canAnswer"]) == ("typing", False)
    for player, text in ((a, "=1+1 <i>"), (b, "which?"), (a, "NA")):
        study.wait(2)
        player.write(text)
    study.wait(1)
    b.pick(a)
    study.wait(2)
    b.write("left\x00hanging")
    with pytest.raises(Refused, match="only the sender"):
        a.write()
    a.disconnect()
    study.wait(61)
    result = study.export(unfinished=True)
    found = result.trials.loc[0, ["text", "rt", "drawing_time", "decision_time"]].tolist()
    assert found == ["=1+1 <i>, NA", 7, 6, 1]
    lines = read_table(result.out / "messages.csv").cells[["player", "role", "time", "text"]]
    assert lines.to_numpy().tolist() == [
        ["A", "sender", "2.0", "=1+1 <i>"],
        ["B", "receiver", "4.0", "which?"],
        ["A", "sender", "6.0", "NA"],
        ["B", "sender", "0.0", "left hanging"],
    ]


def test_someone_draws_alone_until_they_submit_or_time_is_up(tabletop):
    study = tabletop(by_hand("A", "A", context="", display="words"))
    player = study.enter()
    assert player.state["objects"] == ["chair_a"]
    study.play_trial(player, seconds=5)
    player.draw()
    study.wait(31)
    study.wait(2)
    assert player.state["status"] == "finished"
    result = study.export()
    trials = read_trials(result.out / "trials.csv")
    assert (trials["rt"].tolist(), result.n_sketches) == ([5, 30], 2)
    assert pd.isna(trials["correct"]).all()


def test_a_drawing_has_a_size_limit(tabletop):
    rules = tabletop().lobby.study.plans["pair001"].trials[0].rules
    message = Message([{"type": "ink", "points": [(1, 1, 0)] * MAX_POINTS, "time": 0}])
    with pytest.raises(Refused, match="limited to"):
        message.check(Ink(type="ink", trial=1, n=1, at=0, points=[(1, 1, 0)]), "A", 0, rules, 300)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "null",
        "[" * 5000,
        '{"type": "win"}',
        '{"type": "hello", "token": "short"}',
        '{"type": "answer", "trial": 1, "n": 1, "at": 0, "position": -1}',
        '{"type": "answer", "trial": 1, "n": 1, "at": 0, "position": true}',
        '{"type": "answer", "trial": 1, "n": 1, "at": 0, "position": 0, "bonus": 9}',
        '{"type": "ink", "trial": 1, "n": 1, "at": 0, "points": [[NaN, 1, 1]]}',
        '{"type": "ink", "trial": 1, "n": 1, "at": 0, "points": [[1, 1]]}',
    ],
    ids=lambda text: text[:70],
)
def test_malformed_messages_are_refused(text):
    with pytest.raises(Refused):
        parse_request(text)
