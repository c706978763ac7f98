"""What a model of descriptions must offer, for a listener or a speaker to be made from it."""

import unicodedata
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import regex

Tokens = tuple[str, ...]
END = "<end>"
MOST_WORDS = 200

# Scripts without spaces are read a character at a time, and an emoji is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{So}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]|[\w--[{_UNSPACED}]]+(?:'\w+)?")


class Captioner(Protocol):
    """A frozen model of what people say about each object. Any number of players may share one.

    objects : the names of the objects that it can describe
    vocabulary : the tokens that it can say, `END` among them
    """

    objects: tuple[str, ...]
    vocabulary: Sequence[str]

    def spell(self, word: str) -> Tokens:
        """A word's tokens, which need not be in the vocabulary."""

    def join(self, tokens: Tokens) -> str:
        """Tokens as text."""

    def score(self, messages: Sequence[Tokens], objects: Sequence[str]) -> list[np.ndarray]:
        """For each message, (n_tokens + 1, n_objects): the chance of each token, and of `END`."""

    def predict(self, starts: Sequence[Tokens], objects: Sequence[str]) -> np.ndarray:
        """(n, n_vocabulary): the chance of each next token, after each start about its object."""


def split_words(text: str) -> list[str]:
    """The first `MOST_WORDS` words, in lower case and without punctuation."""
    return _WORD.findall(unicodedata.normalize("NFC", text).lower().replace("’", "'"))[:MOST_WORDS]


def tokenise(captioner: Captioner, words: Sequence[str]) -> Tokens:
    return tuple(token for word in words for token in captioner.spell(word))
