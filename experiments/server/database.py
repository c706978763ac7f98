"""The study's SQLite file: its schema, and opening it safely."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from plumbing import InputError, check_writable

SCHEMA_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"skcm")

# Times named `since`, `began` and `stopped` are on the study's clock (see Journal.now).
# Bonuses are in thousandths of the currency's unit.
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE study (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE games (
    number INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    plan TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE TABLE people (
    number INTEGER PRIMARY KEY,
    token_hash TEXT NOT NULL UNIQUE,
    platform_id TEXT UNIQUE COLLATE NOCASE,
    from_prolific INTEGER NOT NULL,
    consented_at TEXT NOT NULL,
    status TEXT NOT NULL,
    since REAL NOT NULL,
    game INTEGER REFERENCES games,
    role TEXT,
    bonus INTEGER NOT NULL
);
CREATE TABLE trials (
    game INTEGER NOT NULL REFERENCES games,
    trial INTEGER NOT NULL,
    began REAL,
    stopped REAL,
    interrupted INTEGER NOT NULL,
    choice TEXT,
    correct INTEGER,
    rt REAL,
    bonus INTEGER,
    strokes BLOB,
    PRIMARY KEY (game, trial)
);
-- Pieces of the strokes of trials under way. They move to `trials` when the trial ends.
CREATE TABLE ink (game INTEGER NOT NULL, stroke INTEGER NOT NULL, points BLOB NOT NULL);
COMMIT;
"""


@contextmanager
def open_for_serving(path: Path) -> Iterator[sqlite3.Connection]:
    """Create or open the database for the one server that may write to it."""
    check_writable(path, folder=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(f"{path.resolve()}.lock", thread_local=False).acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{path} is in use by another server. Stop that one first.") from error
    with lock:
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            if not path.stat().st_size:
                connection.executescript(_SCHEMA)
            _prepare(connection, path)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
            try:
                yield connection
            finally:
                # Back to one self-contained file, unless an export is reading just now.
                with suppress(sqlite3.OperationalError):
                    connection.execute("PRAGMA journal_mode = DELETE")


@contextmanager
def open_snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """Read the database as it is at one moment, whether or not a server is writing to it."""
    if not path.is_file():
        raise InputError(f"There is no database at {path}.")
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
        _prepare(connection, path)
        connection.execute("BEGIN")
        try:
            yield connection
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} cannot be read: {error}.") from error


def read_study(connection: sqlite3.Connection) -> dict[str, Any]:
    """The design, its fingerprints, the settings, the secrets and the clock."""
    return {name: orjson.loads(value) for name, value in connection.execute("SELECT * FROM study")}


def study_entry(name: str, value: object) -> tuple[str, tuple[object, ...]]:
    """The statement that stores one of `read_study`'s values."""
    return "INSERT OR REPLACE INTO study VALUES (?, ?)", (name, orjson.dumps(value))


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    connection.row_factory = sqlite3.Row
    try:
        connection.execute("PRAGMA trusted_schema = OFF")
        application = connection.execute("PRAGMA application_id").fetchone()[0]
        version = connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} cannot be opened as a study's database: {error}.") from error
    if application != _APPLICATION_ID:
        raise InputError(f"{path} is not a database that `sketchcomm serve` made.")
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema version {version}, and this sketchcomm reads up to"
            f" {SCHEMA_VERSION}. Upgrade sketchcomm."
        )
