"""Arriving, waiting, leaving and coming back."""

import numpy as np
import pandas as pd
import pytest

from experiments.server.researcher import overview

from .conftest import NETWORK, by_hand
from .tabletop import LINE


def test_a_reload_resumes_the_trial_with_its_ink_and_clock(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()
    sketcher.draw(LINE[:2], ends=False)
    viewer.disconnect()
    assert sketcher.state["absent"] == [viewer.state["me"]]
    sketcher.draw(LINE[2:], starts=False)
    study.wait(12)
    viewer.connect()
    assert [part["points"] for part in viewer.state["parts"]] == [LINE]
    assert viewer.state["now"] - viewer.state["began"] == 12
    viewer.move("answer", position=0)
    result = study.export(unfinished=True)
    assert result.trials["interrupted"].tolist() == [1]
    assert "slow connection: 1" in str(result)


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
    assert (sketcher.state["absent"], sketcher.state["idleIn"]) == ([], 120)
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


def test_no_deadline_runs_while_the_server_is_down_but_a_trials_clock_does(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()
    waiter = study.enter()
    study.play_trial(sketcher, viewer)
    sketcher.draw()
    study.commit()
    study.time += 20
    study.close()
    study._open({})
    study.wait(2)
    for player in (sketcher, viewer, waiter):
        player.connect()
    viewer.pick(sketcher)
    trials = study.export(unfinished=True).trials
    assert trials[["rt", "interrupted"]].to_numpy().tolist() == [[3, 0], [22, 1]]
    study.restart(downtime=86_400)
    for player in (sketcher, viewer, waiter):
        player.connect()
    assert waiter.state["timeLeft"] == 600 - 7
    study.wait(2)
    assert [viewer.state[key] for key in ("round", "phase", "parts")] == [3, "open", []]


@pytest.mark.parametrize("is_back", [False, True])
def test_whoever_waits_as_told_is_not_idle_and_whoever_returns_in_time_resumes(tabletop, is_back):
    study = tabletop(reconnect_timeout=300)
    sketcher, viewer = study.pair()
    sketcher.draw()
    sketcher.disconnect()
    for _ in range(16 if is_back else 31):
        study.wait(10)
    sketcher.connect()
    study.wait(10)
    statuses = [player.state.get("status") for player in (sketcher, viewer)]
    assert statuses == ([None, None] if is_back else ["dropped", "released"])


def test_a_viewer_who_returns_late_has_the_whole_idle_time(tabletop):
    study = tabletop(reconnect_timeout=300)
    sketcher, viewer = study.pair()
    sketcher.draw()
    study.wait(31)
    viewer.disconnect()
    study.wait(160)
    viewer.connect()
    study.wait(100)
    assert viewer.state["canAnswer"]


@pytest.mark.parametrize("fault", ["line", "pictures"])
def test_whoever_is_seated_with_someone_who_never_comes_keeps_their_place(tabletop, fault):
    study = tabletop(early_code="EARLY")
    absent, present = study.enter(loads=False), study.enter()
    assert "target" not in absent.state | present.state
    if fault == "line":
        absent.disconnect()
    study.wait(6 if fault == "line" else 121)
    assert present.state["screen"] == "waiting"
    if fault == "pictures":
        assert (absent.state["status"], absent.state["code"]) == ("failed", "EARLY")
    study.play_game(present, study.enter())
    result = study.export()
    assert (set(result.trials["pair"]), len(result.unfinished)) == ({"pair001"}, 0)


def test_pictures_that_fail_in_mid_game_cost_nobody_their_code(tabletop):
    study = tabletop()
    sketcher, viewer = study.pair()
    viewer.loads = False
    study.play_trial(sketcher, viewer)
    study.wait(121)
    assert [player.state["status"] for player in (sketcher, viewer)] == ["released", "failed"]
    assert sketcher.state["code"] and viewer.state["code"]


def test_closing_the_tab_at_the_last_result_is_finishing(tabletop):
    study = tabletop(by_hand("A>B"))
    sketcher, viewer = study.pair("ann", "bob")
    sketcher.draw()
    sketcher.disconnect()
    viewer.pick(sketcher)
    result = study.export()
    assert (len(result.trials), len(result.unfinished)) == (1, 0)
    assert (result.out / "private" / "bonuses.txt").read_text() == "ann,0.06\nbob,0.06\n"
    study.restart()
    study.wait(61)
    sketcher.connect()
    assert sketcher.state["status"] == "finished"


@pytest.mark.parametrize("restarts", [False, True])
def test_a_network_plays_on_without_a_leaver(tabletop, restarts):
    study = tabletop(by_hand(*NETWORK))
    a, b, c, d = study.group(4)
    study.play_trial(a, b)
    a.disconnect()
    study.wait(61)
    if restarts:
        study.restart()
        for player in (b, c, d):
            player.connect()
        study.wait(2)
    assert [b.state[key] for key in ("hasPartnerLeft", "isNewPartner", "isAhead")] == [True] * 3
    study.wait(50)
    study.play_game(b, c, d)
    assert [player.state["status"] for player in (b, c, d)] == ["finished", "finished", "released"]
    assert all(player.state["code"] for player in (b, c, d))
    result = study.export()
    played = (result.trials["sender"] + ">" + result.trials["receiver"]).tolist()
    assert played == ["A>B", "C>D", "D>C", "B>D", "D>B", "B>C"]
    assert "others played on: g1 (reduced, 6 answered)" in str(result)


def test_an_audience_goes_on_without_a_receiver_but_not_without_its_sender(tabletop):
    study = tabletop(by_hand(*["A>BC"] * 3))
    a, b, c = study.group(3)
    a.draw()
    b.pick(a)
    c.disconnect()
    study.wait(61)
    assert b.state["earned"] > 0
    study.wait(2)
    assert (b.state["round"], b.state["phase"], a.state["others"]) == (2, "open", [1])
    a.disconnect()
    study.wait(61)
    assert (b.state["status"], b.state["bonus"]) == ("released", "0.06")


def test_only_prolifics_ids_are_in_its_bonus_list_and_a_generated_code_is_warned_of(
    tabletop, capsys
):
    study, real = tabletop(), ["5f3a9c0e" * 3, "0123abcd" * 3]
    study.play_game(study.enter("me"), study.enter("test", prolific=True))
    study.play_game(*study.pair(*real, prolific=True))
    result = study.export()
    listed = (result.out / "private" / "bonuses.txt").read_text().split()
    assert [line.split(",")[0] for line in listed] == real
    assert "not in bonuses.txt: me, test" in str(result)
    assert "generated code" in str(result)
    assert capsys.readouterr().err.count("generated code") == 1
    assert "generated code" in overview(study.lobby)["warning"]


def test_a_closed_tab_does_not_count_as_waiting(tabletop):
    study = tabletop()
    study.enter().disconnect()
    study.enter()
    assert overview(study.lobby)["counts"]["waiting"] == 1


@pytest.mark.parametrize("seed", range(12))
def test_any_group_gets_to_an_end_through_restarts_and_leavers(tabletop, seed):
    trials = NETWORK if seed % 2 else ["A>BCD", "B>ACD", "C>A", "D>B", "A>BC", "D", "C>ABD"]
    study = tabletop(by_hand(*trials), accuracy_bonus=1, speed_bonus=0, time_limit=600)
    rng, present, n_answers = np.random.default_rng(seed), study.group(4), 0
    for _ in range(2000):
        if not (playing := [one for one in present if one.state["screen"] == "trial"]):
            break
        player, luck = playing[rng.integers(len(playing))], rng.random()
        if luck < 0.01:
            player.disconnect()
            present.remove(player)
            study.wait(61)
        elif luck < 0.1:
            study.restart()
            for one in present:
                one.connect()
        elif player.state["phase"] == "open" and player.is_sender:
            player.draw([[1, 1, 0]])
            if not player.state["others"]:
                player.move("submit")
        elif player.state["canAnswer"] or player.heard[-1].get("canAnswer"):
            player.move("answer", position=0)
            n_answers += 1
        study.wait(0.5)
    study.wait(61)
    assert not study.lobby.games
    assert all(one.state["status"] in ("finished", "released") for one in present)
    result = study.export(unfinished=True)
    answers = result.trials[result.trials["receiver"] != ""]
    assert len(answers) == n_answers
    paid = pd.read_csv(result.out / "private" / "payments.csv").set_index("role")["bonus"]
    as_sender = answers.groupby(["sender", "trial"])["bonus"].mean().groupby("sender").sum()
    earned = answers.groupby("receiver")["bonus"].sum().add(as_sender, fill_value=0)
    np.testing.assert_allclose(paid, earned.reindex(paid.index, fill_value=0), atol=0.01)
