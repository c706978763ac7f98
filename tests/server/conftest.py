from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from experiments import design_game

from .pages import LAPTOP
from .tabletop import Tabletop
from .wire import PATIENCE

OBJECTS = [f"chair_{letter}" for letter in "abcdefghijklmnop"]
NETWORK = ["A>B", "C>D", "B>A", "D>C", "A>C", "B>D", "C>A", "D>B", "A>D", "B>C"]


def by_hand(*trials, games=1, size=4, **columns):
    """A design as someone would type it. "A>BC" is a trial that A sends to B and C."""
    rng, objects = np.random.default_rng(0), OBJECTS[:size]
    rows = [
        {"game": f"g{game + 1}", "trial": number + 1, "repetition": number // size}
        | {"condition": "main", "sender": trial[0], "receiver": receiver.strip()}
        | {"target": objects[number % size], "context": "|".join(rng.permutation(objects))}
        | {name: v[number] if isinstance(v, list) else v for name, v in columns.items()}
        for game in range(games)
        for number, trial in enumerate(trials)
        for receiver in trial[2:] or " "
    ]
    return pd.DataFrame(rows)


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


@pytest.fixture
def new_browser(browser):
    """Makes separate browsers, none of which may hit an error or ask another host for anything."""
    faults = []

    def note_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:")):
            faults.append(request.url)

    with ExitStack() as contexts:

        def make(device=LAPTOP):
            context = contexts.enter_context(browser.new_context(**device))
            context.set_default_timeout(PATIENCE * 1000)
            context.on("weberror", lambda error: faults.append(error.error))
            context.on("request", note_request)
            return context

        yield make
    assert not faults
