"""The objects that a design can use: from a stimuli folder, a folder of pictures, or words."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from plumbing import InputError, name_some, read_table, tidy_name
lazy from vision import find_object_pictures

from .design import read_text

FORMAT_VERSION = 1
MAX_BYTES = 64_000_000
MAX_WORD = 200
MAX_WORDS = 100_000

Stimuli = str | Path | Sequence[str] | Sequence[Sequence[str]]


@dataclass(frozen=True)
class Pool:
    """Objects, in sets. `is_clustered`: the sets were made to be contexts of look-alikes."""

    name: str
    sets: list[list[str]]
    is_clustered: bool = False
    are_words: bool = False

    @cached_property
    def objects(self) -> list[str]:
        return [name for members in self.sets for name in members]


def read_pool(stimuli: Stimuli, hard: bool = False) -> Pool:
    """With `hard`, the sets are a stimuli folder's contexts of nearest neighbours."""
    if hard:
        return _pool_hard(stimuli)
    if not isinstance(stimuli, str | Path):
        given: Any = stimuli
        if _is_list(given) and all(isinstance(word, str) for word in given):
            words = [(f"word {number}", "", word) for number, word in enumerate(given, 1)]
            return _pool_words("The stimuli", words)
        return _pool_sets("The stimuli", given)
    path = Path(stimuli)
    if path.is_dir() and not (path / "contexts.json").is_file():
        return _pool_pictures(path)
    path = path / "contexts.json" if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a folder of pictures or a file of words.")
    if path.suffix.lower() == ".toml":
        raise InputError(f"{path} is a study file. Give it as `study=`, and the objects here.")
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        return _pool_words(str(path), _list_cells(path))
    text = read_text(path, MAX_BYTES)
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        return _pool_sets(str(path), _load(path, text)["sets"])
    return _pool_words(str(path), _list_lines(text))


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _load(path: Path, text: str) -> dict[str, Any]:
    try:
        content = orjson.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    if not isinstance(content, dict) or "sets" not in content:
        raise InputError(f'{path}: expected {{"sets": [[object, ...], ...]}}.')
    version = content.get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version!r}, and this sketchcomm reads version"
            f" {FORMAT_VERSION}. Upgrade sketchcomm."
        )
    return content


def _pool_hard(stimuli: Stimuli) -> Pool:
    """Contexts may overlap, and sets may not, so one that repeats an object is passed over."""
    contexts = None
    if isinstance(stimuli, str | Path):
        path = Path(stimuli) / "contexts.json" if Path(stimuli).is_dir() else Path(stimuli)
        if path.is_file() and path.suffix.lower() == ".json":
            contexts = _load(path, read_text(path, MAX_BYTES)).get("hard")
    if not contexts or not _is_list(contexts):
        raise InputError('contexts = "hard" needs a folder that `sketchcomm stimuli` wrote.')
    sets, seen = [], set[str]()
    for context in (_pool_sets(str(path), [one]).objects for one in contexts):
        if seen.isdisjoint(context):
            sets.append(context)
            seen.update(context)
    return Pool(str(path), sets, is_clustered=True)


def _pool_sets(name: str, sets: Sequence[Sequence[str]]) -> Pool:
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
    return Pool(name, [list(objects) for objects in sets], is_clustered=True)


def _pool_pictures(folder: Path) -> Pool:
    """Each subfolder is a set."""
    files = find_object_pictures(folder, svg=True)
    entries = [(files[name].name, name.rpartition("/")[0], name) for name in sorted(files)]
    return Pool(str(folder), _gather(str(folder), entries))


def _list_lines(text: str) -> list[tuple[str, str, str]]:
    """A word or phrase a line, in sets under [headings]. Notes begin with #."""
    entries, heading = [], ""
    for number, line in enumerate(map(tidy_name, text.split("\n")), 1):
        if re.fullmatch(r"\[.*\]", line):
            heading = line.casefold()
        elif line and not line.startswith("#"):
            entries.append((f"line {number}", heading, line))
            if len(entries) > MAX_WORDS:
                break
    return entries


def _list_cells(path: Path) -> list[tuple[str, str, str]]:
    table = read_table(path, required=["word"], optional=["set"], totals=False)
    words = table.text("word")
    sets = table.text("set").str.casefold().tolist() if "set" in table else [""] * len(words)
    places = (f"{table.position} {line}" for line in words.index)
    return list(zip(places, sets, words.tolist(), strict=True))


def _pool_words(name: str, entries: list[tuple[str, str, str]]) -> Pool:
    if len(entries) > MAX_WORDS:
        raise InputError(f"{name} has more than {MAX_WORDS:,} words, the limit.")
    if len(entries) == 1 and re.search("[,;\t]", entries[0][2]):
        raise InputError(f"{name} has all its words on one line. Give each a line of its own.")
    return Pool(name, _gather(name, entries), are_words=True)


def _gather(name: str, entries: list[tuple[str, str, str]]) -> list[list[str]]:
    """The sets, from each object's place, set and name."""
    sets: dict[str, list[str]] = defaultdict(list)
    first: dict[str, str] = {}
    mistakes = []
    for place, home, typed in entries:
        item = tidy_name(typed)
        if not item or len(item) > MAX_WORD or re.search(r"[|\x00-\x1f]", item):
            cause = f"is not an object's name: 1 to {MAX_WORD} characters, with no | or tab"
            mistakes.append(f"{name}, {place}: {item[:40]!r} {cause}.")
        elif item.casefold() in first:
            mistakes.append(f"{name}, {place}: {item!r} repeats {first[item.casefold()]}.")
        first.setdefault(item.casefold(), place)
        sets[home].append(item)
    if mistakes:
        rest = [f"And {len(mistakes) - 20:,} more."] * (len(mistakes) > 20)
        raise InputError("\n".join(mistakes[:20] + rest))
    if not sets:
        raise InputError(f"{name} holds no objects.")
    return list(sets.values())
