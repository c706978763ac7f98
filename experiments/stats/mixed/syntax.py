"""R's expression syntax as a tree, by way of formulaic's parser. Nothing is ever evaluated here."""

import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from formulaic.errors import FormulaParsingError
from formulaic.parser.algos import tokenize, tokens_to_ast
from formulaic.parser.types import ASTNode, Operator, OperatorResolver, Token

from plumbing import InputError

MAX_CHARACTERS = 5000
MAX_DEPTH = 200

_SIGN, _ATOM = 9, 11
_PRECEDENCE = {
    ",": 0,
    "=": 1,
    "~": 2,
    **dict.fromkeys(("|", "||"), 3),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), 4),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/"), 6),
    ":": 8,
    "^": 10,
}
_SYMBOL = re.compile(r"\|\||\*\*|[=!<>]=|[a-z]+|.")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_PLAIN_NAME = re.compile(r"([^\W\d_]|\.(?!\d))[\w.]*")


@dataclass(frozen=True)
class Name:
    text: str

    def __str__(self) -> str:
        return self.text if _PLAIN_NAME.fullmatch(self.text) else f"`{self.text}`"


@dataclass(frozen=True)
class Literal:
    value: float | str

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return f'"{self.value}"'
        fixed = np.format_float_positional(self.value, trim="-")
        return min(fixed, np.format_float_scientific(self.value, trim="-"), key=len)


@dataclass(frozen=True)
class Call:
    """An operator or a function, with its arguments. It prints as R would print it."""

    head: str
    arguments: tuple["Node", ...]

    @property
    def is_operator(self) -> bool:
        return self.head in _PRECEDENCE

    def __str__(self) -> str:
        if not self.is_operator:
            return f"{self.head}({', '.join(map(str, self.arguments))})"
        *left, right = self.arguments
        own = _binding(self)
        if not left:
            return self.head + _bracket(right, own)
        from_right = self.head == "^"
        symbol = self.head if self.head in ("^", ":", "/") else f" {self.head} "
        is_signed = _binding(right) == _SIGN
        last = str(right) if is_signed else _bracket(right, own + (not from_right))
        return _bracket(left[0], own + from_right) + symbol + last


Node = Name | Literal | Call


def _binding(node: Node) -> int:
    if not isinstance(node, Call) or not node.is_operator:
        return _ATOM
    return _SIGN if len(node.arguments) == 1 else _PRECEDENCE[node.head]


def _bracket(node: Node, needed: int) -> str:
    return str(node) if _binding(node) >= needed else f"({node})"


def walk(node: Node) -> Iterator[Node]:
    """A node and all below it, from left to right."""
    yield node
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from walk(argument)


def parse(text: str) -> Node:
    """The tree of a formula."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The formula is longer than {MAX_CHARACTERS:,} characters, the limit.")
    try:
        return _parse(text, 0)
    except FormulaParsingError as error:
        cause = str(error).splitlines()[0].replace("context marker", "bracket")
        raise InputError(f"Cannot read the formula {text!r}. {cause}") from error


class _Operators(OperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        return [
            Operator(
                symbol, arity=2, precedence=rank, associativity="right" if symbol == "^" else "left"
            )
            for symbol, rank in _PRECEDENCE.items()
        ]

    def resolve(self, token: Token) -> Generator[tuple[Token, Iterable[Operator]], None, None]:
        # Neighbouring operators arrive as one token, and only a sign can follow another.
        previous = None
        for symbol in _SYMBOL.findall(token.token):
            symbol = "^" if symbol == "**" else symbol
            candidates = [] if previous else list(self._resolve(token, symbol)[1])
            if symbol in ("+", "-"):
                rank = _ATOM if previous == "^" else _SIGN
                candidates.append(Operator(symbol, arity=1, precedence=rank, fixity="prefix"))
            yield token, candidates
            previous = symbol


def _parse(text: str, depth: int) -> Node:
    tokens: list[Token] = []
    brackets = 0
    for token in tokenize(text):
        if token.kind is Token.Kind.CONTEXT and token.token in "[]":
            raise FormulaParsingError("It cannot hold square brackets.")
        brackets += (token.token == "(") - (token.token == ")")
        if token.kind is Token.Kind.OPERATOR and "|" in token.token and not brackets:
            raise FormulaParsingError("A random term needs brackets, as in (1 | pair).")
        joined = "".join(part.token for part in [*tokens[-2:], token])
        if len(tokens) > 1 and tokens[-1].token in "+-" and _NUMBER.fullmatch(joined):
            tokens[-2:] = [Token(joined, kind="value", source=text)]  # 1e-6 came in three pieces
        else:
            tokens.append(token)
    tree = tokens_to_ast(tokens, _Operators())
    if tree is None:
        raise FormulaParsingError("It is empty, or a function in it has no argument.")
    return _convert(tree, text, depth)


def _convert(tree: ASTNode | Token, text: str, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise FormulaParsingError(f"It has more than {MAX_DEPTH} terms or levels of brackets.")
    if isinstance(tree, ASTNode):
        return Call(tree.operator.symbol, tuple(_convert(a, text, depth + 1) for a in tree.args))
    word = tree.token
    is_quoted = text[tree.source_start or 0] in "`{"
    if tree.kind is Token.Kind.PYTHON:
        call = re.fullmatch(r"([\w.]+)\((.*)\)", word, re.DOTALL)
        if is_quoted or not call:
            raise FormulaParsingError(f"{word!r} is neither a column nor a function of columns.")
        return Call(call[1], _split_at_commas(_parse(call[2], depth + 1)))
    if not is_quoted and _NUMBER.fullmatch(word):
        return Literal(float(word))
    return Literal(word[1:-1]) if not is_quoted and word[0] in "'\"" else Name(word)


def _split_at_commas(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Call) and node.head == ",":
        return (*_split_at_commas(node.arguments[0]), node.arguments[1])
    return (node,)
