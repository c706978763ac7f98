"""Models for tests, as a researcher would write them. What they are told decides how they fail."""

import os
import time

from sketches import Sketch, Stroke


class Parrot:
    """Says an object's name and how much it has learnt, and remembers what words meant."""

    medium = "text"

    def __init__(self):
        self.meanings, self.n_learnt = {}, 0

    def send(self, turn, target):
        return f"{target} after {self.n_learnt}"

    def choose(self, turn, message):
        if message == "sleep":
            time.sleep(600)
        if message == "crash":
            os._exit(1)
        if message == "raise":
            raise KeyError(message)
        return "nothing" if message == "stray" else self.meanings.get(message, turn.context[0])

    def learn(self, trial, *, sent):
        self.meanings[trial.message] = trial.target
        self.n_learnt += 1


class Doodler:
    medium, receives = "drawing", False

    def send(self, turn, target):
        return Sketch("doodle", [Stroke([[n / 6, 50] for n in range(600)])], (100, 100))

    def learn(self, trial, *, sent):
        pass
