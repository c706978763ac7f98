"""The study's SQLite file: its schema and migration, opening it safely, and writing to it."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from plumbing import InputError, check_writable

SCHEMA_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"skcm")

# Times are seconds on the study's clock (see Journal.now), and bonuses are in the currency's unit.
# A `sender`, `receiver`, `role` or `seat` is a seat of the game's plan, or "" for nobody.
_TABLES = """
CREATE TABLE people (number INTEGER PRIMARY KEY, token_hash TEXT NOT NULL UNIQUE,
    platform_id TEXT UNIQUE COLLATE NOCASE, from_prolific INTEGER NOT NULL,
    consented_at TEXT NOT NULL, status TEXT NOT NULL, since REAL NOT NULL,
    game INTEGER REFERENCES games, role TEXT, bonus REAL NOT NULL, is_seated INTEGER NOT NULL,
    last_move INTEGER NOT NULL, devices TEXT NOT NULL, survey TEXT);
CREATE TABLE trials (game INTEGER NOT NULL REFERENCES games, trial INTEGER NOT NULL,
    sender TEXT NOT NULL, opened REAL NOT NULL, shown REAL, began REAL, stopped REAL, ended REAL,
    interrupted INTEGER NOT NULL, message BLOB, PRIMARY KEY (game, trial, sender));
CREATE TABLE answers (game INTEGER NOT NULL REFERENCES games, trial INTEGER NOT NULL,
    sender TEXT NOT NULL, receiver TEXT NOT NULL, choice TEXT, correct INTEGER, rt REAL NOT NULL,
    bonus REAL NOT NULL, PRIMARY KEY (game, trial, sender, receiver));
-- Pieces of the messages that can still grow. They then move to `trials`.
CREATE TABLE pieces (game INTEGER NOT NULL, trial INTEGER NOT NULL, sender TEXT NOT NULL,
    seat TEXT NOT NULL, n INTEGER NOT NULL, piece BLOB NOT NULL);
CREATE INDEX pieces_by_trial ON pieces (game, trial, sender);
PRAGMA user_version = 2;
"""
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
CREATE TABLE study (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE games (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, plan TEXT NOT NULL,
    status TEXT NOT NULL);
{_TABLES}
COMMIT;
"""
# Version 1 knew a sketcher and a viewer, counted bonuses in thousandths, and obeyed no column.
_FROM_VERSION_1 = f"""
BEGIN;
ALTER TABLE people RENAME TO old_people;
ALTER TABLE trials RENAME TO old_trials;
{_TABLES}
INSERT INTO study SELECT 'ignores_rules', 'true' FROM games LIMIT 1;
INSERT INTO people SELECT number, token_hash, platform_id, from_prolific, consented_at, status,
    since, game, role, bonus / 1000.0, status = 'playing', 0, '', NULL FROM old_people;
INSERT INTO trials SELECT game, trial,
    COALESCE((SELECT role FROM people WHERE game = old.game AND role = 'sketcher'), ''),
    began, NULL, began, stopped, CASE WHEN strokes IS NOT NULL THEN began + COALESCE(rt, 0) END,
    interrupted, as_parts(strokes) FROM old_trials AS old;
INSERT INTO answers SELECT game, trial, sender, 'viewer', choice, correct, rt, bonus / 1000.0
    FROM old_trials JOIN trials USING (game, trial) WHERE choice IS NOT NULL;
INSERT INTO pieces SELECT game, trial, sender, sender, 0, as_piece(points, ink.rowid IN
        (SELECT MIN(rowid) FROM ink GROUP BY game, stroke))
    FROM ink JOIN trials USING (game) WHERE ended IS NULL ORDER BY ink.rowid;
DROP TABLE old_people;
DROP TABLE old_trials;
DROP TABLE ink;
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
            is_old = _prepare(connection, path)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
            # On macOS a plain sync stops at the drive's cache.
            connection.execute("PRAGMA fullfsync = ON")
            try:
                if is_old:  # committed with the study, so a refused start leaves version 1
                    _migrate(connection)
                yield connection
            finally:
                connection.rollback()
                # Back to one self-contained file, unless an export is reading just now.
                with suppress(sqlite3.OperationalError):
                    connection.execute("PRAGMA journal_mode = DELETE")


@contextmanager
def open_snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """Read the database as it is at one moment, whether or not a server is writing to it."""
    if not path.is_file():
        raise InputError(f"There is no database at {path}.")
    address = f"{path.resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as file, closing(sqlite3.connect("")) as copy:
        try:
            if _prepare(file, path):
                file.backup(copy)
                _prepare(copy, path)
                _migrate(copy)
                yield copy
            else:
                file.execute("BEGIN")
                yield file
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} cannot be read: {error}.") from error


def read_study(connection: sqlite3.Connection) -> dict[str, Any]:
    """The design, its fingerprints, the settings, the secrets and the clock."""
    return {name: orjson.loads(value) for name, value in connection.execute("SELECT * FROM study")}


def read_parts(saved: sqlite3.Connection, *key: object) -> list[dict[str, Any]]:
    """The parts, or the pieces so far, of the message of a game, trial and sender."""
    where = "WHERE game = ? AND trial = ? AND sender = ?"
    whole = saved.execute(f"SELECT message FROM trials {where}", key).fetchone()
    pieces = saved.execute(f"SELECT piece FROM pieces {where} ORDER BY rowid", key)
    return [*orjson.loads((whole and whole[0]) or "[]"), *(orjson.loads(row[0]) for row in pieces)]


def study_entry(name: str, value: object) -> tuple[str, tuple[object, ...]]:
    """The statement that stores one of `read_study`'s values."""
    return "INSERT OR REPLACE INTO study VALUES (?, ?)", (name, orjson.dumps(value))


