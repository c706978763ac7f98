"""A store of computed bytes by key, shared between runs and processes."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs

from .errors import InputError

FORMAT_VERSION = 1


def cache_folder() -> Path:
    """`SKETCHCOMM_CACHE` if it is set, otherwise the user's cache folder."""
    return Path(os.environ.get("SKETCHCOMM_CACHE") or platformdirs.user_cache_dir("sketchcomm"))


class Cache:
    """One named store. Keys must cover everything that the value depends on.

    Each `put` is committed at once, so an interrupted run keeps what it had finished.
    A value that has been damaged on the disk counts as absent.
    A disabled cache finds nothing and keeps nothing.
    """

    def __init__(self, name: str, *, enabled: bool = True) -> None:
        self.path = cache_folder() / f"{name}-v{FORMAT_VERSION}.sqlite"
        self.enabled = enabled

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """The values of those keys that are stored."""
        if not self.enabled:
            return {}
        query = "SELECT key, value, crc FROM entries LEFT JOIN checksums USING (key) WHERE key = ?"
        with self._open() as database:
            rows = (row for key in keys for row in database.execute(query, (key,)))
            # Entries from version 0.1 have no checksum.
            return {
                key: value
                for key, value, crc in rows
                if isinstance(value, bytes) and crc in (None, zlib.crc32(value))
            }

    def put(self, entries: Mapping[str, bytes]) -> None:
        if self.enabled and entries:
            checksums = [(key, zlib.crc32(value)) for key, value in entries.items()]
            with self._open() as database:
                database.executemany("REPLACE INTO entries VALUES (?, ?)", entries.items())
                database.executemany("REPLACE INTO checksums VALUES (?, ?)", checksums)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=120)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)"
                )
                database.execute(
                    "CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, crc INTEGER)"
                )
                yield database
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot use the cache {self.path}: {error}. Delete it, set SKETCHCOMM_CACHE to"
                " another folder, or pass `cache=False`."
            ) from error
