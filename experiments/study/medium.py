"""What the loader and the analyses ask of a kind of message, such as drawings."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, Protocol

import numpy as np
from markupsafe import Markup

from vision import Features


class Medium(Protocol):
    """All that differs between kinds of message. An instance holds one run's settings.

    A message is any object that has an `id`. Nothing but its medium looks inside it.

    noun, part : what a message and one piece of it are called, as "drawing" and "stroke"
    size_label : the label that counts a message's parts
    similarity : how two vectors are compared, in words for a methods paragraph
    """

    noun: str
    part: str
    size_label: str
    similarity: str

    def read(self, source: Any, require: Collection[str], *, in_parts: bool) -> Iterator[Any]:
        """Each message, with the labels in `require`. `in_parts` refuses any that cannot be cut."""

    def read_features(self, source: Any, require: Collection[str]) -> Features:
        """Vectors that were made earlier, labelled and checked as their messages would be."""

    def measure(self, message: Any) -> dict[str, Any]:
        """A message's `id` and labels, whether it is `blank`, and its size if that is known."""

    def is_large(self, message: Any) -> bool:
        """Whether such messages are better read again than held in memory."""

    def embed(self, messages: Iterable[Any], total: int) -> Features:
        """A vector for each of `total` messages, in their order."""

    def normalise(self, matrix: np.ndarray) -> np.ndarray:
        """The rows (n, d), scaled so that the dot product of two is their similarity."""

    def show(self, message: Any) -> Markup:
        """A small view for a report: one element, of the class `message`."""
