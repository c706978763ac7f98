"""The files in and under a folder that a user means, and their fingerprint."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from .errors import InputError
from .records import RESULTS, hash_file, list_results, read_record


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is the system's, and no part of anyone's data."""
    return (name.startswith(".") and name not in (".", "..")) or name == "__MACOSX"


def walk_folder(
    root: Path, enter: Callable[[str, list[str], list[str]], list[str]] | None = None
) -> Iterator[str]:
    """The paths within `root` of its visible files, with forward slashes, in no set order.

    Links are followed. The reports, figures and tables of our own analyses are passed over.
    `enter(prefix, folders, files)` chooses which subfolders of each folder to read.
    """

    def walk(prefix: str, ancestors: frozenset[Path], ours: set[str]) -> Iterator[str]:
        folder = root / prefix
        real = folder.resolve()
        if real in ancestors:  # a link back to a folder that is being read
            return
        try:
            with os.scandir(folder) as entries:
                listed = [(e.name, e.is_dir()) for e in entries if not is_hidden(e.name)]
        except OSError as error:
            raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
        folders = [name for name, is_folder in listed if is_folder]
        files = [name for name, is_folder in listed if not is_folder]
        if RESULTS in files:
            results = list_results(read_record(folder))
            ours = ours | {prefix + name for name in results if not _is_data(name, not prefix)}
        yield from (prefix + name for name in files if prefix + name not in ours)
        for name in enter(prefix, folders, files) if enter else folders:
            yield from walk(f"{prefix}{name}/", ancestors | {real}, ours)

    return walk("", frozenset(), set())


def _is_data(name: str, is_named: bool) -> bool:
    """Simulated drawings are data anywhere. Stimuli are, if theirs is the folder asked for."""
    is_stimulus = name.startswith("images/") or name == "contexts.json"
    return name.endswith(".ndjson") or (is_named and is_stimulus)


def hash_input(path: str | Path) -> str:
    """SHA-256 of a file, or of the names and contents of the files that a folder is read for."""
    path = Path(path)
    if path.is_file():
        return hash_file(path)
    digest = hashlib.sha256()
    for name in sorted(walk_folder(path), key=lambda name: name.split("/")):
        if (path / name).is_file():
            digest.update(f"{name!a} {hash_file(path / name)}\n".encode())
    return digest.hexdigest()
