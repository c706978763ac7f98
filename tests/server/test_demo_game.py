"""`demo --play`."""

import shutil
import sys
from types import SimpleNamespace

import pandas as pd

from experiments import demo_game, export
from vision import Encoder

from .conftest import OBJECTS
from .tabletop import LINE
from .wire import pair


def test_each_run_is_a_new_study_with_its_own_seed_and_keeps_the_earlier_ones(
    stimuli, tmp_path, monkeypatch
):
    def copy_chairs(folder, *_):
        shutil.copytree(stimuli, folder / "stimuli")
        return SimpleNamespace(sets=[OBJECTS[:8], OBJECTS[8:]]), {}

    # Real chairs take seconds to render, and the manual's tests make them.
    monkeypatch.setattr(sys.modules["experiments.demo"], "_make_chairs", copy_chairs)
    monkeypatch.setattr(sys.modules["experiments.demo"], "_PLAYABLE_GAMES", 1)
    for seed in (0, 1):
        with demo_game(tmp_path, Encoder("vgg16"), rng=seed) as server:
            sketcher, viewer = pair(server.url)
            sketcher.draw(LINE)
            viewer.expect(type="ink")
            viewer.move("answer", position=0)
            viewer.expect(phase="feedback")
    first, second = (tmp_path / "play" / number for number in "12")
    assert not pd.read_csv(first / "design.csv").equals(pd.read_csv(second / "design.csv"))
    for folder in (first, second):
        assert len(export(folder / "study.db", folder / "out", unfinished=True).trials) == 1
