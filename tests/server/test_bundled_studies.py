"""Each bundled study, from its design through real browsers to the analysis of its export."""

import pandas as pd
import pytest

from experiments import behavior, design_game, export, read_trials, serve
from experiments.designs.study_files import BUNDLED

from .conftest import OBJECTS
from .pages import QUICK, let_play, wait_for_the_end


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
