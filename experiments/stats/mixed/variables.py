"""A formula's variables: a table's columns as numbers or factors, and functions of them.

Python's parser gives a variable's tree. It is walked here and never run, so only the functions
listed here exist.
"""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from plumbing import InputError, Table, name_some, read_table
from plumbing.table_values import MISSING, find_totals

from .formula import NAME, WORD

type Column = np.ndarray | pd.Categorical
_TRUTH = ["FALSE", "TRUE"]
_MOSTLY = 0.5
_MAX_DEGREE = 25
_MAX_OPERATORS = 200
_ELEMENTWISE = ("log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
_FUNCTIONS: dict[Any, Any] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.UAdd: np.positive, ast.USub: np.negative},
    **{ast.Eq: np.equal, ast.Lt: np.less, ast.Gt: np.greater},
    **{ast.NotEq: np.not_equal, ast.LtE: np.less_equal, ast.GtE: np.greater_equal},
    **{"I": np.asarray, "as.numeric": np.asarray, "log": lambda x, base: np.log(x) / np.log(base)},
    **{name: getattr(np, name) for name in _ELEMENTWISE},
}
# Each function's arguments, with their defaults.
_SIGNATURES: dict[str, dict[str, Any]] = {
    **{name: {"x": None} for name in ("I", "as.numeric", "factor", "as.factor", *_ELEMENTWISE)},
    "log": {"x": None, "base": np.e},
    "poly": {"x": None, "degree": 1.0, "raw": False},
    "scale": {"x": None, "center": True, "scale": True},
    "relevel": {"x": None, "ref": None},
}


@dataclass(frozen=True)
class Columns:
    """Typed columns of a data frame, and of a text table for the rest."""

    typed: pd.DataFrame
    text: Table

    @classmethod
    def read(cls, source: str | Path | pd.DataFrame, names: Collection[str]) -> "Columns":
        if not isinstance(source, pd.DataFrame):
            table = read_table(source, required=names)
            return cls(pd.DataFrame(index=table.cells.index), table)
        repeated = source.columns[source.columns.duplicated() & source.columns.isin(names)]
        if len(repeated):
            raise InputError(f"The table has two columns named {repeated[0]!r}.")
        present = [name for name in names if name in source.columns]
        typed = source[present].select_dtypes(["number", "bool", "boolean", "category"])
        typed = typed.set_axis(pd.RangeIndex(1, len(source) + 1))
        rest = [name for name in names if name not in typed]
        # With a name absent, the whole frame goes in, so that the reader can match or list them.
        cells = source[rest] if len(present) == len(names) else source
        text = read_table(cells, required=rest)
        _refuse_totals(source, text)
        return cls(typed, text)

    def __len__(self) -> int:
        return len(self.typed)

    def refuse(self, row: int, cause: str) -> NoReturn:
        """Raise an error that names the place of a row, counted from 0."""
        self.text.refuse(self.typed.index[row], cause)

    def value(self, name: str) -> Column:
        """Numbers where most cells are numbers, so that a typo is an error and not a factor."""
        if name in self.typed:
            is_numeric = not isinstance(self.typed[name].dtype, pd.CategoricalDtype)
        else:
            is_numeric = self.text.share_numeric(name) >= _MOSTLY
        return (
            self.numbers(name) if is_numeric and not self._is_logical(name) else self.factor(name)
        )

    def numbers(self, name: str) -> np.ndarray:
        """A column that must be numbers. NaN is missing."""
        if name not in self.typed:
            return self.text.numbers(name, optional=True).to_numpy(float)
        if isinstance(self.typed[name].dtype, pd.CategoricalDtype):
            raise InputError(f"{name} is categorical, where the formula needs numbers.")
        return self.typed[name].to_numpy(float, na_value=np.nan)

    def names(self, name: str) -> pd.Categorical:
        """A column as labels, in which text stays text: 007 is not 7."""
        if self._is_logical(name):
            return _truth_factor(self.numbers(name))
        if name in self.typed:
            return pd.Categorical(self.typed[name])
        cells = self.text.names(name)
        gaps = MISSING - {"na"} if self.text.share_numeric(name) == 1 else {""}
        levels = [level for level in cells.unique() if level.casefold() not in gaps]
        ordered = pd.Index(sorted(levels, key=lambda text: (text.casefold(), text.swapcase())))
        return pd.Categorical.from_codes(ordered.get_indexer(pd.Index(cells)), ordered)

    def factor(self, name: str) -> pd.Categorical:
        """The names, as numbers and in their order where that keeps them all apart, as in R."""
        names = self.names(name)
        if name in self.typed or self._is_logical(name) or self.text.share_numeric(name) < 1:
            return names
        numbers = (
            pd.Series(self.numbers(name))
            .groupby(names, observed=True)
            .first()
            .sort_values(kind="stable")
        )
        names = names.reorder_categories(list(numbers.index))
        is_exact = numbers.is_unique and (numbers.abs() < 1e15).all()
        return names.rename_categories(list(numbers)) if is_exact else names

    def _is_logical(self, name: str) -> bool:
        if name in self.typed:
            return self.typed[name].dtype.kind == "b"
        cells = self.text.text(name, optional=True).drop_duplicates()
        return bool(cells.str.upper().isin(["", *_TRUTH]).all())


