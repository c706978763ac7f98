"""A formula's terms, expanded and ordered by R's and lme4's rules."""

from dataclasses import dataclass
from functools import reduce

from plumbing import InputError

from .columns import TRUTH_LEVELS
from .syntax import Call, Literal, Name, Node, parse, walk

MAX_TERMS = 500
_BARS = ("|", "||")
_SWITCHES = ("raw", "center", "scale")  # may be T or F, which are then no columns

Term = frozenset[Node]


@dataclass(frozen=True)
class Terms:
    """One side of a model. Each term is its variables, in the order that its name gives them."""

    intercept: bool
    terms: tuple[tuple[Node, ...], ...]


@dataclass(frozen=True)
class RandomTerm:
    """Correlated `effects` that vary over the combinations of the `grouping` variables."""

    effects: Terms
    grouping: tuple[Node, ...]
    group: str


@dataclass(frozen=True)
class Formula:
    response: Node
    fixed: Terms
    random: tuple[RandomTerm, ...]

    @property
    def _variables(self) -> list[Node]:
        sides = [self.fixed, *(term.effects for term in self.random)]
        terms = [*(t for side in sides for t in side.terms), *(t.grouping for t in self.random)]
        return list(dict.fromkeys(variable for term in terms for variable in term))

    @property
    def columns(self) -> list[str]:
        """The table's columns that the model reads."""
        names = (n for variable in [self.response, *self._variables] for n in _columns(variable))
        return list(dict.fromkeys(names))


def parse_formula(text: str) -> Formula:
    """Read a formula such as `y ~ x * f + (1 + x | pair)`."""
    tree = parse(text)
    if not _is(tree, "~"):
        raise InputError(
            f"The formula {text!r} needs a response and a ~, as in y ~ x + (1 | pair)."
        )
    response, right = _arguments(tree)
    expansion = _Expansion(allows_bars=True)
    fixed = expansion.terms(right)
    random = tuple(term for bar in expansion.bars for term in _random_terms(bar))
    if not random:
        raise InputError(f"The formula {text!r} has no random term, such as (1 | pair).")
    if any(response in term for term in fixed.terms):
        raise InputError(f"The response {response} is also among the predictors.")
    return Formula(response, fixed, random)


def _is(node: Node, *heads: str) -> bool:
    return isinstance(node, Call) and node.head in heads


def _arguments(node: Node) -> tuple[Node, ...]:
    return node.arguments if isinstance(node, Call) else ()


def _columns(node: Node) -> list[str]:
    if isinstance(node, Name):
        return [] if node.text in TRUTH_LEVELS else [node.text]
    arguments = _arguments(node)
    if _is(node, "="):
        arguments = () if str(arguments[0]) in _SWITCHES else arguments[1:]
    return [name for argument in arguments for name in _columns(argument)]


class _Expansion:
    """Wilkinson's algebra, which also notes the intercept and sets random terms aside."""

    def __init__(self, allows_bars: bool) -> None:
        self.allows_bars = allows_bars
        self.bars: list[Node] = []
        self.intercept = True
        self.seen: dict[Node, int] = {}

    def terms(self, node: Node) -> Terms:
        expanded = sorted(self._expand(node, adding=True), key=len)
        ordered = (tuple(sorted(term, key=self.seen.__getitem__)) for term in expanded)
        return Terms(self.intercept, tuple(ordered))

    def _expand(self, node: Node, adding: bool) -> list[Term]:
        if node in (Literal(0), Literal(1)):
            self.intercept = (node == Literal(1)) == adding
            return []
        if _is(node, *_BARS) and self.allows_bars and adding:
            self.bars.append(node)
            return []
        if _is(node, "+", "-", "*", "/", ":", "^"):
            return _distinct(self._operate(node, adding))
        if isinstance(node, Literal) or (isinstance(node, Call) and node.is_operator):
            raise InputError(f"The formula cannot have {node} there. Put arithmetic inside I().")
        self.seen.setdefault(node, len(self.seen))
        return [frozenset([node])]

    def _operate(self, node: Node, adding: bool) -> list[Term]:
        *first, last = _arguments(node)
        if not _is(node, "+", "-") and any(_is(part, *_BARS) for part in walk(node)):
            raise InputError(f"In {node}, a random term can only be added, with +.")
        left = self._expand(first[0], adding) if first else []
        if _is(node, "^"):
            if not isinstance(last, Literal) or last.value not in range(1, 100):
                raise InputError(f"The power in {node} is not a small whole number. Try I({node}).")
            if len(left) < 2:
                # R would quietly read x^2 as x.
                raise InputError(
                    f"In a formula, {node} crosses terms. For a power, write I({node})."
                )
            return reduce(_cross, [left] * int(last.value))
        right = self._expand(last, adding != _is(node, "-"))
        if _is(node, "+"):
            return left + right
        if _is(node, "-"):
            return [term for term in left if term not in right]
        if _is(node, "/"):
            return left + _cross([frozenset().union(*left)], right)
        return _cross(left, right) if _is(node, ":") else left + right + _cross(left, right)


def _cross(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct([a | b for a in left for b in right])


def _distinct(terms: list[Term]) -> list[Term]:
    distinct = list(dict.fromkeys(terms))
    if len(distinct) > MAX_TERMS:
        raise InputError(f"The formula expands to more than {MAX_TERMS} terms, the limit.")
    return distinct


def _random_terms(bar: Node) -> list[RandomTerm]:
    left, right = _arguments(bar)
    effects = _Expansion(allows_bars=False).terms(left)
    if not effects.intercept and not effects.terms:
        raise InputError(f"The random term ({bar}) has no effects.")
    blocks = [effects]
    if _is(bar, "||"):
        blocks = [Terms(True, ())] * effects.intercept
        blocks += [Terms(False, (term,)) for term in effects.terms]
    return [
        RandomTerm(block, _grouping_variables(group), str(group))
        for block in blocks
        for group in _groups(right)
    ]


def _groups(node: Node) -> list[Node]:
    """`a/b` stands for `b:a` and `a`."""
    if not _is(node, "/"):
        return [node]
    outer, inner = _arguments(node)
    groups = _groups(outer)
    return [Call(":", (inner, groups[0])), *groups]


def _grouping_variables(node: Node) -> tuple[Node, ...]:
    if _is(node, ":"):
        return tuple(v for part in _arguments(node) for v in _grouping_variables(part))
    if isinstance(node, Literal) or (isinstance(node, Call) and node.is_operator):
        raise InputError(f"Cannot group by {node}. Write a column, a:b or a/b after the bar.")
    return (node,)
