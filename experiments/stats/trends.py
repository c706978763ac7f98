"""What each game says of drift, convergence, divergence or a trend in any other value.

A game has one or more series of messages about each target. A series' rows are folded in the
middle, so that the last meets the first, and its slope comes from the differences across the fold.
Without gaps, that is the least-squares slope. Running a game backwards changes the sign of its own
score.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from plumbing import InputError

from .permutation import Scores, scramble

SIMILARITY_TESTS = ("drift", "convergence", "divergence")
MAX_SIMILARITIES = 2_000_000_000  # 8 GB
# Float32 similarities of identical messages differ this little, and a test would fit that noise.
_ROUNDING = 1e-5


class Series:
    """Messages in their series, and the similarity of any two that have one target and stage.

    labels : `pair` (the game), `target` and `repetition`, and any `stage_number` and `sender`
    series : the number of each message's series
    matrix : (n_messages, width), which `normalise` scales so that similarity is a dot product;
        None where only `value_scores` is needed

    `self.labels` is sorted by target, series and repetition, and positions refer to it. So do
    `game`, `target`, `series` and `step` (the repetition's rank), which are numbers from 0. Each
    target has a new number in each stage.
    """

    def __init__(
        self,
        labels: pd.DataFrame,
        series: np.ndarray,
        matrix: np.ndarray | None,
        normalise: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        targets = labels.groupby(list(labels.filter(["target", "stage_number"])), sort=False)
        target = targets.ngroup().to_numpy()
        order = np.lexsort((labels["repetition"], series, target))
        self.labels = labels = labels.take(order).reset_index(drop=True)
        self.game, self.games = pd.factorize(labels["pair"], sort=True)
        self.target, self.series = target[order], pd.factorize(series[order])[0]
        self._sender = pd.factorize(labels.get("sender", labels["pair"]))[0]
        self.repetition = labels["repetition"].to_numpy()
        self.step = np.unique(self.repetition, return_inverse=True)[1]
        if matrix is None:
            return
        sizes = np.bincount(self.target)
        if (total := sizes @ sizes) > MAX_SIMILARITIES:
            raise InputError(
                f"This study needs {total:,} similarities, and the limit is"
                f" {MAX_SIMILARITIES:,}. Analyse a sample of the games."
            )
        self._values = np.empty(total, np.float32)
        starts, offsets = np.cumsum(sizes) - sizes, np.cumsum(sizes**2) - sizes**2
        self._column = np.arange(len(labels)) - starts[self.target]
        self._row_start = offsets[self.target] + sizes[self.target] * self._column
        for start, offset, size in zip(starts, offsets, sizes, strict=True):
            block = normalise(matrix[order[start : start + size]])
            np.matmul(block, block.T, out=self._values[offset : offset + size**2].reshape(size, -1))
        successive = self.similarity(*self.compared("convergence"))
        if len(successive) and successive.min() > 1 - _ROUNDING:
            raise InputError("Within each series, the similarities are all 1: are these copies?")

    def similarity(
        self, first: np.ndarray, second: np.ndarray, order: np.ndarray | None = None
    ) -> np.ndarray:
        """Similarities of messages by position. With `order`, place i holds message order[i]."""
        row_start = self._row_start if order is None else self._row_start[order]
        column = self._column if order is None else self._column[order]
        return self._values.take(row_start.take(first) + column.take(second))

    def compared(self, test: str) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the two messages in each of a test's rows."""
        if test == "divergence":
            cells = pd.Series(self.step).groupby([self.target, self.step]).indices.values()
            ends = [cell[np.array(np.triu_indices(len(cell), 1))] for cell in cells]
            first, second = np.concatenate(ends, axis=1)
            apart = self.game[first] != self.game[second]
            return first[apart], second[apart]
        # A missing message costs its rows: another in its place would change the lag.
        later = np.flatnonzero(np.diff(self.series) == 0) + 1
        earlier = np.searchsorted(self.series, self.series[later]) if test == "drift" else later - 1
        found = self.step[earlier] == (0 if test == "drift" else self.step[later] - 1)
        return earlier[found], later[found]

    def scrambled(self, test: str, count: int, rng: np.random.Generator) -> np.ndarray:
        """Orders, (count, n_messages), for the published null of a test.

        Divergence's moves messages between repetitions, and the others between games. What a
        game's rooms sent at one repetition moves together, since rooms are not independent.
        """
        step = self.target * (self.step.max() + 1) + self.step
        turn = pd.factorize(step * len(self.games) + self.game)[0]
        members, sizes = np.argsort(turn, kind="stable"), np.bincount(turn)
        starts = np.cumsum(sizes) - sizes
        cells = self.game * (self.target.max() + 1) + self.target if test == "divergence" else step
        cells = np.unique(cells[members[starts]] * sizes.max() + sizes, return_inverse=True)[1]
        within = members.argsort() - starts[turn]
        return members[starts[scramble(cells, count, rng)].take(turn, axis=1) + within]

    def within_games(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Positions of each two of a game's messages about a target, and their expected similarity.

        That is what they would have if they came from different games: each one's mean similarity
        to other games' messages at the other's repetition, less the mean for any two such messages.
        So a message that is like all others favours no game. It is NaN if there are no others.
        """
        places = pd.DataFrame({"target": self.target, "game": self.game}).reset_index()
        x, y = places.merge(places, on=["target", "game"])[["index_x", "index_y"]].to_numpy().T
        at_step = np.eye(self.step.max() + 1, dtype=np.float32)[self.step]
        sums = np.empty((2, *at_step.shape))  # similarities and their number, by repetition
        for rows in places.groupby("target").indices.values():
            block = self._values[self._row_start[rows[0]] :][: len(rows) ** 2]
            sums[0, rows] = block.reshape(len(rows), -1) @ at_step[rows]
            sums[1, rows] = at_step[rows].sum(axis=0)
        np.subtract.at(sums[0], (x, self.step[y]), self.similarity(x, y))
        np.subtract.at(sums[1], (x, self.step[y]), 1)
        cells = [self.target, self.step]
        total, n = (pd.DataFrame(part).groupby(cells).transform("sum") for part in sums)
        own, usual = sums[0] / np.where(sums[1], sums[1], np.nan), (total / n).to_numpy()
        x, y = x[x < y], y[x < y]
        return x, y, own[x, self.step[y]] + own[y, self.step[x]] - usual[x, self.step[y]]

    def value_scores(self, values: np.ndarray, keep: np.ndarray) -> Scores:
        """The change per repetition in a value of each message, among those marked in `keep`."""
        places = np.flatnonzero(keep)
        return self._scores(places, _mirror(self.series[places]), values[places])

    def similarity_scores(self, keep: np.ndarray) -> dict[str, Scores]:
        """Each test's change in similarity per repetition, in a study of the messages in `keep`.

        For drift and convergence, the change between different games' messages is taken off.
        """
        places, scores = np.flatnonzero(keep), {}
        for test in SIMILARITY_TESTS:
            x, y = (places, places) if test == "divergence" else self.compared(test)
            x, y = np.array([x, y])[:, keep[x] & keep[y]]
            # One's own messages are more alike than a partner's, so the two kinds fold apart.
            mirror = _mirror(2 * self.series[y] + (self._sender[x] == self._sender[y]))
            x_back, y_back = (x, y[mirror]) if test == "drift" else (y[mirror], x[mirror])
            # Across a fold, xy - x'y' = (x - x')(y + y') / 2 + (y - y')(x + x') / 2. So the change
            # between games splits into a part for each game, in which the others' order is lost.
            values = self._to_others(x, y, y_back, places) + self._to_others(y, x, x_back, places)
            values = values if test == "divergence" else self.similarity(x, y) - values
            scores[test] = self._scores(y, mirror, values)
        return scores

    def _to_others(
        self, own: np.ndarray, one: np.ndarray, other: np.ndarray, places: np.ndarray
    ) -> np.ndarray:
        """Mean similarity of `own` to other games' series that have both of two repetitions."""
        grid = np.full((self.step.max() + 1, self.series.max() + 1), -1)
        grid[self.step[places], self.series[places]] = places
        # Each row meets every series of its target, and those series are numbered in one run.
        targets = np.empty(grid.shape[1], int)
        targets[self.series] = self.target
        start, stop = (np.searchsorted(targets, self.target[own], s) for s in ("left", "right"))
        counts = stop - start
        row = np.repeat(np.arange(len(own)), counts)
        peer = np.arange(len(row)) + (stop - np.cumsum(counts))[row]
        theirs = grid[self.step[np.array([one, other])][:, row], peer]
        both = (theirs >= 0).all(axis=0) & (self.game[theirs[0]] != self.game[own][row])
        row, theirs = row[both], theirs[:, both]
        totals = np.bincount(row, self.similarity(own[row], theirs).mean(axis=0), len(own))
        with np.errstate(invalid="ignore"):
            return totals / np.bincount(row, minlength=len(own))

    def _scores(self, places: np.ndarray, mirror: np.ndarray, values: np.ndarray) -> Scores:
        span = (self.repetition[places] - self.repetition[places][mirror]).astype(float)
        rise = values - values[mirror]
        terms = np.where(np.isnan(rise), 0, [span * rise, span**2])
        return Scores(*(np.bincount(self.game[places], t, len(self.games)) for t in terms))


def _mirror(groups: np.ndarray) -> np.ndarray:
    """For each row, the row that is as far from the other end of its group."""
    order = np.argsort(groups, kind="stable")
    start, stop = (np.searchsorted(groups[order], groups[order], s) for s in ("left", "right"))
    mirror = np.empty_like(order)
    mirror[order] = order[start + stop - 1 - np.arange(len(order))]
    return mirror
