"""What the loader and the analyses ask of a kind of message, which is drawings or text."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from markupsafe import Markup

from vision import Features


class Coloured(Protocol):
    """A message with each part coloured by its importance."""

    def view(self) -> Markup:
        """A small view for a report, in which each part has its value as a title."""

    def files(self) -> dict[str, bytes]:
        """Pictures with a legend, by suffix."""

    def _repr_html_(self) -> str:
        """A view that needs no report around it."""


class Medium(Protocol):
    """All that differs between kinds of message. An instance holds one run's settings.

    A message is any object that has an `id`. Nothing but its medium looks inside it.

    noun, part : what a message and one piece of it are called, as "drawing" and "stroke"
    size_label, length_label : the labels that count a message's parts, and measure one of them
    similarity : how two vectors are compared, in words for a methods paragraph
    """

    noun: str
    part: str
    size_label: str
    length_label: str
    similarity: str

    def meet(self, labels: pd.DataFrame) -> "Medium":
        """The medium for the study whose kept messages `measure` gave these labels."""

    @property
    def provenance(self) -> dict[str, Any]:
        """How vectors are made: at least their `model` and `layer`."""

    @property
    def cached(self) -> bool:
        """Whether results may be kept for the next run."""

    def read(self, source: Any, require: Collection[str], *, in_parts: bool) -> Iterator[Any]:
        """Each message, with the labels in `require`. `in_parts` refuses any that cannot be cut."""

    def read_features(self, source: Any, require: Collection[str]) -> Features:
        """Vectors that were made earlier, labelled and checked as their messages would be."""

    def measure(self, message: Any) -> dict[str, Any]:
        """A message's `id` and labels, whether it is `blank`, and its size if that is known."""

    def is_large(self, message: Any) -> bool:
        """Whether such messages are better read again than held in memory."""

    def embed(self, messages: Iterable[Any], total: int) -> Features:
        """A vector for each of `total` messages, in their order; NaN for one that has none."""

    def normalise(self, matrix: np.ndarray) -> np.ndarray:
        """The rows (n, d), scaled so that the dot product of two is their similarity."""

    def show(self, message: Any) -> Markup:
        """A small view for a report: one element, of the class `message`."""

    def measure_parts(self, messages: Sequence[Any]) -> pd.DataFrame:
        """A row for each part of each message, in order, with at least its `length_label`."""

    def embed_lesions(self, jobs: Iterable[tuple[Any, bool]]) -> Iterator[np.ndarray]:
        """For each message, a row for the whole and, if its flag is set, one without each part."""

    def contents(self, message: Any) -> list[np.ndarray]:
        """All that its lesions depend on, for a cache key."""

    def colour(
        self, message: Any, importance: np.ndarray | None, limit: float, simulated: bool
    ) -> Coloured:
        """Its parts on a scale from -limit to +limit; in black where `importance` is None."""