def _migrate(connection: sqlite3.Connection) -> None:
    """From version 1, in a transaction that is left open."""

    def ink(points: list[list[float]], **more: bool) -> dict[str, Any]:
        return {"type": "ink", "points": points, "time": points[-1][2] / 1000, **more}

    def as_parts(strokes: bytes | None) -> bytes | None:
        return strokes and orjson.dumps([ink(points) for points in orjson.loads(strokes)])

    def as_piece(points: bytes, starts: int) -> bytes:
        return orjson.dumps(ink(orjson.loads(points), starts=bool(starts)))

    connection.create_function("as_parts", 1, as_parts)
    connection.create_function("as_piece", 2, as_piece)
    connection.executescript(_FROM_VERSION_1)


def _prepare(connection: sqlite3.Connection, path: Path) -> bool:
    """Check whose file this is, and say whether it needs migrating."""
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
    return bool(version < SCHEMA_VERSION)


_BATCH_SECONDS = 0.02
_QUIET_SECONDS = 1
_VALUES_IN_STATEMENT = 300


class Journal:
    """Whatever is written between two awaits is committed together, or not at all.

    downtime : seconds from the last write of the server before to the start of this one
    """

    def __init__(
        self, connection: sqlite3.Connection, clock: Callable[[], float] | None = None
    ) -> None:
        self._connection, self._clock = connection, clock or time.monotonic
        stored, wall = read_study(connection), (clock or time.time)()
        last = stored.get("clock", 0.0)
        self.downtime: float = max(0.0, wall - last - stored.get("epoch", wall - last))
        self._origin: float = self._clock() - last - self.downtime
        self._execute([study_entry("epoch", wall - last - self.downtime)])
        self._statements: list[tuple[str, tuple[object, ...]]] = []
        self._committed = asyncio.Event()
        self._wanted = asyncio.Event()
        self._closing = False

    def now(self) -> float:
        """Seconds on the study's clock, which runs on between servers, as the players' do."""
        return self._clock() - self._origin

    def write(self, statement: str, *values: object) -> None:
        self._statements.append((statement, values))
        self._wanted.set()

    def put(self, table: str, *row: object) -> None:
        """Add a row, or replace the one that has its key."""
        statement, values = f"INSERT OR REPLACE INTO {table} VALUES ", f"(?{',?' * (len(row) - 1)})"
        # Each statement hands the interpreter to the writing thread and back, so rows share one.
        last, earlier = self._statements[-1] if self._statements else ("", ())
        if last.startswith(statement) and len(earlier) < _VALUES_IN_STATEMENT:
            self._statements[-1] = f"{last},{values}", earlier + row
        else:
            self.write(statement + values, *row)

    def barrier(self) -> asyncio.Event:
        """An event that is set once all writes up to the next await are on disk."""
        self._wanted.set()
        return self._committed

    async def commit(self) -> None:
        batch, self._statements = self._statements, []
        committed, self._committed = self._committed, asyncio.Event()
        await asyncio.to_thread(self._execute, [*batch, study_entry("clock", self.now())])
        committed.set()

    async def run(self) -> None:
        """Commit as writes come, until `close` is called and nothing is left."""
        while self._statements or not self._closing:
            try:
                await asyncio.wait_for(self._wanted.wait(), _QUIET_SECONDS)
            except TimeoutError:
                # People copy the database without its -wal file, so leave nothing only in there.
                await asyncio.to_thread(self._execute, [("PRAGMA wal_checkpoint", ())])
                await self._wanted.wait()
            self._wanted.clear()
            await self.commit()
            await asyncio.sleep(_BATCH_SECONDS)

    def close(self) -> None:
        self._closing = True
        self._wanted.set()

    def _execute(self, batch: list[tuple[str, tuple[object, ...]]]) -> None:
        with self._connection:
            for statement, values in batch:
                self._connection.execute(statement, values)
