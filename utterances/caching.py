"""Work on texts is done once for each distinct text, and kept for later runs."""

import hashlib
from collections.abc import Callable, Iterable
from itertools import islice

from plumbing import Cache, progress

_TEXTS_PER_WRITE = 1000


def once_per_text(
    texts: Iterable[str],
    compute: Callable[[list[str]], Iterable[bytes]],
    recipe: str,
    *,
    cache: bool,
    label: str,
) -> dict[str, bytes]:
    """The result for each distinct text. `recipe` names all else that results depend on.

    `compute` is given the texts that are not stored, shortest first, and only if there are any.
    """
    store = Cache("texts", enabled=cache)
    keys = {
        text: hashlib.sha256(f"{recipe}\n{text}".encode(errors="replace")).hexdigest()
        for text in dict.fromkeys(texts)
    }
    found = store.get(keys.values())
    if todo := sorted((text for text, key in keys.items() if key not in found), key=len):
        results = progress(compute(todo), label, total=len(todo), unit="texts")
        pairs = zip((keys[text] for text in todo), results, strict=True)
        while some := dict(islice(pairs, _TEXTS_PER_WRITE)):
            store.put(some)
            found |= some
    return {text: found[key] for text, key in keys.items()}
