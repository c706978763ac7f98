"""Arriving, waiting, leaving and coming back."""

import pytest

from .tabletop import LINE


def test_a_reload_resumes_the_trial_with_its_ink_and_clock(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()
    sketcher.draw(LINE[:2], end=False)
    viewer.disconnect()
    assert sketcher.heard[-1] == {"type": "partner", "online": False, "idleIn": None}
    sketcher.draw(LINE)
    study.wait(12)
    viewer.connect()
    assert (viewer.state["strokes"], viewer.state["elapsed"]) == ([LINE], 12)
    viewer.move("answer", position=0)
    result = study.export(unfinished=True)
    assert result.trials["interrupted"].tolist() == [1]
    assert "connection was lost: 1" in str(result)


def test_a_dropouts_partner_is_credited_and_the_plan_is_played_again_under_a_new_name(tabletop):
    study = tabletop(completion_code="DONE", early_code="EARLY")
    sketcher, viewer = study.pair("ann", "bob", prolific=True)
    study.play_trial(sketcher, viewer)
    sketcher.disconnect()
    study.wait(59)
    assert viewer.state["screen"] == "trial"
    study.wait(2)
    assert (viewer.state["status"], viewer.state["bonus"]) == ("released", "0.06")
    assert viewer.state["url"] == "https://app.prolific.com/submissions/complete?cc=EARLY"
    sketcher.connect()
    assert [sketcher.state[key] for key in ("status", "code", "url")] == ["dropped", None, None]

    second = study.pair()
    study.play_game(*second)
    assert (second[0].state["code"], second[0].state["url"]) == ("DONE", None)
    finished = study.export()
    assert finished.trials["pair"].tolist() == ["pair001-2"] * 3
    assert "left out: pair001 (abandoned, 1 answered)" in str(finished)
    everything = study.export(unfinished=True).trials
    assert everything["participant"].tolist() == ["pair001"] + ["pair001-2"] * 3
    assert everything["sketch"].is_unique
    assert set(everything["plan"]) == {"pair001"}


def test_a_new_name_is_never_another_plans(tabletop, design):
    study = tabletop(design.replace("pair002", "pair001-2"))
    study.pair()[0].disconnect()
    study.wait(61)
    for _ in range(2):
        study.play_game(*study.pair())
    assert study.export().trials["pair"].unique().tolist() == ["pair001-3", "pair001-2"]


@pytest.mark.parametrize("idler", ["sketcher", "viewer"])
def test_whoever_holds_up_the_game_is_the_dropout(tabletop, idler):
    study = tabletop()
    sketcher, viewer = study.pair()
    if idler == "viewer":
        sketcher.draw()
        study.wait(32)
    study.wait(119)
    assert viewer.state["screen"] == "trial"
    study.wait(2)
    statuses = [sketcher.state["status"], viewer.state["status"]]
    assert statuses == (["dropped", "released"] if idler == "sketcher" else ["released", "dropped"])


def test_a_sketcher_is_not_idle_while_the_viewer_is_away(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()
    study.wait(100)
    viewer.disconnect()
    study.wait(50)
    viewer.connect()
    assert sketcher.heard[-1] == {"type": "partner", "online": True, "idleIn": 120}
    study.wait(10)
    assert sketcher.state["screen"] == "trial"


def test_an_id_alone_opens_no_seat_and_never_plays_twice(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair("ann", "bob")
    assert study.arrive("ANN").state["reason"] == "id-used"
    for player in (sketcher, viewer):
        player.disconnect()
    assert study.arrive("ann").state["reason"] == "id-used"
    for player in (sketcher, viewer):
        player.connect()
    study.play_game(sketcher, viewer)
    study.restart()
    assert study.arrive("bob").state["reason"] == "id-used"
    viewer.connect()
    assert viewer.state["status"] == "finished"


def test_two_browsers_at_the_consent_page_with_one_id_get_one_place(tabletop):
    study = tabletop()
    first, second = study.arrive("ann"), study.arrive("ann")
    assert first.say("consent").state["screen"] == "instructions"
    assert second.say("consent").state["reason"] == "id-used"


def test_someone_who_left_during_the_instructions_may_change_device(tabletop):
    study = tabletop()
    phone = study.arrive("ann").say("consent")
    phone.disconnect()
    assert study.enter("ann").state["screen"] == "waiting"
    phone.connect()
    assert phone.state["reason"] == "id-used"
    assert len(study.lobby.people) == 1


def test_a_second_tab_takes_over_and_the_first_is_told(tabletop):
    study = tabletop()
    first = study.enter("ann")
    second = study.arrive("ann", token=first.hello["token"])
    first.disconnect()
    assert (first.state["reason"], second.state["screen"]) == ("moved", "waiting")
    study.enter()
    assert second.state["screen"] == "trial"


def test_nobody_is_paired_after_timing_out_or_while_away(tabletop):
    study = tabletop(waiting_timeout=100)
    late = study.enter()
    # No tick has noticed the deadline yet when the next person enters.
    study.time += 100
    away = study.enter()
    assert (late.state["status"], away.state["screen"]) == ("unmatched", "waiting")
    assert late.state["code"]
    away.disconnect()
    present = study.enter()
    study.wait(1)
    assert present.state["screen"] == "waiting"
    away.connect()
    study.wait(1)
    assert present.state["screen"] == "trial"


def test_a_full_study_turns_people_away_before_consent_and_frees_those_waiting(tabletop, design):
    study = tabletop(design[design["pair"] == "pair001"])
    spare = study.arrive().say("consent")
    players = study.pair()
    assert study.arrive().state["reason"] == "full"
    assert spare.say("enter").state["screen"] == "waiting"
    study.play_game(*players)
    assert spare.state["status"] == "unmatched"


@pytest.mark.parametrize(
    ("id", "reason"),
    [(None, "no-id"), ("{{%PROLIFIC_PID%}}", "bad-id"), ("=1+1", "bad-id"), ("a,9\nb", "bad-id")],
)
def test_links_without_a_usable_id_are_turned_away(tabletop, id, reason):
    assert tabletop(require_id=True).arrive(id).state["reason"] == reason


def test_no_clock_runs_while_the_server_is_down(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()
    waiter = study.enter()
    study.play_trial(sketcher, viewer)
    sketcher.draw()
    study.wait(10)
    study.restart(downtime=86_400)
    study.wait(5)
    for player in (sketcher, viewer, waiter):
        player.connect()
    assert waiter.state["timeLeft"] == 600 - 20
    assert [sketcher.state[key] for key in ("round", "elapsed", "strokes")] == [2, 15, [LINE]]
    sketcher.draw([[5, 5, 15_000]], stroke=1)
    viewer.move("answer", position=0)
    assert study.export(unfinished=True).trials["rt"].tolist() == [3, 15]


def test_a_restart_during_feedback_goes_on_to_the_next_trial(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()
    sketcher.draw()
    viewer.move("answer", position=0)
    study.restart()
    viewer.connect()
    assert [viewer.state[key] for key in ("round", "phase", "strokes")] == [2, "loading", []]
    study.wait(61)
    assert viewer.state["status"] == "released"
