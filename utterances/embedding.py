"""Texts to vectors: the mean vector of their content words, or a sentence model's."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plumbing import InputError, check_choice, hash_input, import_extra, prepare_hub, say

from .annotating import PARSER, annotate, describe_parser, load_parser
from .caching import once_per_text
from .languages import ENGLISH, choose_language
from .reading import Spelling
from .utterance import Utterance, count_words

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CONTENT = ("NOUN", "ADJ", "VERB")

_BY_WORDS = f"the mean word vector of its nouns, adjectives and verbs, from spaCy's {PARSER}"
_WIDTH = 300
_TEXTS_A_STEP = 256


@dataclass(frozen=True)
class TextEncoder:
    """Settings for embedding text. A model is loaded when it is first needed.

    model : any sentence-transformers model, by name or folder. By default English gets the mean
        word vector of its nouns, adjectives and verbs, and other languages a multilingual model
    language : a code or name, such as "en". By default the data's own label, or else detected
    spelling : words to correct as a study is read: a mapping, or a table of `wrong` and `right`
    device : "auto", "cpu", "cuda" or "mps", for a sentence model
    cache : whether annotations and vectors are kept on disk for later runs
    """

    model: str | None = None
    language: str | None = None
    spelling: Spelling = None
    device: str = "auto"
    cache: bool = True

    def __post_init__(self) -> None:
        check_choice("device", self.device, ("auto", "cpu", "cuda", "mps"))

    def suited_to(self, table: pd.DataFrame) -> "TextEncoder":
        """These settings, with the language of a table's `text` and a model that knows it."""
        language = choose_language(table, self.language, cache=self.cache)
        model = self.model or (PARSER if language == ENGLISH else MULTILINGUAL)
        if model == PARSER and language != ENGLISH:
            raise InputError(f"{PARSER} knows only English, not {language}. Leave out `model=`.")
        return replace(self, model=model, language=language)

    @property
    def provenance(self) -> dict[str, Any]:
        """How vectors are made."""
        table = self.spelling
        return {
            "medium": "text",
            "model": self.model or PARSER,
            "layer": "content words" if self._by_words else "sentence",
            "method": _BY_WORDS if self._by_words else f"the embedding of {self.model}",
            "weights": self._weights,
            "language": self.language,
            "spelling": hash_input(table) if isinstance(table, str | Path) else table is not None,
        }

    def embed(self, texts: Iterable[str]) -> np.ndarray:
        """(n, d) float32. A text with no word that has a vector gets NaN, never zeros."""
        texts = list(texts)
        if self.model is None:
            return self.suited_to(pd.DataFrame({"text": texts}, dtype=str)).embed(texts)
        stored = once_per_text(
            texts,
            self._average_words if self._by_words else self._encode_sentences,
            f"vector {self.model} {self._weights}",
            cache=self.cache,
            label="Embedding",
        )
        values = np.frombuffer(bytearray().join(stored[text] for text in texts), np.float32)
        return values.reshape(len(texts), -1 if texts else 0)

    def embed_lesions(self, utterances: Sequence[Utterance]) -> Iterator[np.ndarray]:
        """For each, a row for the whole, and one without each of its words.

        The other words keep the tags that they had in the whole.
        """
        if not self._by_words:
            for start in range(0, len(utterances), _TEXTS_A_STEP):
                some = utterances[start : start + _TEXTS_A_STEP]
                groups = [[one.text, *map(one.without, range(len(one.words)))] for one in some]
                rows = self.embed(text for group in groups for text in group)
                yield from np.split(rows, np.cumsum([len(group) for group in groups])[:-1])
            return
        for vectors in self._look_up([one.text for one in utterances]):
            counted = vectors.any(axis=1)
            sums = vectors.sum(axis=0, dtype=float) - np.vstack([np.zeros(_WIDTH), vectors])
            counts = counted.sum() - np.r_[0, counted]
            yield (sums / np.where(counts, counts, np.nan)[:, None]).astype(np.float32)

    @property
    def _by_words(self) -> bool:
        return self.model in (None, PARSER)

    @cached_property
    def _weights(self) -> str:
        if self._by_words:
            return describe_parser()
        if Path(str(self.model)).is_dir():
            return hash_input(str(self.model))
        if not (revision := _find_revision(str(self.model))):
            _ = self._network  # which fetches it
        return revision or _find_revision(str(self.model)) or "unknown"

    @property
    def _network(self) -> Any:
        return _load_network(str(self.model), self.device)

    def _look_up(self, texts: list[str]) -> Iterator[np.ndarray]:
        """For each text, (n_words, 300): a content word's vector, and zeros for any other."""
        words = annotate(texts, cache=self.cache)
        vectors = load_parser().vocab.vectors
        codes, tokens = pd.factorize(words["token"])
        rows = np.asarray(vectors.find(keys=list(tokens)), int)[codes]
        rows[~words["pos"].isin(CONTENT)] = -1
        ends = np.bincount(words["message"], minlength=len(texts)).cumsum()
        return (vectors.data[some] * (some >= 0)[:, None] for some in np.split(rows, ends)[:-1])

    def _average_words(self, texts: list[str]) -> Iterator[bytes]:
        means = (
            vectors.sum(axis=0, dtype=float) / (vectors.any(axis=1).sum() or np.nan)
            for vectors in self._look_up(texts)
        )
        return (mean.astype(np.float32).tobytes() for mean in means)

    def _encode_sentences(self, texts: list[str]) -> Iterator[bytes]:
        network, n_cut = self._network, 0
        for start in range(0, len(texts), _TEXTS_A_STEP):
            some = texts[start : start + _TEXTS_A_STEP]
            rows = network.encode(some, show_progress_bar=False).astype(np.float32)
            counts = np.array([count_words(text) for text in some])
            rows[counts == 0] = np.nan
            n_cut += int((counts > (network.max_seq_length or np.inf)).sum())
            yield from (row.tobytes() for row in rows)
        if n_cut:
            say(
                f"{self.model} reads only the first {network.max_seq_length} word pieces of a"
                f" text. At least {n_cut:,} are longer."
            )


def _find_revision(model: str) -> str | None:
    """Which of the hub's revisions has been fetched, so that stored vectors need no model."""
    from huggingface_hub import try_to_load_from_cache

    names = [model] if "/" in model else [f"sentence-transformers/{model}", model]
    with suppress(ValueError):  # no name of the hub's, which loading will say
        for name, file in product(names, ("modules.json", "config.json")):
            if isinstance(path := try_to_load_from_cache(name, file), str):
                return Path(path).parent.name
    return None


@cache
def _load_network(model: str, device: str) -> Any:
    library = import_extra("sentence_transformers", "text")
    import_extra("transformers", "text").logging.disable_progress_bar()
    prepare_hub()
    try:
        return library.SentenceTransformer(
            model, device=None if device == "auto" else device, revision=_find_revision(model)
        )
    except (OSError, ValueError, RuntimeError, AssertionError) as error:
        raise InputError(
            f"Cannot load the sentence model {model}: {str(error).splitlines()[0]} For text,"
            " `model=` is a sentence-transformers name, such as all-MiniLM-L6-v2, or its folder."
        ) from error
