"""The medium of text: what a sender typed in one trial."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from plumbing import InputError, name_some
from sketches import Labelling
from utterances import (
    TextEncoder,
    Utterance,
    annotate,
    count_words,
    read_text_features,
    read_utterances,
)
from vision import Features, holds_features

from .series import SERIES_LABELS, number_series
from .word_maps import WordMap, mark_words

_TEXTS_AT_ONCE = 256
_VIEW = Markup('<span class="message words" dir="auto" title="{}">{}</span>')
_SURVIVOR = Markup("<mark>{}</mark>")


@dataclass
class Descriptions:
    """A `Medium`, which says what each method does. Its messages are `Utterance`s.

    settings : the encoder as it was given; `encoder` has the study's language and model
    study : the labels of the messages that are kept, with their `text`
    """

    settings: TextEncoder = field(default_factory=TextEncoder)
    labelling: Labelling = field(default_factory=Labelling)
    study: pd.DataFrame = field(default_factory=pd.DataFrame)

    noun = "description"
    part = "word"
    size_label = "words"
    length_label = "weight"
    similarity = "cosine"

    def __post_init__(self) -> None:
        for name in ("names", "trials", "canvas"):
            if getattr(self.labelling, name) is not None:
                raise InputError(
                    f"`{name}=` is for drawings. Text has its labels in its own table."
                )

    def meet(self, labels: pd.DataFrame) -> "Descriptions":
        return replace(self, study=labels)

    @cached_property
    def encoder(self) -> TextEncoder:
        return self.settings.suited_to(self.study)

    @property
    def language(self) -> str:
        return str(self.encoder.language)

    def annotate(self, texts: Iterable[str]) -> pd.DataFrame:
        """A row for each word, which is parsed only if the study is in English."""
        return annotate(texts, self.language, cache=self.cached)

    @property
    def provenance(self) -> dict[str, Any]:
        return self.encoder.provenance

    @property
    def cached(self) -> bool:
        return self.settings.cache

    def read(self, source: Any, require: Collection[str], *, in_parts: bool) -> Iterator[Utterance]:
        if holds_features(source):
            raise InputError("The input is features, which have no words. Give the text itself.")
        columns, keep = self.labelling.mapped, self.labelling.keep
        found = read_utterances(source, columns, spelling=self.settings.spelling, keep=keep)
        _require(found.table, require)
        return iter(found)

    def read_features(self, source: Any, require: Collection[str]) -> Features:
        features = read_text_features(source, self.settings)
        _require(features.labels, require)
        return features

    def measure(self, message: Utterance) -> dict[str, Any]:
        words = count_words(message.text)
        return {"id": message.id, **message.labels, "text": message.text, "words": words}

    def is_large(self, message: Utterance) -> bool:
        return False

    def embed(self, messages: Iterable[Utterance], total: int) -> Features:
        table = pd.DataFrame([(one.id, one.text) for one in messages], columns=["id", "text"])
        return Features(self.encoder.embed(table["text"]), table, self.provenance)

    def normalise(self, matrix: np.ndarray) -> np.ndarray:
        return matrix / np.linalg.norm(matrix, axis=-1, keepdims=True)

    def show(self, message: Utterance) -> Markup:
        marks = dict.fromkeys(self._survivors.get(message.id, ()), _SURVIVOR)
        return _VIEW.format(message.id, mark_words(message.text, marks))

    @cached_property
    def _survivors(self) -> dict[str, list[int]]:
        """The positions of the words that a series' last description shares with an earlier one."""
        if not set(SERIES_LABELS) <= set(self.study):
            return {}
        study = self.study.assign(series=number_series(self.study))
        last = study.groupby("series")["repetition"].transform("max")
        study = study.assign(is_last=study["repetition"] == last).reset_index(drop=True)
        words = self.annotate(study["text"]).join(study[["id", "series", "is_last"]], on="message")
        in_both = words.groupby(["series", "lemma"])["is_last"].transform("nunique") == 2
        return words[in_both].groupby("id")["position"].agg(list).to_dict()

    def measure_parts(self, messages: Sequence[Utterance]) -> pd.DataFrame:
        """A word's `weight` is how far its removal moves the vector; NaN if the model skips it."""
        groups = (self.normalise(rows) for rows in self.embed_lesions((m, True) for m in messages))
        moves = np.concatenate([((rows[1:] - rows[0]) ** 2).sum(axis=1) / 2 for rows in groups])
        tokens = [word for message in messages for word in message.words]
        return pd.DataFrame(
            {"token": tokens, self.length_label: np.where(moves > 0, moves, np.nan)}
        )

    def embed_lesions(self, jobs: Iterable[tuple[Utterance, bool]]) -> Iterator[np.ndarray]:
        waiting = iter(jobs)
        while some := list(islice(waiting, _TEXTS_AT_ONCE)):
            groups = self.encoder.embed_lesions([message for message, _ in some])
            for rows, (_, lesioned) in zip(groups, some, strict=True):
                yield rows if lesioned else rows[:1]

    def contents(self, message: Utterance) -> list[np.ndarray]:
        return [np.frombuffer(message.text.encode(errors="replace"), np.uint8)]

    def colour(
        self, message: Utterance, importance: np.ndarray | None, limit: float, simulated: bool
    ) -> WordMap:
        return WordMap(message, importance, limit)


def _require(table: pd.DataFrame, labels: Collection[str]) -> None:
    if absent := [label for label in labels if label not in table]:
        raise InputError(
            f"The text has no {name_some(absent)}. Name the column with `columns=`, as"
            f" {absent[0]}=COLUMN."
        )
