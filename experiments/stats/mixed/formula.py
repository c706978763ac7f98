"""A formula's terms, by R's and lme4's rules.

formulaic expands the terms. It would run a function's text as Python, so all it is shown is
operators and numbered stand-ins. `variables.py` gives the variables their values.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from formulaic.errors import FormulaParsingError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator

from plumbing import InputError

MAX_CHARACTERS = 5000
MAX_DEPTH = 50
MAX_TERMS = 500

_PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.(?!\d))[\w.]*")
NAME = re.compile(rf"`[^`]+`|{_PLAIN_NAME.pattern}")
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
WORD = re.compile(rf"""{NAME.pattern}|{_NUMBER.pattern}|"[^"]*"|'[^']*'|\|\||\*\*|[=!<>]=|\S""")
_BARS = ("|", "||")
_SPACED = (*_BARS, "+", "-", "*", "=", "==", "!=", "<", "<=", ">", ">=")
_TIGHT = ("/", ":", "^", "(", ",")


@dataclass(frozen=True)
class Terms:
    """One side of a model. Each term is its variables, spelled and ordered as in R's names."""

    intercept: bool
    terms: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class RandomTerm:
    """Correlated `effects` that vary over the combinations of the `grouping` variables."""

    effects: Terms
    grouping: tuple[str, ...]
    group: str


@dataclass(frozen=True)
class Formula:
    response: str
    fixed: Terms
    random: tuple[RandomTerm, ...]

    @property
    def predictors(self) -> list[str]:
        sides = [self.fixed, *(term.effects for term in self.random)]
        return list(dict.fromkeys(name for side in sides for term in side.terms for name in term))

    @property
    def groupings(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.random for name in term.grouping))


def parse_formula(text: str) -> Formula:
    """Read a formula such as `y ~ x * f + (1 + x | pair)`."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The formula is longer than {MAX_CHARACTERS:,} characters, the limit.")
    try:
        return _parse(_spell(text))
    except FormulaParsingError as error:
        raise InputError(f"Cannot read the formula {text!r}. {error}") from error


def _parse(text: str) -> Formula:
    pieces = list(_pieces(text))
    if "~" not in pieces or pieces[0] == "~":
        raise FormulaParsingError("It needs a response and a ~, as in y ~ x + (1 | pair).")
    at = pieces.index("~")
    response, right = _spell(" ".join(pieces[:at])), _expand(pieces[at + 1 :])
    bars = [term for term in right.terms if any(map(_is_bar, term))]
    fixed = tuple(term for term in right.terms if term not in bars)
    if not bars:
        raise FormulaParsingError("It has no random term, such as (1 | pair).")
    if any(len(bar) > 1 for bar in bars):
        raise FormulaParsingError("A random term can only be added, with +.")
    if any(response in term for term in fixed):
        raise FormulaParsingError(f"The response {response} is also among the predictors.")
    random = tuple(term for (bar,) in bars for term in _random_terms(bar))
    return Formula(response, Terms(right.intercept, fixed), random)


def _spell(text: str) -> str:
    """The text as R prints it."""
    spelled, before = [], "("
    for word in WORD.findall(text):
        is_sign = before in (*_SPACED, *_TIGHT)
        if _NUMBER.fullmatch(word):
            forms = (np.format_float_positional, np.format_float_scientific)
            word = min((form(float(word), trim="-") for form in forms), key=len)
        elif word[0] == "`" and _PLAIN_NAME.fullmatch(word[1:-1]):
            word = word[1:-1]
        elif word[0] == "'" and word[1:] and '"' not in word:
            word = f'"{word[1:-1]}"'
        word = "^" if word == "**" else word
        touches = is_sign or word in (*_TIGHT, ")")
        spelled.append(word if touches else f" {word}")
        spelled.append(" " * (word == "," or (word in _SPACED and not is_sign)))
        before = word
    return "".join(spelled)


def _pieces(text: str) -> Iterator[str]:
    """The words outside brackets. A bracket is one piece, with any function's name before it."""
    words = list(WORD.finditer(text))
    depths = list(accumulate((word[0] == "(") - (word[0] == ")") for word in words))
    if not words:
        raise FormulaParsingError("It is empty, or a bracket in it is.")
    if min(depths) < 0 or depths[-1]:
        raise FormulaParsingError("It lacks a matching bracket.")
    if max(depths) > MAX_DEPTH:
        raise FormulaParsingError(f"It has more than {MAX_DEPTH} levels of brackets.")
    start = 0
    for word, depth in zip(words, depths, strict=True):
        if not depth and not (NAME.fullmatch(word[0]) and text.startswith("(", word.end())):
            yield text[start : word.end()].strip()
            start = word.end()


