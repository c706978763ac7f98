"""The protocol, with a researcher's own player and with each of ours."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from experiments.agents import AgentSettings, Learner, Turn, play_trial, teach
from experiments.agents.sketchers import DrawingAgent, Repertoire
from experiments.agents.viewers import Appearance, ModelViewer, Prior
from plumbing import InputError
from sketches import Sketch, Stroke

OBJECTS = ("a", "b", "c")


class Parrot:
    """Says a word of its own for each object, and remembers what others' words meant."""

    def __init__(self):
        self.heard, self.told = {}, []

    def send(self, turn, target):
        return f"{turn.sender} calls it {target}"

    def choose(self, turn, message):
        return self.heard.get(message, turn.context[0])

    def learn(self, trial, *, sent):
        if sent:
            self.told.append(trial.choices)
        else:
            self.heard[trial.message] = trial.target


def test_a_class_of_ones_own_plays_text_to_several_receivers():
    players = {name: Parrot() for name in ("ann", "bo", "cy")}
    play_trial(players, Turn(OBJECTS, "ann", ("bo",)), "c")
    play_trial(players, Turn(OBJECTS, "ann", ("cy",)), "c", feedback=False)
    play_trial(players, Turn(OBJECTS, "ann", ("bo", "cy")), "c")
    assert players["ann"].told == [{"bo": "a"}, {"bo": "c", "cy": "a"}]
    assert players["ann"].heard == {}


def test_a_choice_outside_the_context_is_refused():
    viewer = Parrot()
    viewer.heard["hello"] = "z"
    with pytest.raises(InputError, match="viewer chose 'z', which is not in view: a, b, c"):
        play_trial({"viewer": viewer}, Turn(OBJECTS), "a", "hello")


def test_a_drawing_agent_is_rebuilt_from_the_history():
    rng = np.random.default_rng(0)
    drawings = {n: Sketch(n, [*map(Stroke, rng.uniform(0, 300, (6, 4, 2)))]) for n in OBJECTS}
    meanings = {n: np.tile(np.eye(3)[row] / 6, (6, 1)) for row, n in enumerate(OBJECTS)}
    repertoire = Repertoire(drawings, meanings, AgentSettings(), rng)
    players = {name: DrawingAgent(repertoire, rng) for name in ("ann", "bo")}
    turns = [Turn(OBJECTS, "ann", ("bo",)), Turn(OBJECTS, "bo", ("ann",))] * 6
    history = [play_trial(players, turn, OBJECTS[n % 3]) for n, turn in enumerate(turns)]
    rebuilt, newcomer = DrawingAgent(repertoire, rng), DrawingAgent(repertoire, rng)
    teach({"ann": rebuilt}, history)

    def behaviour(agent):
        rng.bit_generator.state = np.random.default_rng(1).bit_generator.state
        return [(agent.send(turns[0], name), agent.effective_sample_size) for name in OBJECTS]

    assert behaviour(rebuilt) == behaviour(players["ann"]) != behaviour(newcomer)


def test_a_model_viewer_is_rebuilt_from_the_history():
    prior = Prior(np.zeros((0, 3), np.float32), pd.DataFrame(columns=["pair", "target"]))

    def new_viewer():
        return ModelViewer(lambda drawing: Appearance(drawing[None]), prior, Learner(), lambda: 0)

    drawings = dict(zip(OBJECTS, np.eye(3, dtype=np.float32), strict=True))
    seated, rebuilt = new_viewer(), new_viewer()
    history = [play_trial({"viewer": seated}, Turn(OBJECTS), *shown) for shown in drawings.items()]
    teach({"viewer": rebuilt}, history)
    for viewer, expected in ((seated, "abc"), (rebuilt, "abc"), (new_viewer(), "aaa")):
        assert (
            "".join(viewer.choose(Turn(OBJECTS, block=1), d) for d in drawings.values()) == expected
        )
    with pytest.raises(InputError, match="cannot draw"):
        rebuilt.send(Turn(OBJECTS), "a")


def test_the_protocol_loads_no_heavy_library():
    program = (
        "import sys; from sketchcomm import Player, play_trial;"
        "sys.exit(', '.join({'torch', 'numpy', 'pandas'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
