"""A study's trials and words, and which descriptions are compared with which."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd


class UnsupportedError(Exception):
    """These data cannot support an analysis. The message says why, as a clause."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """What the analyses read. Arrays have a value for each trial, and codes count from 0.

    trials : `pair`, `target`, `repetition` and `words`, also where the sender wrote nothing; and
        any of `sender`, `stage`, `trial`, `correct`, `informed` (of the outcome) and `replied`.
        With stages, `repetition` counts within each, and `given_repetition` is the input's
    words : as `annotate` gives them, where `message` is a position in `trials`
    vectors : (n_trials, width), of length 1, or NaN for a description without one
    has_targets : false where `target` is only a placeholder
    """

    trials: pd.DataFrame
    words: pd.DataFrame
    vectors: np.ndarray | None = None
    has_targets: bool = True

    def number(self, *labels: str) -> np.ndarray:
        """A code for each combination of those of these labels that the study has."""
        keys = [label for label in labels if label in self.trials]
        return self.trials.groupby(keys, dropna=False).ngroup().to_numpy()

    @cached_property
    def game(self) -> np.ndarray:
        return self.number("pair")

    @cached_property
    def n_games(self) -> int:
        return int(self.game.max()) + 1

    @cached_property
    def repetition(self) -> np.ndarray:
        return self.trials["repetition"].to_numpy()

    @cached_property
    def size(self) -> np.ndarray:
        return self.trials["words"].to_numpy(float)

    @cached_property
    def message(self) -> np.ndarray:
        """For each word, its trial."""
        return self.words["message"].to_numpy()

    @cached_property
    def lemma(self) -> np.ndarray:
        """For each word, its lemma's code."""
        return pd.factorize(self.words["lemma"])[0]

    @property
    def is_parsed(self) -> bool:
        return bool((self.words["pos"] != "").any())

    @cached_property
    def span(self) -> tuple[int, int]:
        """The first and last repetition that are compared. A few long games do not set them."""
        games = self.trials[self.size > 0].groupby("repetition")["pair"].nunique()
        usual = games[games >= games.max() / 2]
        reached = (usual if len(usual) > 1 else games).index
        return int(reached[0]), int(reached[-1])

    @cached_property
    def series(self) -> np.ndarray:
        """One sender's turns with one target, while their partners stay the same."""
        self.need_targets()
        return self.number("pair", "stage", "sender", "target")

    @cached_property
    def in_turn(self) -> np.ndarray:
        """Positions, in order of series and then of time."""
        return np.lexsort((self.number("repetition", "trial"), self.series))

    def need_targets(self) -> None:
        if not self.has_targets:
            raise UnsupportedError("the messages have no targets")

    def need_parse(self) -> None:
        if not self.is_parsed:
            raise UnsupportedError("only English is tagged and parsed")

    def weigh_ends(self, keep: np.ndarray) -> np.ndarray:
        """Weights, (2, n_trials), of the kept trials at the first and at the last repetition.

        A game's target counts as much at one end as at the other, so that dropping out or a
        missing message cannot pass for change.
        """
        first, last = self.span
        if first == last:
            raise UnsupportedError("there is only one repetition")
        unit = self.number("pair", "stage", "target")
        at = keep & (self.repetition == np.array([[first], [last]]))
        counts = np.array([np.bincount(unit, end)[unit] for end in at])
        if not counts.min(axis=0).any():
            raise UnsupportedError(f"no game describes a target in repetitions {first} and {last}")
        return at * counts.min(axis=0) / counts.clip(1)

    def successions(self) -> tuple[np.ndarray, np.ndarray]:
        """Each description, and the same sender's at their next turn with that target."""
        earlier, later = self.in_turn[:-1], self.in_turn[1:]
        return self._described(earlier, later, self.series[earlier] == self.series[later])

    def firsts_and_lasts(self) -> tuple[np.ndarray, np.ndarray]:
        """Each sender's first and last description of a target, in games that reach the end."""
        first, last = self.span
        stage = self.number("pair", "stage")
        finished = np.bincount(stage, self.repetition == last)[stage] > 0
        inside = finished & (self.repetition >= first) & (self.repetition <= last)
        turns = self.in_turn[inside[self.in_turn]]
        _, starts, counts = np.unique(self.series[turns], return_index=True, return_counts=True)
        return self._described(turns[starts], turns[starts + counts - 1], counts > 1)

    def _described(
        self, earlier: np.ndarray, later: np.ndarray, keep: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        keep = keep & (self.size[earlier] > 0) & (self.size[later] > 0)
        if not keep.any():
            raise UnsupportedError("no sender describes a target twice")
        return earlier[keep], later[keep]

    def follow_words(self, earlier: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the words of `earlier`, and whether each one's lemma is in `later`."""
        successor = np.full(len(self.trials), -1)
        successor[earlier] = later
        places, width = np.flatnonzero(successor[self.message] >= 0), self.lemma.max() + 1
        sought = successor[self.message[places]] * width + self.lemma[places]
        return places, np.isin(sought, self.message * width + self.lemma)
