import numpy as np
import pytest
from PIL import Image

from experiments import design_game

from .tabletop import Tabletop

OBJECTS = [f"chair_{letter}" for letter in "abcdefghijklmnop"]


@pytest.fixture(scope="session")
def stimuli(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stimuli")
    (folder / "images").mkdir()
    for number, name in enumerate(OBJECTS):
        pixels = np.random.default_rng(number).integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / "images" / f"{name}.png")
    return folder


@pytest.fixture(scope="session")
def design():
    """Three pairs, three trials each."""
    trials = design_game([OBJECTS[:8], OBJECTS[8:]], 3).trials
    return trials[trials["trial"] <= 3].reset_index(drop=True)


@pytest.fixture
def tabletop(design, stimuli, tmp_path):
    """Makes a study without sockets, whose clock the test moves."""
    made = []

    def make(design=design, **options):
        made.append(Tabletop(design, stimuli, tmp_path / "study.db", **options))
        return made[-1]

    yield make
    for study in made:
        study.close()
