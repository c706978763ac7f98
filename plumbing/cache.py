"""Stores of computed bytes by key, shared between runs and processes, within one limit of size."""

import math
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import batched
from pathlib import Path

import platformdirs

from .errors import InputError

FORMAT_VERSION = 1

_SUFFIX = f"-v{FORMAT_VERSION}.sqlite"
_DEFAULT_GB = "5"
# The rest is room for new entries, so that a full store reuses its pages and is seldom rewritten.
_FULL = 0.9
# A key that starts so has a checksum after its value. Version 0.1 wrote none.
_CHECKED = "+"
# Many, since each statement waits for the interpreter's lock.
_ROWS_A_STATEMENT = 256
_MOST_JOURNAL_BYTES = 4_000_000
# Quicker than SQLite's own wait, which sleeps.
_WRITING = threading.Lock()


def cache_folder() -> Path:
    """`SKETCHCOMM_CACHE` if it is set, otherwise the user's cache folder."""
    return Path(os.environ.get("SKETCHCOMM_CACHE") or platformdirs.user_cache_dir("sketchcomm"))


def cache_limit() -> int:
    """The bytes that all stores together may take."""
    text = os.environ.get("SKETCHCOMM_CACHE_GB") or _DEFAULT_GB
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return round(float(text) * 1e9)
    raise InputError(f"SKETCHCOMM_CACHE_GB is {text!r}. Set it to a number above 0, such as 0.5.")


def cache_sizes() -> dict[str, int]:
    """The bytes that each of the cache's stores takes on the disk, by name."""
    sizes: dict[str, int] = {}
    for path in _list_files():
        name = path.name.rpartition(_SUFFIX)[0]
        with suppress(FileNotFoundError):
            sizes[name] = sizes.get(name, 0) + path.stat().st_size
    return sizes


def clear_cache() -> int:
    """Delete the cache's stores, and nothing else in its folder. Returns the bytes freed."""
    sizes = cache_sizes()
    for path in reversed(_list_files()):
        path.unlink(missing_ok=True)
    return sum(sizes.values())


def _list_files() -> list[Path]:
    """Each store, and after it its journal."""
    return sorted(p for end in ("", "-journal") for p in cache_folder().glob(f"*{_SUFFIX}{end}"))


class Cache:
    """One named store. Keys must cover everything that the value depends on.

    Each `put` is committed at once, so an interrupted run keeps what it had finished.
    A value that has been damaged on the disk counts as absent.
    A disabled cache finds nothing and keeps nothing.
    """

    def __init__(self, name: str, *, enabled: bool = True) -> None:
        self.path = cache_folder() / f"{name}{_SUFFIX}"
        self.enabled = enabled

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """The values of those keys that are stored."""
        if not self.enabled:
            return {}
        wanted = {name: key for key in keys for name in (key, _CHECKED + key)}
        rows = [(wanted[row[0]], *row) for row in self._use(partial(_select, list(wanted)))]
        return {key: value for key, name, value in rows if name == key} | {
            key: value[:-4]
            for key, name, value in rows
            if name != key and _checksum(key, value[:-4]) == value[-4:]
        }

    def put(self, entries: Mapping[str, bytes]) -> None:
        """Store these. Past the cache's limit, the largest store loses its oldest entries."""
        if not self.enabled or not entries:
            return
        limit = cache_limit()
        rows = [(_CHECKED + key, value + _checksum(key, value)) for key, value in entries.items()]
        with _WRITING:
            self._use(partial(_replace, rows))
            sizes = cache_sizes()
            if (total := sum(sizes.values())) > _FULL * limit:
                largest = max(sizes, key=sizes.__getitem__)
                room = _FULL * limit - total + sizes[largest]
                Cache(largest)._use(partial(_trim, room, total > limit))

    def _use[Result](self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        try:
            # Clearing the cache takes the file from under a run, which then makes a new one.
            with suppress(sqlite3.OperationalError), self._open() as database:
                return work(database)
            with self._open() as database:
                return work(database)
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot use the cache {self.path}: {error}. Delete it, set SKETCHCOMM_CACHE to"
                " another folder, or pass `cache=False`."
            ) from error

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        journal = min(_MOST_JOURNAL_BYTES, cache_limit() // 100)
        with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
            # Waiting for the disk would hold up a GPU, to guard what can be computed again.
            # Making a new journal would take a third of the time of each `put`.
            database.executescript(
                "PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF;"
                f"PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = {journal};"
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)"
            )
            yield database


def _select(keys: list[str], database: sqlite3.Connection) -> list[tuple[str, bytes]]:
    query = "SELECT key, value FROM entries WHERE key IN ({}) AND typeof(value) = 'blob'"
    database.execute("BEGIN")
    return [
        row
        for some in batched(keys, _ROWS_A_STATEMENT)
        for row in database.execute(query.format(",".join("?" * len(some))), some)
    ]


def _replace(rows: list[tuple[str, bytes]], database: sqlite3.Connection) -> None:
    for some in batched(rows, _ROWS_A_STATEMENT):
        statement = "REPLACE INTO entries VALUES " + ",".join(["(?, ?)"] * len(some))
        database.execute(statement, [cell for row in some for cell in row])


def _trim(room: float, shrink: bool, database: sqlite3.Connection) -> None:
    size, pages, free = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_size", "page_count", "freelist_count")
    )
    first, last = database.execute(
        "SELECT (SELECT min(rowid) FROM entries), (SELECT max(rowid) FROM entries)"
    ).fetchone()
    if first is not None and (share := 1 - room / (size * (pages - free))) > 0:
        end = first + math.ceil(share * (last - first + 1))
        database.execute("DELETE FROM entries WHERE rowid < ?", (end,))
        database.commit()
    if shrink:
        database.execute("VACUUM")


def _checksum(key: str, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(4)
