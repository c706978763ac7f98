"""The sets of look-alike objects that contexts are drawn from."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import orjson

from plumbing import InputError, name_some

FORMAT_VERSION = 1
MAX_BYTES = 64_000_000

Stimuli = str | Path | Sequence[Sequence[str]]


def read_sets(stimuli: Stimuli, context_size: int) -> list[list[str]]:
    """The sets of a stimuli folder, of its contexts.json, or as given; enough for a game."""
    if isinstance(stimuli, str | Path):
        path = Path(stimuli) / "contexts.json" if Path(stimuli).is_dir() else Path(stimuli)
        sets, name = _load(path), str(path)
    else:
        sets, name = stimuli, "The stimuli"
    if not _is_list(sets) or not all(_is_list(objects) for objects in sets):
        raise InputError(f'{name}: expected {{"sets": [[object, ...], ...]}}.')
    for number, objects in enumerate(sets, 1):
        for item in objects:
            if not isinstance(item, str) or not item or item != item.strip() or "|" in item:
                raise InputError(
                    f"{name}, set {number}: {item!r} is not an object's name,"
                    " which is text without | or outer spaces."
                )
    counts = Counter(item for objects in sets for item in objects)
    if twice := [item for item, count in counts.items() if count > 1]:
        raise InputError(f"{name}: listed more than once: {name_some(twice)}.")
    sizes = [len(objects) for objects in sets]
    if len(sets) < 2:
        raise InputError(
            f"{name}: too few objects ({len(sets)} of 2 sets). Contexts of {context_size} need at"
            f" least 2 sets of {2 * context_size} objects each, since half the pairs get their two"
            " contexts from different sets. Add a set."
        )
    if min(sizes) < 2 * context_size:
        raise InputError(
            f"{name}: too few objects in set {sizes.index(min(sizes)) + 1} (sets of"
            f" {name_some(sizes)}). Contexts of {context_size} need at least 2 sets of"
            f" {2 * context_size} objects, and no smaller set, since half the pairs get both"
            " contexts from one set. Add objects, remove that set, or lower --context-size."
        )
    return [list(objects) for objects in sets]


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _load(path: Path) -> Sequence[Sequence[str]]:
    if not path.is_file():
        raise InputError(f"{path} does not exist. `sketchcomm stimuli` writes it.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit.")
    try:
        content = orjson.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid UTF-8 JSON: {error}.") from error
    if not isinstance(content, dict) or "sets" not in content:
        raise InputError(f'{path}: expected {{"sets": [[object, ...], ...]}}.')
    version = content.get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version!r}, and this sketchcomm reads version"
            f" {FORMAT_VERSION}. Upgrade sketchcomm."
        )
    return content["sets"]
