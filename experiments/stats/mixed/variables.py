"""The values of a formula's variables. Only the functions listed here exist."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from plumbing import InputError, name_some

from .columns import TRUTH_LEVELS, Column, Columns, truth_factor
from .syntax import Call, Literal, Name, Node

_MAX_DEGREE = 25
_ARITHMETIC: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_COMPARISONS: dict[str, Any] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ELEMENTWISE: dict[str, Any] = {
    name: getattr(np, name)
    for name in ("log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
} | {"as.numeric": np.asarray}
# Each function's arguments, with their defaults.
_SIGNATURES: dict[str, dict[str, Node | None]] = {
    **{name: {"x": None} for name in ("I", "factor", "as.factor", *_ELEMENTWISE)},
    "log": {"x": None, "base": Literal(float(np.e))},
    "poly": {"x": None, "degree": Literal(1), "raw": Name("FALSE")},
    "scale": {"x": None, "center": Name("TRUE"), "scale": Name("TRUE")},
    "relevel": {"x": None, "ref": None},
}


def evaluate(node: Node, columns: Columns) -> Column:
    """A factor, or numbers of shape (n,) or (n, k) with NaN where a value is missing."""
    if isinstance(node, Name) and node.text not in TRUTH_LEVELS:
        return columns.value(node.text)
    if isinstance(node, Call) and node.head == "I":
        return evaluate(_bind(node)["x"], columns)
    if isinstance(node, Call) and node.head in ("factor", "as.factor"):
        return evaluate_factor(_bind(node)["x"], columns)
    if isinstance(node, Call) and node.head == "relevel":
        return _relevel(node, columns)
    if isinstance(node, Call) and node.head in _COMPARISONS:
        return truth_factor(evaluate_numbers(node, columns))
    if isinstance(node, Call) and node.head == "poly":
        return _poly(node, columns)
    return evaluate_numbers(node, columns)


def evaluate_factor(node: Node, columns: Columns) -> pd.Categorical:
    """A variable whose values are labels, whatever they look like."""
    if isinstance(node, Name) and node.text not in TRUTH_LEVELS:
        return columns.factor(node.text)
    value = evaluate(node, columns)
    if value.ndim > 1:
        raise InputError(f"{node} has several columns, and cannot be a factor.")
    return pd.Categorical(value)


def evaluate_numbers(node: Node, columns: Columns) -> np.ndarray:
    """A variable that must be one finite number a row, or NaN where an input is missing."""
    if isinstance(node, Name):
        if node.text in TRUTH_LEVELS:
            return np.full(len(columns), float(node.text == "TRUE"))
        values = columns.numbers(node.text)
        missing = np.isnan(values)
    elif isinstance(node, Literal):
        return np.full(len(columns), _constant(node))
    elif node.head in _COMPARISONS and any(map(_is_text, node.arguments)):
        return _compare_labels(node, columns)
    else:
        function, arguments = _numeric_function(node)
        inputs = [evaluate_numbers(argument, columns) for argument in arguments]
        missing = np.isnan(inputs).any(axis=0)
        with np.errstate(all="ignore"):
            values = np.where(missing, np.nan, function(*inputs))
    wrong = ~np.isfinite(values) & ~missing
    if wrong.any():
        row = int(wrong.argmax())
        columns.refuse(row, f"{node} is {'undefined' if np.isnan(values[row]) else 'infinite'}.")
    return values


def level_name(level: object) -> str:
    """A level as R writes it in a term's name."""
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def _numeric_function(node: Call) -> tuple[Callable[..., Any], list[Node]]:
    if node.head in _ARITHMETIC or node.head in _COMPARISONS:
        operands = [Literal(0), *node.arguments][-2:]
        return (_ARITHMETIC | _COMPARISONS)[node.head], operands
    bound = _bind(node)
    if node.head == "log":
        return lambda x, base: np.log(x) / np.log(base), [bound["x"], bound["base"]]
    if node.head == "scale":
        return lambda x: _scale(x, bound["center"], bound["scale"]), [bound["x"]]
    if node.head == "I" or node.head in _ELEMENTWISE:
        return _ELEMENTWISE.get(node.head, np.asarray), [bound["x"]]
    raise InputError(f"{node} is not one number a row, which the formula needs there.")


