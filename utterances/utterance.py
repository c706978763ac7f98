"""One written message, and the one rule for what a word is, which needs no model."""

from dataclasses import dataclass, field
from typing import Any

import regex

_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_INSIDE = rf"[{_LETTER}\p{{M}}\u200c\u200d]"
# English contractions are cut where the parser learned to see them cut: do n't, it 's, gon na.
TOKEN = regex.compile(
    rf"""(?P<word>
        (?-i:[abd-fh-z][a-z]*+)(?=[ ,]|$)  # most words, found quickly
      | n['’]t\b | (?<=\p{{L}})['’](?:s|re|m|ll|ve|d)\b
      | can(?=not\b) | gon(?=na\b) | [a-z]{{2,6}}(?=n['’]t\b)
      | \d+(?:[./]\d+)+
      | (?={_UNSPACED}|[\p{{S}}\p{{Extended_Pictographic}}])\X
      | {_LETTER}{_INSIDE}*
    ) | \p{{P}}""",
    regex.VERBOSE | regex.IGNORECASE | regex.VERSION1,
)


def find_words(text: str) -> list[tuple[int, int]]:
    """Where each word starts and ends."""
    return [token.span() for token in TOKEN.finditer(text) if token.lastgroup]


def count_words(text: str) -> int:
    """The number of words in `text`, where punctuation and space only separate words.

    "Don't" and "right-hand" are two words each. An emoji or a symbol is one, and so is each
    character of a script that is written without spaces, such as Chinese.
    """
    return len(find_words(text))


@dataclass(frozen=True)
class Utterance:
    """All that a sender wrote in one trial.

    id : its name, which no other in the study has
    text : the sender's messages, joined by commas
    labels : such as pair, target and repetition
    """

    id: str
    text: str
    labels: dict[str, Any] = field(default_factory=dict)

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in find_words(self.text)]

    def without(self, word: int) -> str:
        """The text without the word at this position."""
        start, end = find_words(self.text)[word]
        return f"{self.text[:start].rstrip()} {self.text[end:].lstrip()}".strip()
