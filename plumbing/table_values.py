"""What a table's cells mean: which are numbers, under which decimal mark, and which are totals."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "null", "<na>"})
_TRUTH = {"true": 1.0, "false": 0.0}
_AMBIGUOUS = re.compile(r"[+\-\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_GAPS = " '\u2019\u00a0\u202f"  # which can only mark thousands
_NUMBER = {
    mark: re.compile(
        rf"[+\-\u2212]?(\d+[{mark}]?\d*|[{mark}]\d+"
        rf"|[1-9]\d{{0,2}}(([{other}{_GAPS}]\d\d)*[{other}{_GAPS}]\d{{3}})+([{mark}]\d*)?)"
        r"([eE][+-]?\d+)?|[+-]?[iI]nf"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {mark: str.maketrans(f"{mark}\u2212", ".-", other + _GAPS) for mark, other in (".,", ",.")}
_TOTAL = re.compile(
    r"(?<![^\s(])(?:(?:sub|grand)?total\w{0,2}|sum|summe|som|suma|somme|mean|average|avg|median"
    r"|overall|std\.?dev|stdev|gesamt\w*|ergebnis|mittelwert|moyenne|promedio|gemiddelde|итого"
    r"|合計|合计|総計|总计|平均)(?![^\s:)])",
    re.IGNORECASE,
)
# These are names too often to count anywhere but at the foot of a table.
_STATISTIC = re.compile(r"(?i)(m|n|all|count|min(imum)?|max(imum)?|s\.?[de]\.?|sem|std|var\w*):?")
_MAX_FOOT = 12


def is_ambiguous(word: str) -> bool:
    """Whether a cell, such as 1.843, is a different number under each decimal mark."""
    return _AMBIGUOUS.fullmatch(word) is not None


def find_marks(words: Iterable[str]) -> set[str]:
    """The decimal marks that some cell needs in order to be a number."""
    marked = [word for word in words if "." in word or "," in word]
    return {
        mark
        for mark, other in (".,", ",.")
        if any(_NUMBER[mark].fullmatch(w) and not _NUMBER[other].fullmatch(w) for w in marked)
    }


def parse_numbers(words: Sequence[str], marks: str = ".,") -> np.ndarray:
    """Each cell under the first of `marks` that makes it a number, or else NaN."""

    def parse(word: str) -> float:
        for mark in marks:
            if _NUMBER[mark].fullmatch(word):
                return float(word.translate(_PLAIN[mark]))
        return _TRUTH.get(word.casefold(), math.nan)

    return np.fromiter(map(parse, words), float, len(words))


@np.errstate(over="ignore", invalid="ignore")
def find_totals(cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows that summarise others, and those that are only labelled as if they did.

    A label alone is no proof, since a player may be called Max or an object "mean". A row must
    also have gaps where no other does, or numbers that follow from the rows above.
    """
    n_rows = len(cells)
    is_total, is_doubtful = np.zeros((2, n_rows), bool)
    if n_rows < 3:
        return is_total, is_doubtful
    labelled, lone, blank = _find_odd_rows(cells)
    is_odd = labelled | lone | blank
    foot = np.arange(n_rows - max(1, int(is_odd[::-1][:_MAX_FOOT].cumprod().sum())), n_rows)
    edge = np.union1d(foot, np.flatnonzero(is_odd[:1]))
    is_plain = ~labelled & ~np.isin(np.arange(n_rows), edge)
    if is_plain.sum() < 2:
        return is_total, is_doubtful
    texts = cells.to_numpy(object)
    is_empty = texts == ""
    has_gaps = is_empty[:, ~is_empty[is_plain].any(axis=0)].any(axis=1)
    if not (is_odd.any() or has_gaps[-1]) and (texts[:-1] == texts[-1]).any():
        return is_total, is_doubtful
    values, slack = _measure(cells, is_plain, edge)

    # Subtotals: most rows of one odd kind follow from the run of rows above each.
    run = np.concatenate([[0], np.cumsum(is_odd[:-1] & ~is_odd[1:])])
    runs = values[~is_odd].groupby(run[~is_odd])
    most, *both = (runs.agg(how).reindex(run) for how in ("max", "sum", "mean"))
    follows = _follow(values, slack, both, most)
    for kind, is_sign in ((labelled, follows | has_gaps), (lone, follows), (blank, follows)):
        if (kind & is_sign).sum() >= max(2, 0.6 * kind.sum()):
            is_total |= kind & is_sign

    is_named = np.array([_has_label(row, texts[~is_total]) for row in texts[edge]])
    body, values, slack = values[is_plain & ~is_total], values.iloc[edge], slack[edge]
    usual = [body.sum(), body.mean(), body.std(), body.std(ddof=0)]
    rare = [body.median(), body.min(), body.max(), body.count(), body.var(), body.sem()]
    is_total[edge] |= (
        (_follow(values, slack, usual, body.max()) & (is_odd | has_gaps)[edge])
        | (_follow(values, slack, usual[:1], body.max()) & (len(body) >= 5))
        | (is_named & has_gaps[edge])
        | (is_named & is_odd[edge] & _follow(values, slack, usual + rare))
    )
    is_doubtful[edge] = is_named & (labelled & lone & ~is_total)[edge]
    return is_total, is_doubtful


