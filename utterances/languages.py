"""Which language a study is in, so that no other language gets English tags."""

from collections.abc import Iterable

import pandas as pd
import regex

from plumbing import InputError, import_extra, name_some, say

from .caching import once_per_text

ENGLISH = "en"
MIXED = "mixed"
NO_LETTERS = "none"

_SAMPLE = 5000  # characters
# A few bare names, as "zombie, ninja", look like any language: a game needs this many letters.
_FEWEST_LETTERS = 120
# Another language must fit better than English by this many nats, and this share of its own fit.
_MARGINS = (15, 0.05)


def choose_language(table: pd.DataFrame, stated: str | None = None, *, cache: bool = True) -> str:
    """The language of a table's `text`: "en", another's code or name, "mixed" or "none".

    What is `stated` wins over the label `language`, and that over detection, game by game.
    """
    if stated is not None:
        if not stated.strip():
            raise InputError("`language=` is empty. Give a code or name, such as en or German.")
        return _spell(stated)
    labels = table.reindex(columns=["language", "pair"]).astype("string").fillna("")
    named = labels["language"].map(_spell)
    unnamed = table["text"][named == ""]
    if len(unnamed):
        named = named.mask(named == "", _detect(unnamed, labels["pair"], cache))
    games = labels["pair"].groupby(named).unique()
    if len(games) == 1:
        if len(unnamed) and games.index[0] not in (ENGLISH, NO_LETTERS):
            say(f"The text seems to be in {games.index[0]!r}. If it is English, use `language=en`.")
        return games.index[0]
    listed = "; ".join(f"{name}: {name_some(pairs, 3)}" for name, pairs in games.items())
    say(
        f"The games are in several languages ({listed}), so none is parsed. Leave some out with"
        " `exclude=`, or if all are English, use `language=en`."
    )
    return MIXED


def _spell(language: str) -> str:
    name = language.strip().casefold()
    return ENGLISH if regex.fullmatch(r"(en|eng|english)([-_ ]\(?\w+\)?)?", name) else name


def _detect(texts: "pd.Series[str]", games: "pd.Series[str]", cache: bool) -> "pd.Series[str]":
    """Each text's language: its game's, or the whole study's where a game says too little."""
    whole = _sample(texts.sample(frac=1, random_state=0))
    samples = texts.groupby(games).agg(_sample)
    samples = samples.where(samples.str.len() >= _FEWEST_LETTERS, whole)
    found = once_per_text(
        [whole, *samples], _classify, f"languages {_MARGINS}", cache=cache, label="Languages"
    )
    languages = games[texts.index].map(samples).map(found).map(bytes.decode)
    # Kindred languages are often confused, and what matters is only whether one is English.
    return (
        languages
        if (languages == ENGLISH).any()
        else languages.map(lambda _: found[whole].decode())
    )


def _sample(texts: Iterable[str]) -> str:
    distinct = " ".join(dict.fromkeys(text[:_SAMPLE].lower() for text in texts))
    return " ".join(regex.findall(r"\p{L}[\p{L}\p{M}']*", distinct[: 2 * _SAMPLE]))[:_SAMPLE]


def _classify(samples: list[str]) -> Iterable[bytes]:
    detector = import_extra("py3langid", "text")
    for sample in samples:
        scores = dict(detector.rank(sample))
        best = max(scores, key=scores.__getitem__)
        is_close = scores[best] - scores[ENGLISH] < max(_MARGINS[0], -scores[best] * _MARGINS[1])
        is_english = is_close and regex.search(r"\p{Latin}", sample)
        yield (NO_LETTERS if not sample else ENGLISH if is_english else best).encode()
