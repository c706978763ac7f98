"""A study's repeated messages, set in their series and compared, and how a paper describes them."""

from collections.abc import Collection
from contextlib import redirect_stderr
from dataclasses import dataclass
from io import StringIO
from typing import Any

import pandas as pd

from experiments.reporting import describe_features, plural
from experiments.stats.trends import Series
from utterances import is_refbank
from utterances.refbank import read_refbank

from .messages import Messages
from .series import place_in_series


@dataclass(frozen=True, eq=False)
class Sample:
    """What the tests of change work on.

    whole, series : every message, for its size; and those that have a vector, with similarities
    width, embedding : the length of a vector, and how it was made
    """

    source: Any
    messages: Messages
    whole: Series
    series: Series
    width: int
    embedding: dict[str, Any]

    @classmethod
    def of(
        cls, source: Any, messages: Messages, show: Collection[str] = (), by: str | None = None
    ) -> "Sample":
        """Embed the messages read from `source`. Their label `by` is kept as text, as `level`."""
        labels, normalise = place_in_series(messages.labels), messages.medium.normalise
        if by:
            labels["level"] = messages.labels[by].astype(str)
        features = messages.embed(show)
        some = labels[labels["id"].isin(features.labels["id"])]
        whole = Series(labels, labels["series"].to_numpy(), None, normalise)
        series = Series(some, some["series"].to_numpy(), features.matrix, normalise)
        return cls(source, messages, whole, series, features.matrix.shape[1], features.provenance)

    @property
    def unit(self) -> str:
        """What a game is called. Only drawings with a fixed sketcher are known to be a pair's."""
        labels = self.messages.labels
        senders = labels.get("sender", pd.Series(["sketcher"])).unique().tolist()
        return "pair" if "text" not in labels and senders == ["sketcher"] else "game"

    @property
    def n_stages(self) -> int:
        return self.whole.labels["stage_number"].nunique()

    @property
    def n_without_vector(self) -> int:
        return len(self.whole.labels) - len(self.series.labels)

    def describe(self) -> str:
        """For a methods paragraph: what entered and what did not, and how it was compared."""
        messages, labels, noun = self.messages, self.whole.labels, self.messages.medium.noun
        sentences = [
            f"We analysed {len(labels):,} {'simulated ' * messages.simulated}{noun}s of"
            f" {plural(labels['target'].nunique(), 'repeated target')}, made in"
            f" {plural(len(self.whole.games), 'game')} over {labels['repetition'].nunique()}"
            f" repetitions{f' in each of {self.n_stages} stages' * (self.n_stages > 1)}.",
            *self._exclusions(),
            f"A series was the successive {noun}s of one target among the same players, whoever"
            " sent them.",
            f"The series lacked {plural(len(messages.missing), noun)}." * len(messages.missing[:1]),
            describe_features(noun, self.width, self.embedding),
            f"The {plural(self.n_without_vector, noun)} without one counted only towards length."
            * bool(self.n_without_vector),
            f"Similarity was the {messages.medium.similarity} of two such vectors.",
        ]
        return " ".join(filter(None, sentences))

    def _exclusions(self) -> list[str]:
        messages, noun, sentences = self.messages, self.messages.medium.noun, []
        if is_refbank(self.source):
            with redirect_stderr(StringIO()):  # its notes were said when it was first read
                found = read_refbank(self.source)
            sentences.append(
                f"We first removed the {plural(found.left_out['trials'].sum(), 'trial')} that the"
                f" data set marks as excluded, and {plural(found.n_off_task, 'off-task message')}."
            )
        if messages.n_excluded:
            sentences.append(f"We excluded {plural(messages.n_excluded, self.unit)}.")
        if len(counts := messages.left_out["reason"].value_counts()):
            reasons = (f"{why}{f', {n:,}' * (len(counts) > 1)}" for why, n in counts.items())
            others = plural(counts.sum(), f"other {noun}")
            sentences.append(f"We left out {others} ({'; '.join(reasons)}).")
        return sentences or [f"No {noun} was left out."]
