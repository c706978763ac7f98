"""`demo --play`."""

import shutil
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from playwright.sync_api import expect

from experiments import demo_game, export
from vision import Encoder

from .conftest import OBJECTS
from .pages import draw
from .tabletop import LINE
from .wire import pair


@pytest.fixture(autouse=True)
def _quick_chairs(stimuli, monkeypatch):
    def copy_chairs(folder, *_):
        shutil.copytree(stimuli, folder / "stimuli")
        return SimpleNamespace(sets=[OBJECTS[:8], OBJECTS[8:]]), {}

    # Real chairs take seconds to render, and the manual's tests make them.
    monkeypatch.setattr(sys.modules["experiments.demo"], "_make_chairs", copy_chairs)
    monkeypatch.setattr(sys.modules["experiments.demo"], "_PLAYABLE_GAMES", 1)


def test_each_run_is_a_new_study_with_its_own_seed_and_keeps_the_earlier_ones(tmp_path):
    for seed in (0, 1):
        with demo_game(tmp_path, Encoder("vgg16"), partner=False, rng=seed) as server:
            sketcher, viewer = pair(server.url)
            sketcher.draw(LINE)
            viewer.expect(type="ink")
            viewer.move("answer", position=0)
            viewer.expect(phase="feedback")
    first, second = (tmp_path / "play" / number for number in "12")
    assert not pd.read_csv(first / "design.csv").equals(pd.read_csv(second / "design.csv"))
    for folder in (first, second):
        assert len(export(folder / "study.db", folder / "out", unfinished=True).trials) == 1


def test_one_tab_plays_with_a_viewer_that_learns_arbitrary_signs(
    new_browser, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules["experiments.demo"]._PLAYABLE_STUDY, "blocks", 2)
    signs = [
        [[30, 150], [270, 150]],
        [[150, 30], [150, 270]],
        [[30, 30], [270, 270]],
        [[30, 270], [270, 30]],
    ]
    meanings = {}
    with demo_game(tmp_path, Encoder("vgg16")) as server:
        page = new_browser().new_page()
        page.goto(server.url)
        page.click("#agree")
        expect(page.get_by_text("is a computer program")).to_be_visible()
        page.click("#start")
        for trial in range(9):
            expect(page.locator("#round")).to_contain_text(
                f"Round {trial}" if trial else "You draw"
            )
            target = page.locator(".object.target img").get_attribute("src")
            draw(page, meanings.setdefault(target, signs[len(meanings) % 4]))
            page.click("#submit")
        expect(page.get_by_text("All done")).to_be_visible()
    trials = export(tmp_path / "play" / "1" / "study.db", tmp_path / "out").trials
    assert trials["correct"][4:].all()
    assert set(trials["model"] + " " + trials["model_role"]) == {"viewer receiver"}