def _refuse_totals(frame: pd.DataFrame, text: Table) -> None:
    """The reader takes totals out of files, but a data frame made from one still has them."""
    if any((cells == cells.iloc[-1]).sum() == 1 for _, cells in text.cells.items() if len(cells)):
        is_total, _ = find_totals(read_table(frame).cells)
        text.check(is_total, lambda _: "this is a total or mean of other rows. Remove it.")


def _truth_factor(numbers: np.ndarray) -> pd.Categorical:
    """0, 1 and NaN as R's logical values."""
    codes = np.nan_to_num(numbers, nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, pd.Index(_TRUTH))


@dataclass(frozen=True)
class _Call:
    """A function with its arguments in order, or an operator with its operands."""

    function: Any
    arguments: list[Any]


class Variable:
    """A column, or a function of columns, such as `poly(x, 2)`. `columns` names those it reads."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.columns: list[str] = []
        self._words = words = WORD.findall(text)
        # R's names and strings are not all Python's, so each stands as its place in `words`.
        python = [
            f"w{i}" if NAME.match(word) or word[0] in "\"'" else word.replace("^", "**")
            for i, word in enumerate(words)
        ]
        if sum(word in [*"+-*/^("] for word in words) > _MAX_OPERATORS:
            raise InputError(f"A variable has more than {_MAX_OPERATORS} operators, the limit.")
        try:
            self._tree = self._convert(ast.parse(" ".join(python), mode="eval").body)
        except SyntaxError as error:
            raise InputError(f"Cannot read {text} in the formula.") from error

    def value(self, columns: Columns) -> Column:
        """A factor, or numbers of shape (n,) or (n, k) with NaN where a value is missing."""
        return self._value(self._tree, columns)

    def names(self, columns: Columns) -> pd.Categorical:
        """The values as names of groups, whatever they look like."""
        match self._tree:
            case _Call("column", [name]):
                return columns.names(name)
        return self._factor(self._tree, columns)

    def numbers(self, columns: Columns) -> np.ndarray:
        """One finite number a row, or NaN where an input is missing."""
        return self._numbers(self._tree, columns)

    def _refuse(self, cause: str) -> NoReturn:
        raise InputError(f"In {self._text}, {cause}.")

    def _word(self, stand_in: str | None) -> str:
        return str(self._words[int(stand_in[1:])]) if stand_in else ""

    def _convert(self, node: ast.expr, is_switch: bool = False) -> Any:
        """A `_Call`, a number, a truth value or a string. Anything else is refused."""
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.Name(stand_in):
                word = self._word(stand_in)
                if word in _TRUTH or (is_switch and word in ("T", "F")):
                    return word[0] == "T"
                if not NAME.match(word):
                    return word[1:-1]
                self.columns.append(word.strip("`"))
                return _Call("column", self.columns[-1:])
            case ast.Call(ast.Name(stand_in), unnamed, named):
                return self._bind(self._word(stand_in), unnamed, named)
            case ast.BinOp(a, sign, b) | ast.Compare(a, [sign], [b]) if type(sign) in _FUNCTIONS:
                return _Call(type(sign), [self._convert(a), self._convert(b)])
            case ast.UnaryOp(sign, a) if type(sign) in _FUNCTIONS:
                return _Call(type(sign), [self._convert(a)])
        self._refuse("there can only be columns, functions, arithmetic and comparisons")

    def _bind(self, function: str, unnamed: list[ast.expr], named: list[ast.keyword]) -> _Call:
        if function not in _SIGNATURES:
            functions = name_some(sorted(_SIGNATURES, key=str.lower), 30)
            self._refuse(f"a formula cannot use {function!r}. Its functions are: {functions}")
        signature = _SIGNATURES[function]
        given = {self._word(argument.arg): argument.value for argument in named}
        given |= zip([name for name in signature if name not in given], unnamed, strict=False)
        bound = signature | {
            name: self._convert(node, isinstance(signature.get(name), bool))
            for name, node in given.items()
        }
        values = list(bound.values())
        if len(given) < len(named + unnamed) or len(bound) > len(signature) or None in values:
            self._refuse(f"the arguments of {function} are: {name_some(signature)}")
        return _Call(function, values)

    def _value(self, node: Any, columns: Columns) -> Column:
        match node:
            case _Call("column", [name]):
                return columns.value(name)
            case _Call("I", [x]):
                return self._value(x, columns)
            case _Call("factor" | "as.factor", [x]):
                return self._factor(x, columns)
            case _Call("relevel", [x, ref]):
                factor = self._factor(x, columns)
                levels = list(factor.categories)
                return factor.reorder_categories([levels.pop(self._find(ref, factor)), *levels])
            case _Call("poly", [x, degree, raw]):
                return self._poly(self._numbers(x, columns), degree, raw)
            case _Call(type() as sign) if issubclass(sign, ast.cmpop):
                return _truth_factor(self._numbers(node, columns))
        return self._numbers(node, columns)

    def _factor(self, node: Any, columns: Columns) -> pd.Categorical:
        if isinstance(node, _Call) and node.function == "column":
            return columns.factor(*node.arguments)
        value = self._value(node, columns)
        if value.ndim > 1:
            self._refuse("a factor would have several columns")
        return pd.Categorical(value)

    def _numbers(self, node: Any, columns: Columns) -> np.ndarray:
        function: Any
        match node:
            case float() | bool():
                return np.full(len(columns), float(node))
            case _Call("column", [name]):
                return self._checked(values := columns.numbers(name), np.isnan(values), columns)
            case _Call(ast.Eq | ast.NotEq as sign, [x, str(label)] | [str(label), x]):
                factor = self._factor(x, columns)
                matches = _FUNCTIONS[sign](factor.codes, self._find(label, factor))
                return np.where(factor.codes < 0, np.nan, matches)
            case _Call("scale", [x, float() | bool() as center, float() | bool() as spread]):
                function, arguments = partial(_scale, center, spread), [x]
            case _Call(name, arguments) if name in _FUNCTIONS:
                function = _FUNCTIONS[name]
            case _:
                self._refuse("there are labels, or several columns, where a number is needed")
        inputs = [self._numbers(argument, columns) for argument in arguments]
        missing = np.isnan(np.sum(inputs, axis=0))
        with np.errstate(all="ignore"):
            return self._checked(np.where(missing, np.nan, function(*inputs)), missing, columns)

    def _checked(self, values: np.ndarray, missing: np.ndarray, columns: Columns) -> np.ndarray:
        for row in np.flatnonzero(~np.isfinite(values) & ~missing).tolist():
            fault = "undefined" if np.isnan(values[row]) else "infinite"
            columns.refuse(row, f"{self._text} is {fault}.")
        return values

    def _find(self, label: Any, factor: pd.Categorical) -> int:
        names = [level_name(level) for level in factor.categories]
        if not isinstance(label, str):
            self._refuse("put the level in quotes")
        if label not in names:
            self._refuse(f'"{label}" is not a level. They are: {name_some(names)}')
        return names.index(label)

    def _poly(self, x: np.ndarray, degree: Any, raw: Any) -> np.ndarray:
        present = ~np.isnan(x)
        n_values = len(pd.unique(x[present]))
        if degree not in range(1, min(n_values, _MAX_DEGREE + 1)):
            self._refuse(
                f"the degree must be a whole number from 1 to {_MAX_DEGREE}, and less than the"
                f" number of distinct values, which is {n_values}"
            )
        if not isinstance(raw, bool):
            self._refuse("raw is TRUE or FALSE")
        if raw:
            return x[:, None] ** np.arange(1, degree + 1)
        centred = x[present] - x[present].mean()
        powers = np.vander(centred / np.abs(centred).max(), int(degree) + 1, increasing=True)
        basis, triangle = np.linalg.qr(powers)
        values = np.full((len(x), int(degree)), np.nan)
        values[present] = (basis * np.sign(np.diag(triangle)))[:, 1:]
        return values


def _scale(center: float, spread: float, x: np.ndarray) -> np.ndarray:
    count = np.sum(~np.isnan(x))
    x = x - (np.nansum(x) / count if center is True else center)
    if spread is True:
        return x / np.sqrt(np.nansum(x**2) / (count - 1))
    return x if spread is False else x / spread


def level_name(level: object) -> str:
    """A level as R writes it in a term's name."""
    return f"{level:.15g}" if isinstance(level, float) else str(level)
