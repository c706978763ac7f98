"""Each word's lemma, part of speech and place in the parse."""

import importlib.metadata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson
import pandas as pd
import regex

from plumbing import InputError, import_extra

from .caching import once_per_text
from .languages import ENGLISH
from .utterance import TOKEN, Utterance

PARSER = "en_core_web_md"

_RULES = 1  # raised when the same text would be annotated otherwise, which empties the cache
_TOKENS_A_PIECE = 400  # the parser's memory grows with what it is given at once
_PIECES_A_BATCH = 128
_COLUMNS = {"token": str, "lemma": str, "pos": str, "head": int, "stop": bool}
_LATIN = regex.compile(r"[\p{Latin}\d]")


def annotate(texts: Iterable[str], language: str = ENGLISH, *, cache: bool = True) -> pd.DataFrame:
    """A row for each word of each text, in order. Punctuation has none.

    texts : what was written
    language : only "en" is parsed. In any other, `lemma` is `token`, `pos` is "", `head` is -1
        and `stop` is false
    cache : whether annotations are kept on disk for later runs

    Returns `message` and `position` (of the text, and of the word in it, from 0), `token` (in
    lower case), `lemma`, `pos` (a Universal tag), `head` (the position of the word that it
    depends on, or -1 for a sentence's root) and `stop` (whether it is a stop word).
    """
    codes, distinct = pd.factorize(np.array(list(texts), object))
    if language == ENGLISH:
        recipe = f"annotation {describe_parser()}"
        stored = once_per_text(distinct, _parse, recipe, cache=cache, label="Parsing")
        rows = [orjson.loads(stored[text]) for text in distinct]
    else:
        words = (map(_plain, Utterance("", text).words) for text in distinct)
        rows = [[(word, word, "", -1, False) for word in some] for some in words]
    sizes = np.array([len(some) for some in rows], int)
    once = pd.DataFrame(list(chain.from_iterable(rows)), columns=list(_COLUMNS)).astype(_COLUMNS)
    counts = sizes[codes]
    message = np.repeat(np.arange(len(codes)), counts)
    position = np.arange(len(message)) - (counts.cumsum() - counts)[message]
    table = once.iloc[(sizes.cumsum() - sizes)[codes][message] + position].reset_index(drop=True)
    return table.assign(message=message, position=position)[["message", "position", *_COLUMNS]]


@cache
def describe_parser() -> str:
    """The parser's name and version, without loading it."""
    try:
        return f"{PARSER} {importlib.metadata.version(PARSER)}, rules {_RULES}"
    except importlib.metadata.PackageNotFoundError as error:
        import_extra("spacy", "text")
        raise InputError(
            f"The English parser is not installed. Fetch it with: python -m spacy download {PARSER}"
        ) from error


@cache
def load_parser() -> Any:
    """spaCy's pipeline, with its word vectors and without the parts that nothing here reads."""
    describe_parser()
    return import_extra("spacy", "text").load(PARSER, exclude=["ner", "senter"])


def _plain(token: str) -> str:
    # Phones capitalise a message's first word, and the tagger takes "Bunny" for a name.
    return token.lower().replace("’", "'")


def _parse(texts: list[str]) -> Iterator[bytes]:
    parser = load_parser()
    from spacy.tokens import Doc

    def cut(text: str) -> Iterator[Any]:
        found = TOKEN.finditer(text)
        while tokens := list(islice(found, _TOKENS_A_PIECE)):
            words = [_plain(token[0]) for token in tokens]
            spaces = [text[token.end() : token.end() + 1].isspace() for token in tokens]
            yield Doc(parser.vocab, words, spaces, user_data={"is": [t.lastgroup for t in tokens]})

    def join(text: str) -> bytes:
        rows: list[Any] = []
        for piece in islice(parsed, -(-len(TOKEN.findall(text)) // _TOKENS_A_PIECE)):
            rows += _list_words(piece, len(rows))
        return orjson.dumps(rows)

    parsed = parser.pipe(chain.from_iterable(map(cut, texts)), batch_size=_PIECES_A_BATCH)
    return map(join, texts)


def _list_words(piece: Any, first: int) -> list[tuple[str, str, str, int, bool]]:
    words = [token for token, is_word in zip(piece, piece.user_data["is"], strict=True) if is_word]
    positions = {word.i: position for position, word in enumerate(words, first)}
    return [
        (
            word.text,
            word.lemma_.lower(),
            _tag(word),
            next((positions[above.i] for above in word.ancestors if above.i in positions), -1),
            word.is_stop,
        )
        for word in words
    ]


def _tag(word: Any) -> str:
    """The tagger guesses at anything, even emoji and other scripts."""
    if not _LATIN.search(word.text):
        return "X" if word.text[0].isalpha() else "SYM"
    return "X" if word.pos_ == "PUNCT" else word.pos_