def _has_label(row: np.ndarray, rows: np.ndarray) -> bool:
    """Whether a row starts with a summary's label, which no other row has in that column."""
    return any(
        (_is_total(row[place]) or _STATISTIC.fullmatch(row[place]))
        and (rows[:, place] == row[place]).sum() <= 1
        for place in np.flatnonzero(row != "")[:2]
    )


def _is_total(word: str) -> bool:
    return len(word) < 80 and word.count(" ") < 4 and _TOTAL.search(word) is not None


def _find_odd_rows(cells: pd.DataFrame) -> np.ndarray:
    """Rows that start with a total's label; with a lone name where names repeat; with none."""
    labelled, lone, blank = odd = np.zeros((3, len(cells)), bool)
    n_filled = np.zeros(len(cells), int)
    for _, column in cells.items():
        if n_filled.min() >= 3:  # labels come before the numbers
            break
        codes, distinct = pd.factorize(column)
        counts, is_empty = np.bincount(codes), (distinct == "")[codes]
        repeats = counts[counts > 1].sum() >= 0.7 * len(cells)
        seen = np.unique(
            codes[n_filled < 2] if repeats else codes[[0, *range(-len(cells), 0)[-_MAX_FOOT:]]]
        )
        labels = seen[[_is_total(word) for word in distinct[seen]]]
        labelled |= np.isin(codes, labels) & (n_filled < 2)
        n_filled += ~is_empty
        if repeats:
            is_lone = counts == 1
            is_lone[is_lone] = np.isnan(parse_numbers(distinct[is_lone].tolist()))
            lone |= is_lone[codes] & ~is_empty
            blank |= is_empty & (is_empty.mean() <= 0.3)
    return odd


def _measure(
    cells: pd.DataFrame, is_plain: np.ndarray, edge: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """The numeric columns, and how far rounding may have moved each of their cells."""
    values, slack = {}, []
    for place in range(cells.shape[1]):
        column = cells.iloc[:, place]
        top = [word for word in column[is_plain][:20] if word.casefold() not in MISSING]
        if not top or np.isnan(parse_numbers(top)).any():
            continue
        codes, distinct = pd.factorize(column)
        words = distinct.tolist()
        mark = "," if find_marks([*top, *column.iloc[edge]]) == {","} else "."
        numbers = parse_numbers(words, mark + ".,")
        decimals = [len(word.partition(mark)[2]) for word in words]
        values[place] = np.where(np.isfinite(numbers), numbers, np.nan)[codes]
        slack.append((0.5001 * 10.0 ** -np.array(decimals))[codes])
    return pd.DataFrame(values, range(len(cells))), np.reshape(slack, (-1, len(cells))).T


def _follow(
    values: pd.DataFrame, slack: np.ndarray, statistics: list[Any], most: Any = None
) -> np.ndarray:
    """Rows whose every number is one of the statistics.

    Given the data's maxima as `most`, one number must be unlikely to agree by chance: it has
    three digits, and is not a maximum, as the mean of a constant is.
    """
    numbers = values.to_numpy()

    def equal(statistic: Any) -> np.ndarray:
        return abs(numbers - statistic.to_numpy()) <= slack + 1e-9 * abs(numbers)

    tells = agrees = np.any([equal(statistic) for statistic in statistics], axis=0)
    if most is not None:
        tells = agrees & (abs(numbers) >= 200 * slack) & ~equal(most)
    return (agrees | np.isnan(numbers)).all(axis=1) & tells.any(axis=1)
