"""One game: what each player is told, who may do what when, and what it earns."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.server.connections import Ink, Refused, parse_message
from experiments.server.game import MAX_POINTS, Drawing
from experiments.server.settings import Settings
from sketches import read_sketches

from .tabletop import LINE


def test_each_sees_the_designs_order_and_only_the_sketcher_the_target(tabletop, design):
    study = tabletop()
    sketcher, viewer = study.pair()
    names = {f"pictures/{alias}": name for name, alias in study.lobby.study.aliases.items()}
    first = design.iloc[0]
    assert "|".join(names[url] for url in viewer.state["pictures"]) == first["context"]
    assert "|".join(names[url] for url in sketcher.state["pictures"]) == first["sketcher_context"]
    assert names[sketcher.state["pictures"][sketcher.state["target"]]] == first["target"]


def test_what_the_viewer_hears_before_answering_does_not_depend_on_the_target(tabletop):
    study = tabletop()
    heard = []
    for position in range(4):
        for trials in study.lobby.study.plans.values():
            context = study.lobby.study.plans["pair001"][0].context
            object.__setattr__(trials[0], "target", context[position])
        sketcher, viewer = study.pair()
        sketcher.draw()
        viewer.disconnect()
        viewer.connect()
        start = next(i for i, message in enumerate(viewer.heard) if "pictures" in message)
        heard.append(json.dumps(viewer.heard[start:]))
        sketcher.disconnect()
        study.wait(64)
    assert len(set(heard)) == 1
    assert not any(word in heard[0] for word in ("chair", "target", "repeated", "control", "pair0"))


def test_bonus_and_rt_follow_the_servers_clock_from_the_first_pen_down(tabletop):
    study = tabletop(accuracy_bonus=0.1, speed_bonus=0.06)
    sketcher, viewer = study.pair()
    study.wait(50)
    study.play_trial(sketcher, viewer, seconds=10)
    study.play_trial(sketcher, viewer, seconds=1, right=False)
    study.play_trial(sketcher, viewer, seconds=45)
    trials = study.export().trials
    assert trials["rt"].tolist() == [10, 1, 45]
    assert trials["correct"].tolist() == [1, 0, 1]
    assert trials["bonus"].tolist() == [0.14, 0, 0.1]
    assert sketcher.state["bonus"] == viewer.state["bonus"] == "0.24"


def test_both_learn_the_choice_and_the_target_in_their_own_positions(tabletop):
    sketcher, viewer = tabletop().pair()
    sketcher.draw()
    viewer.move("answer", position=2)
    for key in ("choice", "target"):
        shown = [player.state["pictures"][player.state[key]] for player in (sketcher, viewer)]
        assert shown[0] == shown[1]
    assert viewer.state["choice"] == 2


def test_moves_out_of_turn_are_refused_and_change_nothing(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()

    def refused(reason, action):
        with pytest.raises(Refused, match=reason):
            action()

    refused("not the time to answer", lambda: viewer.move("answer", position=0))
    refused("nothing has been drawn", lambda: sketcher.move("submit"))
    refused("only the sketcher", viewer.draw)
    refused("entered already", lambda: viewer.say("enter"))
    refused("consent comes first", lambda: study.arrive().say("enter"))
    refused("not in a game", lambda: study.enter().say("ready", trial=1))
    sketcher.draw()
    refused("only the viewer", lambda: sketcher.move("answer", position=0))
    refused("no object", lambda: viewer.move("answer", position=4))
    refused("current trial", lambda: viewer.say("answer", trial=2, position=0))
    refused("outside", lambda: sketcher.draw([[301, 0, 100]], stroke=1))
    refused("out of order", lambda: sketcher.draw([[1, 1, 89]], stroke=1))
    refused("past the limit", lambda: sketcher.draw([[1, 1, 30_001]], stroke=1))
    refused("missing", lambda: sketcher.draw([[1, 1, 100]], stroke=2))
    refused("missing", lambda: sketcher.draw([], stroke=1))
    viewer.move("answer", position=0)
    refused("not the time to answer", lambda: viewer.move("answer", position=1))
    refused("not the time to draw", lambda: sketcher.draw([[1, 1, 100]], stroke=1))
    result = study.export(unfinished=True)
    (sketch,) = read_sketches(result.out / "sketches.ndjson")
    assert [stroke.points.tolist() for stroke in sketch.strokes] == [[p[:2] for p in LINE]]
    assert result.trials["choice"][0] == result.trials["context"][0].split("|")[0]


def test_the_pen_stops_at_the_limit_whatever_times_the_browser_claims(tabletop):
    study = tabletop(time_limit=10)
    sketcher, viewer = study.pair()
    sketcher.draw()
    study.wait(11.5)
    with pytest.raises(Refused, match="not the time to draw"):
        sketcher.draw([[1, 1, 100]], stroke=1)
    assert sketcher.state["phase"] == "drawn"
    assert viewer.state["canAnswer"]


@pytest.mark.parametrize("option", ["wait_for_submit", "hide_until_submit"])
def test_the_viewer_can_be_made_to_wait(tabletop, option):
    sketcher, viewer = tabletop(**{option: True}).pair()
    sketcher.draw()
    viewer.connect()
    assert ("120.5" in json.dumps(viewer.heard)) == (option == "wait_for_submit")
    with pytest.raises(Refused, match="not the time to answer"):
        viewer.move("answer", position=0)
    sketcher.move("submit")
    assert viewer.state["strokes"] == [LINE]
    viewer.move("answer", position=0)
    assert viewer.state["phase"] == "feedback"


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5), st.integers(0, 6)), max_size=30))
def test_pieces_resent_in_any_way_never_double_or_skip_a_point(pieces):
    truth = [[(s, p, 10.0 * s + p) for p in range(6)] for s in range(3)]
    drawing = Drawing()
    for stroke, offset, length in pieces:
        points = truth[stroke][offset : offset + length]
        ink = Ink(type="ink", trial=1, stroke=stroke, offset=offset, points=points)
        try:
            drawing.extend(stroke, drawing.find_new(ink, Settings()))
        except Refused:
            continue
        assert len(drawing.strokes[stroke]) >= offset + len(points)
    assert all(
        held == whole[: len(held)] for held, whole in zip(drawing.strokes, truth, strict=False)
    )


def test_a_drawing_has_a_size_limit():
    drawing = Drawing()
    drawing.extend(0, [(1, 1, 0)] * MAX_POINTS)
    with pytest.raises(Refused, match="limited to"):
        drawing.find_new(
            Ink(type="ink", trial=1, stroke=1, offset=0, points=[(1, 1, 0)]), Settings()
        )


@pytest.mark.parametrize(
    "text",
    [
        "",
        "null",
        "[" * 5000,
        '{"type": "win"}',
        '{"type": "hello", "token": "short"}',
        '{"type": "answer", "trial": 1, "position": -1}',
        '{"type": "answer", "trial": 1, "position": true}',
        '{"type": "answer", "trial": 1, "position": 0, "bonus": 9}',
        '{"type": "ink", "trial": 1, "stroke": 0, "offset": 0, "points": [[NaN, 1, 1]]}',
        '{"type": "ink", "trial": 1, "stroke": 0, "offset": 0, "points": [[1, 1]]}',
    ],
    ids=lambda text: text[:60],
)
def test_malformed_messages_are_refused(text):
    with pytest.raises(Refused):
        parse_message(text)
