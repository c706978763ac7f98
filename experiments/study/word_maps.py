"""Descriptions for reports, with some words marked, or each coloured by its importance."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from utterances import Utterance, find_words

from .heat_maps import colour_of

_MOST_WORDS = 200
_VIEW = Markup('<p class="words" dir="auto">{}</p>')
_WORD = Markup('<span title="word {}: {}" style="border-bottom: 4px {} #{}">{{}}</span>')


def mark_words(text: str, marks: Mapping[int, Markup]) -> Markup:
    """The text, cut short if very long. `marks` has a frame with {} for words, by position."""
    spans, pieces, done = find_words(text), [], 0
    for position, (start, end) in enumerate(spans[:_MOST_WORDS]):
        if position in marks:
            pieces += [text[done:start], marks[position].format(text[start:end])]
            done = end
    if len(spans) > _MOST_WORDS:
        text = f"{text[: spans[_MOST_WORDS][0]]}… ({len(spans):,} words)"
    return Markup().join([*pieces, text[done:]])


@dataclass(frozen=True)
class WordMap:
    """A description and its words' importances, on a scale from -limit to +limit.

    `importance` is None for one that only served as a reference, and NaN for a word without
    which there is no vector.
    """

    utterance: Utterance
    importance: np.ndarray | None
    limit: float

    def view(self) -> Markup:
        values = np.zeros(0) if self.importance is None else self.importance.round(4) + 0.0
        colours = colour_of(np.nan_to_num(values / self.limit, nan=1))
        marks = {
            position: _WORD.format(position, "no vector without it", "dotted", colour.hex())
            if np.isnan(value)
            else _WORD.format(position, f"{value:+.4f}", "solid", colour.hex())
            for position, (value, colour) in enumerate(
                zip(values, map(bytes, colours), strict=True)
            )
            if value
        }
        return _VIEW.format(mark_words(self.utterance.text, marks))

    _repr_html_ = view

    def files(self) -> dict[str, bytes]:
        return {}
