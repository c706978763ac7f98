"""Names of pairs, objects and drawings: one spelling for each."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from .errors import InputError, name_some
from .status import say


def tidy_name(name: str) -> str:
    """A name without outer spaces, and with é as one character (NFC), however it was typed."""
    return unicodedata.normalize("NFC", name).strip()


def unify_names(names: Iterable[str], what: str, *, refuse: bool = False) -> dict[str, str]:
    """Map every name to one tidy spelling: the commonest, where some differ only in letter case.

    Such names are reported, or refused if `refuse`. So are names of one or two letters, such as
    Aa and aa, whose case is probably meant. `what` begins the message, as "t.csv: pair".
    """
    counts = Counter(names)
    spellings: dict[str, Counter[str]] = {}
    for name, count in counts.items():
        tidy = tidy_name(name)
        spellings.setdefault(tidy.casefold(), Counter())[tidy] += count
    if clashes := [" and ".join(map(repr, sorted(s))) for s in spellings.values() if len(s) > 1]:
        found = f"{what} has names that differ only in letter case: {name_some(clashes, 4)}."
        if refuse or any(len(key) <= 2 and len(s) > 1 for key, s in spellings.items()):
            raise InputError(f"{found} Spell each one way, or give them different names.")
        say(f"{found} Each is read as one name.")
    usual = {key: max(sorted(s, reverse=True), key=s.__getitem__) for key, s in spellings.items()}
    return {name: usual[tidy_name(name).casefold()] for name in counts}


def name_sketch(pair: str, target: str, repetition: int, sender: str = "") -> str:
    """A drawing's id. Give `sender` where several players draw one target in one repetition."""
    return f"{pair}{'-' if sender else ''}{sender}_{target}_{repetition:02d}"
