"""Recognition and norming designs from games of every kind."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.designs.study_files import BUNDLED
from experiments.server.plans import list_plans, read_design
from experiments.server.settings import Settings
from plumbing import InputError
from sketchcomm import Sketch, Stroke, design_game, design_recognition, write_ndjson

SETS = [[f"s{number}_{index}" for index in range(8)] for number in range(2)]


def play(study, games, stimuli=SETS, **sizes):
    """Every message is named after its game and trial, in `sketch` or in `text`."""
    trials = design_game(stimuli, games, study=study, **sizes).trials.assign(correct=1, rt=2.0)
    if "receiver" in trials:
        trials["correct"] = trials["correct"].mask(trials["receiver"] == "")
    if "medium" in trials:
        words = trials["pair"] + " " + trials["trial"].astype(str)
        trials["text"] = words.where(trials["medium"] == "text", "")
    return trials


def name(trials):
    return trials["sketch"] + trials.get("text", "")


def scored(design):
    """Also checks that the server would play the design."""
    list_plans(read_design(design.trials), "design", Settings(), random.Random(0), False)
    return design.trials[design.trials["condition"] != "attention"]


@pytest.mark.parametrize("study", BUNDLED)
def test_controls_can_be_made_from_every_bundled_study(study):
    games = play(study, 6, blocks=2)
    shown = scored(design_recognition(games, 24, 24))
    seats = games.reindex(columns=["sender", "receiver"], fill_value="")
    seen_by_players = {
        tuple(dict.fromkeys(name(rows[(seats.loc[rows.index] == seat).any(axis=1)])))
        for _, rows in games.groupby("pair")
        for seat in seats.stack().unique()
    }
    for (group, _), rows in shown.groupby(["group", "participant"]):
        assert rows["repetition"].is_monotonic_increasing and name(rows).is_unique
        if group == "yoked":
            assert tuple(name(rows)) in seen_by_players
        else:
            parts = rows.groupby(["repetition", rows["condition"] == "control"])["pair"]
            assert (parts.nunique() == 1).all() and parts.first().is_unique
    views = name(shown).groupby(shown["group"]).value_counts()
    assert len(views) == 2 * name(games).nunique() and views.nunique() == 1
    assert not {"feedback", "time_limit", "replies", "undo", "survey", "receiver"} & set(shown)


def test_conditions_between_games_keep_their_own_blocks_and_viewers():
    study = {"post_test": True, "control": True, "blocks": 1}
    study["between"] = {"length": {"short": {}, "long": {"blocks": 2, "medium": "text"}}}
    games = play(study, 10, stimuli=SETS[0])
    design = design_recognition(games[:-1], 9, 9)
    assert design.balance["games left out"].startswith("1: pair010")
    shown = scored(design)
    assert name(shown).groupby(shown["group"]).value_counts().eq(1).all()
    viewers = shown.groupby("participant")["length"].agg(["nunique", "first", "size"])
    assert set(viewers.itertuples(index=False)) == {(1, "short", 12), (1, "long", 16)}
    assert viewers["first"][:2].nunique() == 2 and set(shown["display"]) == {"words"}


def test_a_game_that_lost_one_of_its_audience_is_complete_and_a_broken_network_is_not():
    for study, n_complete in (("audience", "3"), ("network", "2")):
        games = play(study, 3, blocks=2)
        has_d = (games["receiver"] == "D") | (games["sender"] == "D")
        left = (games["pair"] == "game001") & has_d & (games["trial"] > 3)
        assert design_recognition(games[~left], 3).balance["complete games"] == n_complete


@settings(max_examples=20)
@given(
    st.sampled_from(["conventions", "network", "solo", "tangrams"]),
    st.integers(1, 30),
    st.integers(1, 40),
    st.integers(0, 99),
)
def test_norming_shows_all_objects_and_every_message_equally_often(study, viewers, most, seed):
    games = play(study, 4, blocks=2)
    shown = scored(design_recognition(games, norming=viewers, norming_trials=most, rng=seed))
    assert shown["participant"].nunique() == viewers and set(shown["feedback"]) == {"false"}
    assert {frozenset(cell.split("|")) for cell in shown["context"]} == {frozenset(games["target"])}
    assert not shown.duplicated(["participant", "pair", "target"]).any()
    assert shown["participant"].value_counts().max() <= most
    views = Counter(name(shown))
    assert np.ptp([views[message] for message in name(games)]) <= 1


def test_messages_sent_alone_get_choices_and_no_unproven_attention_check():
    games = play("solo", 2, stimuli=[f"w{number}" for number in range(120)], blocks=1)
    with pytest.raises(InputError, match=r"120 objects.*`choices=`"):
        design_recognition(games, 2)
    design = design_recognition(games, 2, choices=5)
    assert len(scored(design)) == len(design.trials) == 240
    assert (design.trials["context"].str.split("|").map(set).map(len) == 5).all()
    with pytest.raises(InputError, match="have not been played"):
        design_recognition(games.assign(rt=np.nan), 2, choices=5)


def test_an_exports_folder_tells_which_drawings_are_blank(tmp_path):
    games = play("alternating", 3, blocks=2)
    games.to_csv(tmp_path / "trials.csv", index=False)
    line = (Stroke(np.array([[0.0, 0.0], [9.0, 9.0]])),)
    drawings = (Sketch(one, line * (row > 0)) for row, one in enumerate(games["sketch"]))
    write_ndjson(drawings, tmp_path / "sketches.ndjson")
    assert set(design_recognition(tmp_path, 4).trials["pair"]) == {"pair002", "pair003"}
    shown = scored(design_recognition(tmp_path, norming=10))
    assert set(shown["sketch"]) == set(games["sketch"][1:])