def _is_bar(piece: str) -> bool:
    return piece[0] == "(" and any(inner in _BARS for inner in _pieces(piece[1:-1]))


def _expand(pieces: list[str]) -> Terms:
    """Wilkinson's algebra, in which a random term counts as a variable."""
    if any(bar in pieces for bar in _BARS):
        raise FormulaParsingError("A random term needs brackets, as in (1 | pair).")
    variables: list[str] = []
    intercepts = [True]

    def outline(pieces: list[str], adding: bool) -> str:
        words: list[str] = []
        for before, piece, after in zip(["+", *pieces], pieces, [*pieces[1:], "+"], strict=False):
            if NAME.match(piece) or _is_bar(piece):
                variables.append(piece)
                words.append(f"v{variables.index(piece)}")
            elif piece[0] == "(":
                words.append(f"({outline(list(_pieces(piece[1:-1])), adding != (before == '-'))})")
            elif piece in ("0", "1") and {before, after} <= {"+", "-"}:
                # In R, unlike in formulaic, these count inside brackets too.
                wanted = adding == (piece == "1")
                while words[-1:] in (["+"], ["-"]):
                    wanted ^= words.pop() == "-"
                intercepts.append(wanted)
            elif piece in [*"+-*/:^"] or (before == "^" and re.fullmatch(r"[1-9]\d?", piece)):
                words.append(piece)
            else:
                raise FormulaParsingError(f"It cannot have {piece} there. Arithmetic needs I().")
        return " ".join(words)

    text = outline(pieces, adding=True)
    try:
        terms: Any = DefaultFormulaParser(_Operators(), include_intercept=False).get_terms(text)
    except FormulaParsingError as error:
        cause = re.sub(r"\bv(\d+)", lambda v: variables[int(v[1])], str(error).splitlines()[0])
        raise FormulaParsingError(cause) from error
    places = [sorted(int(factor.expr[1:]) for factor in term.factors) for term in terms.root]
    named = (tuple(variables[place] for place in term) for term in sorted(places, key=len))
    return Terms(intercepts[-1], tuple(named))


class _Operators(DefaultOperatorResolver):
    """formulaic's, with a limit on what they expand to."""

    @property
    def operators(self) -> list[Operator]:
        usual = {one.symbol: one for one in super().operators if one.arity == 2}
        rules = {symbol: partial(_limited, usual[symbol]) for symbol in "+-*/:"}
        rules["^"] = partial(_power, rules[":"])
        return [one for one in super().operators if one.arity == 1] + [
            Operator(s, arity=2, precedence=usual[s].precedence, associativity="left", to_terms=f)
            for s, f in rules.items()
        ]


def _limited(operator: Operator, left: Any, right: Any) -> Any:
    terms = operator.to_terms(left, right) if left or operator.symbol != "/" else right
    if len(terms) > MAX_TERMS:
        raise FormulaParsingError(f"It expands to more than {MAX_TERMS} terms, the limit.")
    return terms


def _power(cross: Callable[[Any, Any], Any], terms: Any, power: Any) -> Any:
    count = "+".join(map(str, power))
    if len(terms) < 2 or not count.isdigit():  # R would quietly read x^2 as x
        raise FormulaParsingError("^ crosses terms, as in (a + b)^2. For a power, write I(x^2).")
    return reduce(cross, [terms] * int(count))


def _random_terms(bar: str) -> list[RandomTerm]:
    pieces = list(_pieces(bar[1:-1]))
    at = next(index for index, piece in enumerate(pieces) if piece in _BARS)
    effects = _expand(pieces[:at])
    if not at or not (effects.intercept or effects.terms):
        raise FormulaParsingError(f"The random term {bar} has no effects.")
    blocks = [effects]
    if pieces[at] == "||":
        blocks = [Terms(True, ())] * effects.intercept
        blocks += [Terms(False, (term,)) for term in effects.terms]
    # lme4 reads a/b/c as c:(b:a), b:a and a.
    nests, names = _expand(pieces[at + 1 :]).terms, [""]
    if not nests or not all(set(outer) < set(inner) for outer, inner in pairwise(nests)):
        raise FormulaParsingError(f"Cannot group as in {bar}. Group by a column, a:b or a/b.")
    for outer, inner in pairwise([(), *nests]):
        within = [f"({names[-1]})" if len(outer) > 1 else names[-1]] * bool(outer)
        names.append(":".join([*(name for name in inner if name not in outer), *within]))
    groups = list(zip(nests, names[1:], strict=True))[::-1]
    return [RandomTerm(block, nest, name) for block in blocks for nest, name in groups]
