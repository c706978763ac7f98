"""A model's matrices, with R's names for their columns, in well-scaled coordinates."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from plumbing import InputError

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


@dataclass(frozen=True)
class Design:
    """`rows` marks the table's rows that are complete, and the matrices hold only those."""

    rows: np.ndarray
    response: np.ndarray
    fixed: Effects
    groupings: list[Grouping]


def build_design(text: str, table: str | Path | pd.DataFrame) -> Design:
    """Evaluate a formula on a table, and then, as R does, leave out rows with a missing value."""
    formula = parse_formula(text)
    names = [formula.response, *formula.predictors, *formula.groupings]
    variables = {name: Variable(name) for name in names}
    columns = Columns.read(table, dict.fromkeys(c for v in variables.values() for c in v.columns))
    if not len(columns):
        raise InputError(f"{columns.text.name} has no rows.")
    response = variables[formula.response].numbers(columns)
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

    fixed = _effects(formula.fixed, values, n_rows, MAX_FIXED_COLUMNS, "The fixed effects")
    if n_rows <= fixed.size:
        raise InputError(f"{n_rows:,} complete rows are too few for these fixed effects.")
    groupings: dict[frozenset[str], Grouping] = {}
    for term in formula.random:
        key = frozenset(term.grouping)
        if key not in groupings:
            groupings[key] = _grouping(term, [labels[v].codes[rows] for v in term.grouping])
        _add_term(groupings[key], term, values)
    return Design(rows, response[rows], fixed, list(groupings.values()))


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


def _add_term(grouping: Grouping, term: RandomTerm, values: dict[str, Column]) -> None:
    n_rows, what = len(grouping.codes), f"The random effects of {term.group}"
    effects = _effects(term.effects, values, n_rows, MAX_TERM_EFFECTS, what)
    if not effects.size:
        raise InputError(f"{what} include {effects.names[0]}, which is 0 in every row.")
    if n_rows <= grouping.n_levels * effects.size:
        raise InputError(
            f"{what} number {grouping.n_levels * effects.size:,} ({effects.size} for each level),"
            f" and there are only {n_rows:,} rows, so they cannot be told from the residuals."
        )
    grouping.terms.append(effects)


def _effects(side: Terms, values: dict[str, Column], n_rows: int, most: int, what: str) -> Effects:
    blocks = [
        [_code(variable, values[variable], full) for variable, full in term]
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
            for _, source, level in parts:
                matrix[:, len(names)] *= source if level is None else source == level
            names.append(":".join(name for name, _, _ in reversed(parts)))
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


def _code(variable: str, value: Column, full: bool) -> list[tuple[str, np.ndarray, int | None]]:
    """Each column's name, and either its values or the codes and the level that it marks."""
    if isinstance(value, pd.Categorical):
        levels = list(enumerate(value.categories))[0 if full else 1 :]
        return [(f"{variable}{level_name(level)}", value.codes, code) for code, level in levels]
    if value.size == len(value):
        return [(variable, value.ravel(), None)]
    return [(f"{variable}{index}", column, None) for index, column in enumerate(value.T, 1)]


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
