"""A model's matrices, with R's names for their columns, in well-scaled coordinates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from plumbing import InputError, check_choice

from .formula import RandomTerm, Terms, parse_formula
from .variables import Column, Columns, Variable, level_name

MAX_FIXED_COLUMNS = 2000
MAX_TERM_EFFECTS = 20
_MAX_VALUES = 500_000_000
_RANK_TOLERANCE = 1e-7  # lme4's


@dataclass(frozen=True)
class Effects:
    """Columns made orthogonal with a mean square of 1, which changes no fit.

    names : of the formula's columns
    kept : positions of those that the earlier ones do not determine
    values : (n_rows, len(kept))
    back : (len(names), len(kept)); coefficients of the formula's columns are `back @ ours`
    """

    names: list[str]
    kept: list[int]
    values: np.ndarray
    back: np.ndarray

    @property
    def size(self) -> int:
        return len(self.kept)

    @property
    def kept_names(self) -> list[str]:
        return [self.names[index] for index in self.kept]

    def contains(self, other: "Effects") -> bool:
        """Whether the other's columns are combinations of these."""
        shared = self.values.T @ other.values / len(self.values)
        return bool(np.sum(shared**2) > other.size - _RANK_TOLERANCE)


@dataclass(frozen=True, eq=False)
class Grouping:
    """A grouping factor, as (n_rows,) codes, and the independent terms that vary over it."""

    name: str
    codes: np.ndarray
    n_levels: int
    terms: list[Effects]

    @property
    def size(self) -> int:
        """The number of effects that each level has."""
        return sum(term.size for term in self.terms)

    @property
    def n_effects(self) -> int:
        return self.size * self.n_levels

    def has_levels_of(self, other: "Grouping") -> bool:
        """Whether the two divide the rows alike, under whatever names."""
        return np.array_equal(pd.factorize(self.codes)[0], pd.factorize(other.codes)[0])