def _bind(node: Call) -> dict[str, Node]:
    """A call's arguments by name."""
    if node.head not in _SIGNATURES:
        raise InputError(
            f"The formula cannot use {node.head!r} in {node}."
            f" Its functions are: {name_some(sorted(_SIGNATURES, key=str.lower), 30)}."
        )
    signature = _SIGNATURES[node.head]
    named = [a for a in node.arguments if isinstance(a, Call) and a.head == "="]
    given = {str(a.arguments[0]): a.arguments[1] for a in named}
    unnamed = [a for a in node.arguments if a not in named]
    given |= zip([name for name in signature if name not in given], unnamed, strict=False)
    bound = {name: value for name, value in (signature | given).items() if value is not None}
    if len(given) != len(node.arguments) or bound.keys() != signature.keys():
        raise InputError(f"In {node}, the arguments of {node.head} are: {name_some(signature)}.")
    return bound


def _is_text(node: Node) -> bool:
    return isinstance(node, Literal) and isinstance(node.value, str)


def _is_truth(node: Node, truth: bool) -> bool:
    word = TRUTH_LEVELS[truth]
    return node in (Name(word), Name(word[0]))


def _constant(node: Node) -> float:
    if not isinstance(node, Literal) or isinstance(node.value, str):
        raise InputError(f"The formula has {node} where it needs a number.")
    return float(node.value)


def _scale(x: np.ndarray, center: Node, scale: Node) -> np.ndarray:
    present = ~np.isnan(x)
    if not _is_truth(center, False):
        x = x - (x[present].sum() / present.sum() if _is_truth(center, True) else _constant(center))
    if _is_truth(scale, False):
        return x
    spread = np.sqrt(np.nansum(x**2) / (present.sum() - 1))
    return x / (spread if _is_truth(scale, True) else _constant(scale))


def _poly(node: Call, columns: Columns) -> np.ndarray:
    bound = _bind(node)
    x, degree = evaluate_numbers(bound["x"], columns), _constant(bound["degree"])
    present = ~np.isnan(x)
    n_values = len(pd.unique(x[present]))
    if degree not in range(1, min(n_values, _MAX_DEGREE + 1)):
        raise InputError(
            f"The degree in {node} must be a whole number from 1 to {_MAX_DEGREE}, and less than"
            f" the number of distinct values of {bound['x']}, which is {n_values}."
        )
    if _is_truth(bound["raw"], True):
        return x[:, None] ** np.arange(1, degree + 1)
    if not _is_truth(bound["raw"], False):
        raise InputError(f"In {node}, raw is TRUE or FALSE.")
    centred = x[present] - x[present].mean()
    powers = np.vander(centred / np.abs(centred).max(), int(degree) + 1, increasing=True)
    basis, triangle = np.linalg.qr(powers)
    values = np.full((len(x), int(degree)), np.nan)
    values[present] = (basis * np.sign(np.diag(triangle)))[:, 1:]
    return values


def _find_level(factor: pd.Categorical, wanted: Node, within: Node) -> int:
    names = [level_name(level) for level in factor.categories]
    name = level_name(wanted.value) if isinstance(wanted, Literal) else None
    if name not in names:
        raise InputError(f"In {within}, {wanted} is not a level. They are: {name_some(names)}.")
    return names.index(name)


def _relevel(node: Call, columns: Columns) -> pd.Categorical:
    bound = _bind(node)
    if not _is_text(bound["ref"]):
        raise InputError(f"In {node}, put the level in quotes.")
    factor = evaluate_factor(bound["x"], columns)
    levels = list(factor.categories)
    return factor.reorder_categories([levels.pop(_find_level(factor, bound["ref"], node)), *levels])


def _compare_labels(node: Call, columns: Columns) -> np.ndarray:
    if node.head not in ("==", "!="):
        raise InputError(f"In {node}, labels can only be compared by == or !=.")
    variable, label = sorted(node.arguments, key=_is_text)
    factor = evaluate_factor(variable, columns)
    matches = _COMPARISONS[node.head](factor.codes, _find_level(factor, label, node))
    return np.where(factor.codes < 0, np.nan, matches)
