"""Which two drawings each row of a test compares, and how alike they are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plumbing import InputError
from vision import standardize

SIMILARITY_TESTS = ("drift", "convergence", "divergence")
LINEAR_TERM = "poly(repetition, 2)1"
STROKES_FORMULA = "strokes ~ repetition + (1 + repetition | pair)"
MAX_SIMILARITIES = 2_000_000_000  # 8 GB
_FEWEST_PAIRS = 3
_FEWEST_POINTS = 3  # for a quadratic


class Similarities:
    """Pearson similarity of drawings of the same target. No test or scramble crosses targets."""

    def __init__(self, matrix: np.ndarray, targets: "pd.Series[str]") -> None:
        groups = targets.groupby(targets).indices.values()
        total = sum(len(members) ** 2 for members in groups)
        if total > MAX_SIMILARITIES:
            raise InputError(
                f"These drawings need {total:,} similarities, and the limit is"
                f" {MAX_SIMILARITIES:,}. Analyse a sample of the pairs."
            )
        self._values = np.empty(total, np.float32)
        self._row_start = np.empty(len(targets), np.intp)
        self._column = np.empty(len(targets), np.intp)
        offset = 0
        for members in groups:
            size, unit = len(members), standardize(matrix[members])
            block = self._values[offset : offset + size**2].reshape(size, size)
            np.matmul(unit, unit.T, out=block)
            self._column[members] = np.arange(size)
            self._row_start[members] = offset + size * np.arange(size)
            offset += size**2

    def between(
        self, first: np.ndarray, second: np.ndarray, order: np.ndarray | None = None
    ) -> np.ndarray:
        """Similarities of drawings by position. With `order`, place i holds drawing order[i]."""
        row_start = self._row_start if order is None else self._row_start[order]
        column = self._column if order is None else self._column[order]
        return self._values.take(row_start.take(first) + column.take(second))


@dataclass(frozen=True)
class Comparisons:
    """The rows of one test.

    frame : the model's predictors, a row for each comparison
    first, second : (n_rows,) positions in the label table of the two drawings compared
    cells : (n_drawings,) int; the null scrambles drawings among places with the same cell
    """

    name: str
    formula: str
    frame: pd.DataFrame
    first: np.ndarray
    second: np.ndarray
    cells: np.ndarray

    def table(self, similarities: Similarities) -> pd.DataFrame:
        """The rows with their observed similarity."""
        observed = similarities.between(self.first, self.second).astype(float)
        return self.frame.assign(similarity=observed)


def check_size(labels: pd.DataFrame) -> None:
    """Refuse a study with too few pairs or repetitions for the models."""
    n_pairs, n_repetitions = labels["pair"].nunique(), labels["repetition"].nunique()
    if n_pairs < _FEWEST_PAIRS:
        raise InputError(
            f"Too few pairs: the tests need {_FEWEST_PAIRS} with repeated drawings,"
            f" and there are {n_pairs}."
        )
    if n_repetitions <= _FEWEST_POINTS:
        raise InputError(
            f"Too few repetitions: the quadratic trends need {_FEWEST_POINTS + 1},"
            f" and there are {n_repetitions}."
        )


def build_comparisons(labels: pd.DataFrame) -> dict[str, Comparisons]:
    """The three tests' rows, from the labels of repeated drawings. Too small a study is refused."""
    check_size(labels)
    labels = labels.reset_index(drop=True).astype({"pair": "category", "target": "category"})
    tests = [
        _within_pair("drift", labels),
        _within_pair("convergence", labels),
        _divergence(labels),
    ]
    for test in reversed(tests):
        _check_enough(test, labels["repetition"].min())
    return {test.name: test for test in tests}


def cells_of(labels: pd.DataFrame, *names: str) -> np.ndarray:
    """A number for each distinct combination of these labels."""
    return labels.groupby(list(names), observed=True).ngroup().to_numpy()


def _within_pair(name: str, labels: pd.DataFrame) -> Comparisons:
    # A missing first or previous drawing costs its rows: another in its place would change the lag.
    series = cells_of(labels, "pair", "target")
    step = np.unique(labels["repetition"], return_inverse=True)[1]
    places = pd.MultiIndex.from_arrays([series, step])
    wanted = step - 1 if name == "convergence" else np.zeros_like(step)
    earlier = places.get_indexer(pd.MultiIndex.from_arrays([series, wanted]))
    later = np.flatnonzero((step > 0) & (earlier >= 0))
    frame = _tidy(labels.loc[later, ["pair", "target", "repetition"]])
    formula = _formula(frame, "1", "pair")
    cells = cells_of(labels, "target", "repetition")
    return Comparisons(name, formula, frame, earlier[later], later, cells)


def _divergence(labels: pd.DataFrame) -> Comparisons:
    pair, names = labels["pair"].cat.codes.to_numpy(np.int64), labels["pair"].cat.categories
    ends = []
    for members in labels.groupby(["target", "repetition"], observed=True).indices.values():
        by_pair = members[np.argsort(pair[members])]
        ends.append(by_pair[np.array(np.triu_indices(len(members), 1))])
    first, second = np.concatenate(ends, axis=1)
    couples, codes = np.unique(pair[first] * len(names) + pair[second], return_inverse=True)
    # Doubling a pair's own plus signs keeps a+b with c apart from a with b+c.
    safe = np.array([name.replace("+", "++") for name in names], dtype=object)
    couple_names = safe[couples // len(names)] + "+" + safe[couples % len(names)]
    frame = _tidy(labels.loc[first, ["target", "repetition"]])
    frame.insert(0, "pair_of_pairs", pd.Categorical.from_codes(codes, pd.Index(couple_names)))
    formula = _formula(frame, "1 + repetition", "pair_of_pairs")
    cells = cells_of(labels, "pair", "target")
    return Comparisons("divergence", formula, frame, first, second, cells)


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    factors = {n: frame[n].cat.remove_unused_categories() for n in frame if n != "repetition"}
    return frame.assign(**factors).reset_index(drop=True)


def _formula(frame: pd.DataFrame, effects: str, unit: str) -> str:
    # One target alone has no variance to estimate.
    groups = [unit, "target"] if frame["target"].nunique() > 1 else [unit]
    random = " + ".join(f"({effects} | {group})" for group in groups)
    return f"similarity ~ poly(repetition, 2) + {random}"


def _check_enough(test: Comparisons, first: int) -> None:
    unit = test.frame.columns[0]
    if test.frame[unit].nunique() < 2:
        need = {
            "drift": f"a drawing at repetition {first}, the lowest in the study",
            "convergence": "drawings of one target at successive repetitions",
            "divergence": "drawings of the same target at the same repetition",
        }
        raise InputError(f"Too few pairs for the {test.name} test have {need[test.name]}.")
    found = test.frame["repetition"].nunique()
    if found < _FEWEST_POINTS:
        raise InputError(
            f"Too few repetitions: missing drawings leave the {test.name} test {found},"
            f" and its quadratic trend needs {_FEWEST_POINTS}."
        )
