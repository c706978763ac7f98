"""Exports' folders as the input of `measure`, and so of the loader."""

import pytest

from experiments.designs.study_files import BUNDLED
from sketchcomm import design_game, measure

from .conftest import OBJECTS


@pytest.mark.parametrize("name", BUNDLED)
def test_each_message_of_a_bundled_study_is_measured_once(name, tabletop):
    design = design_game([OBJECTS[:8], OBJECTS[8:]], 1, study=name, blocks=2).trials
    seats = {*design.get("sender", ["sketcher"]), *design.get("receiver", ["viewer"])} - {""}
    study = tabletop(design)
    study.play_game(*study.group(len(seats)))
    table = measure(study.export().out)
    sent = design.drop_duplicates("trial")
    labels = ["trial", "target", "repetition"]
    assert sorted(table[labels].to_numpy().tolist()) == sorted(sent[labels].to_numpy().tolist())
    size, expected = ("words", 3) if name == "tangrams" else ("strokes", 1)
    assert set(table[size]) == {expected}
    assert (table[["seconds", "planning_time"]] >= 0).all(axis=None)
