"""Writes to the database in batches, off the event loop, and says when each is on disk."""

import asyncio
import sqlite3
import time
from collections.abc import Callable

from .database import read_study, study_entry

_BATCH_SECONDS = 0.02
_QUIET_SECONDS = 1


class Journal:
    """Whatever is written between two awaits is committed together, or not at all."""

    def __init__(
        self, connection: sqlite3.Connection, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._connection = connection
        self._clock = clock
        self._origin: float = clock() - read_study(connection).get("clock", 0.0)
        self._statements: list[tuple[str, tuple[object, ...]]] = []
        self._committed = asyncio.Event()
        self._wanted = asyncio.Event()
        self._closing = False

    def now(self) -> float:
        """Seconds on the study's clock, which stands still while no server runs."""
        return self._clock() - self._origin

    def write(self, statement: str, *values: object) -> None:
        self._statements.append((statement, values))
        self._wanted.set()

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
