"""Each bundled study, from its design through real browsers to the analysis of its export."""

import pandas as pd
import pytest

from experiments import behavior, design_game, design_recognition, export, read_trials, serve
from experiments.designs.study_files import BUNDLED

from .conftest import OBJECTS
from .pages import PHONE, QUICK, let_play, wait_for_the_end


@pytest.mark.parametrize("study", BUNDLED)
def test_a_bundled_study_is_played_to_the_end(study, new_browser, stimuli, tmp_path):
    """Two blocks stand for them all, and one game for the rest."""
    design = design_game([OBJECTS[:8], OBJECTS[8:]], 2, study=study, blocks=2).trials
    design = design[design["pair"] == design["pair"][0]]
    seats = {*design.get("sender", ["sketcher"]), *design.get("receiver", ["viewer"])} - {""}
    db, context = tmp_path / "study.db", new_browser()
    with serve(design, stimuli, db, **QUICK | {"feedback_time": 0}) as server:
        wait_for_the_end(*[let_play(context, server.url, n, 0, 1) for n in range(len(seats))])
    result = export(db, tmp_path / "out")
    planned = design.columns.difference(["correct", "rt", "survey"])
    found, expected = read_trials(result.out / "trials.csv"), read_trials(design, played=False)
    pd.testing.assert_frame_equal(found[planned], expected[planned])
    survey = pd.read_csv(result.out / "private" / "survey.csv")
    assert survey["status"].tolist() == ["finished"] * len(seats)
    assert (survey.shape[1] > 5) == ("survey" in design)
    by_repetition = behavior(result.out).results()["by_repetition"]
    assert len(by_repetition["repetition"]) >= 2


@pytest.mark.parametrize(("study", "group"), [("tangrams", "yoked"), ("solo", "norming")])
def test_new_viewers_are_shown_a_games_messages(
    study, group, tabletop, new_browser, stimuli, tmp_path
):
    game = tabletop(design_game([OBJECTS[:8], OBJECTS[8:]], 1, study=study, blocks=1).trials)
    game.play_game(*game.group(1 + (study != "solo")))
    played = game.export()
    viewers, db = design_recognition(played.out, **{group: 1}), tmp_path / "viewers.db"
    sketches = played.sketches if played.n_sketches else None
    with serve(viewers, stimuli, db, sketches=sketches, **QUICK | {"feedback_time": 0}) as server:
        wait_for_the_end(let_play(new_browser(PHONE), server.url, 0))
    trials = read_trials(export(db, tmp_path / "viewers").out)
    assert trials["target"].tolist() == viewers.trials["target"].tolist()
    assert set(trials["group"]) == {group}