@dataclass(frozen=True)
class Design:
    """`rows` marks the table's rows that are complete, and the matrices hold only those.

    `contrasts` gives the level that each sum contrast's name stands for.
    """

    formula: str
    rows: np.ndarray
    response: np.ndarray
    fixed: Effects
    groupings: list[Grouping]
    contrasts: dict[str, str]

    @property
    def n_parameters(self) -> int:
        sizes = [term.size for grouping in self.groupings for term in grouping.terms]
        return self.fixed.size + sum(size * (size + 1) // 2 for size in sizes)

    def contains(self, other: "Design") -> bool:
        """Whether another model of the same rows is a special case of this one."""
        return self.fixed.contains(other.fixed) and all(
            any(
                own.contains(term)
                for grouping in self.groupings
                if grouping.has_levels_of(theirs)
                for own in grouping.terms
            )
            for theirs in other.groupings
            for term in theirs.terms
        )


def build_design(
    text: str, table: str | Path | pd.DataFrame, contrasts: str = "treatment", binary: bool = False
) -> Design:
    """Evaluate a formula on a table, and then, as R does, leave out rows with a missing value."""
    check_choice("contrasts", contrasts, ("treatment", "sum"))
    formula, sums = parse_formula(text), contrasts == "sum"
    names = [formula.response, *formula.predictors, *formula.groupings]
    variables = {name: Variable(name) for name in names}
    columns = Columns.read(table, dict.fromkeys(c for v in variables.values() for c in v.columns))
    if not len(columns):
        raise InputError(f"{columns.text.name} has no rows.")
    response = variables[formula.response].numbers(columns)
    for row in np.flatnonzero(
        binary & (np.abs(response - 0.5) != 0.5) & ~np.isnan(response)
    ).tolist():
        columns.refuse(
            row, f"{formula.response} is {response[row]:g}; a logistic model needs 0 or 1."
        )
    values = {name: variables[name].value(columns) for name in formula.predictors}
    labels = {name: variables[name].names(columns) for name in formula.groupings}
    rows = np.ones(len(columns), bool)
    for variable, value in [(formula.response, response), *values.items(), *labels.items()]:
        missing = pd.isna(value).reshape(len(rows), -1).any(axis=1)
        if missing.all():
            raise InputError(f"{columns.text.name} has no value of {variable} in any row.")
        rows &= ~missing
    n_rows = int(rows.sum())
    if not n_rows:
        raise InputError(f"{columns.text.name} has no row with all of the formula's variables.")
    values = {variable: _take(variable, value, rows) for variable, value in values.items()}

    effects = partial(_effects, values, sums, n_rows)
    fixed = effects(formula.fixed, MAX_FIXED_COLUMNS, "The fixed effects")
    if n_rows <= fixed.size:
        raise InputError(f"{n_rows:,} complete rows are too few for these fixed effects.")
    groupings: dict[frozenset[str], Grouping] = {}
    for term in formula.random:
        key = frozenset(term.grouping)
        if key not in groupings:
            groupings[key] = _grouping(term, [labels[v].codes[rows] for v in term.grouping])
        what = f"The random effects of {term.group}"
        _add_term(groupings[key], effects(term.effects, MAX_TERM_EFFECTS, what), what)
    levels = {
        f"{variable}{number}": level_name(level)
        for variable, value in values.items()
        if sums and isinstance(value, pd.Categorical)
        for number, level in enumerate(value.categories[:-1], 1)
    }
    return Design(text, rows, response[rows], fixed, list(groupings.values()), levels)


def _take(variable: str, value: Column, rows: np.ndarray) -> Column:
    if isinstance(value, np.ndarray):
        return value[rows]
    factor = value[rows].remove_unused_categories()
    if len(factor.categories) < 2:
        raise InputError(f"{variable} is {factor[0]!r} in every complete row, so it has no effect.")
    return factor


def _grouping(term: RandomTerm, parts: list[np.ndarray]) -> Grouping:
    codes = np.zeros(len(parts[0]), np.int64)
    for part in parts:
        codes, levels = pd.factorize(codes * (int(part.max()) + 1) + part, sort=True)
    if len(levels) < 2:
        raise InputError(
            f"Cannot group by {term.group}: it has one level, and a variance needs two."
        )
    return Grouping(term.group, codes, len(levels), [])


def _add_term(grouping: Grouping, effects: Effects, what: str) -> None:
    n_rows = len(grouping.codes)
    if not effects.size:
        raise InputError(f"{what} include {effects.names[0]}, which is 0 in every row.")
    if n_rows <= grouping.n_levels * effects.size:
        raise InputError(
            f"{what} number {grouping.n_levels * effects.size:,} ({effects.size} for each level),"
            f" and there are only {n_rows:,} rows, so they cannot be told from the residuals."
        )
    grouping.terms.append(effects)


def _effects(
    values: dict[str, Column], sums: bool, n_rows: int, side: Terms, most: int, what: str
) -> Effects:
    blocks = [
        [_code(variable, values[variable], full, sums) for variable, full in term]
        for term in _choose_coding(side, values)
    ]
    width = side.intercept + sum(int(np.prod([float(len(v)) for v in term])) for term in blocks)
    most = min(most, _MAX_VALUES // n_rows)
    if width > most:
        raise InputError(
            f"{what} have {width:,} columns, and the limit is {most:,}."
            " Is a column of labels, or of numbers with units, among the predictors?"
        )
    names = ["(Intercept)"] * side.intercept
    matrix = np.ones((n_rows, width), order="F")
    for term in blocks:
        # In R the first variable of an interaction varies fastest.
        for parts in product(*reversed(term)):
            for _, column in parts:
                matrix[:, len(names)] *= column()
            names.append(":".join(name for name, _ in reversed(parts)))
    return _orthogonalize(names, matrix)


def _choose_coding(side: Terms, values: dict[str, Column]) -> list[list[tuple[str, bool]]]:
    """For each variable of each term, whether a factor gets a column for its first level too."""
    lacks_mean = not side.intercept
    coding = []
    for index, term in enumerate(side.terms):
        coded = []
        for variable in term:
            rest = set(term) - {variable}
            full = bool(rest) and not any(rest <= set(t) for t in side.terms[:index])
            if lacks_mean and isinstance(values[variable], pd.Categorical):
                full, lacks_mean = True, False
            coded.append((variable, full))
        coding.append(coded)
    return coding


def _code(
    variable: str, value: Column, full: bool, sums: bool
) -> list[tuple[str, Callable[[], np.ndarray]]]:
    """Each column's name, and a function that makes it, so that too many are refused unmade."""
    if isinstance(value, np.ndarray):
        columns = value.reshape(len(value), -1).T
        return [
            (f"{variable}{i if len(columns) > 1 else ''}", x.view) for i, x in enumerate(columns, 1)
        ]
    codes, last = value.codes, len(value.categories) - 1
    if sums and not full:
        return [
            (f"{variable}{code + 1}", partial(_oppose, codes, code, last)) for code in range(last)
        ]
    levels = list(enumerate(value.categories))[0 if full else 1 :]
    return [
        (f"{variable}{level_name(level)}", partial(np.equal, codes, code)) for code, level in levels
    ]


def _oppose(codes: np.ndarray, code: int, last: int) -> np.ndarray:
    return (codes == code).astype(float) - (codes == last)


def _orthogonalize(names: list[str], matrix: np.ndarray) -> Effects:
    whole = triangle = np.asarray(np.linalg.qr(matrix, mode="r"))
    kept = list(range(len(names)))
    while True:
        diagonal = np.zeros(len(kept))
        diagonal[: len(triangle)] = np.diag(triangle)
        dependent = np.abs(diagonal) <= _RANK_TOLERANCE * np.linalg.norm(triangle, axis=0)
        if not dependent.any():
            break
        del kept[dependent.argmax()]
        triangle = np.asarray(np.linalg.qr(whole[:, kept], mode="r"))
    back = np.zeros((len(names), len(kept)))
    back[kept] = np.linalg.inv(triangle) * np.sign(diagonal) * np.sqrt(len(matrix))
    return Effects(names, kept, matrix @ back, back)
