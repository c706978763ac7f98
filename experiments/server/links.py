"""One browser's connection: a queue of its own on the way out, and a rate limit on the way in."""

import asyncio
import time
from collections import deque
from typing import Any

import orjson
from starlette.websockets import WebSocket, WebSocketDisconnect

MESSAGES_A_SECOND = 120
MESSAGES_IN_A_BURST = 1200
MAX_BACKLOG_BYTES = 8_000_000


class RateLimit:
    """A token bucket."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second, self._burst = per_second, burst
        self._tokens, self._counted = float(burst), time.monotonic()

    def allows(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._counted) * self._per_second)
        self._counted = now
        allowed = self._tokens >= 1
        self._tokens -= allowed
        return allowed


class Link:
    """Sending never waits, so a slow browser holds up nobody else."""

    def __init__(self) -> None:
        self.rate = RateLimit(MESSAGES_A_SECOND, MESSAGES_IN_A_BURST)
        self.closed = False
        self.overrun = asyncio.Event()
        self._outbox: deque[tuple[str, asyncio.Event | None]] = deque()
        self._backlog = 0
        self._filled = asyncio.Event()

    def send(self, message: dict[str, Any], after: asyncio.Event | None = None) -> None:
        """Queue a message. It, and those behind it, wait for `after`."""
        if self.closed:
            return
        text = orjson.dumps(message).decode()
        if self._backlog > MAX_BACKLOG_BYTES:
            # The browser will reconnect, and be sent the state afresh.
            self.closed = True
            self.overrun.set()
            return
        self._backlog += len(text)
        self._outbox.append((text, after))
        self._filled.set()

    def close(self) -> None:
        """Hang up once the queue has been sent."""
        self.closed = True
        self._filled.set()

    async def deliver(self, socket: WebSocket) -> None:
        """Send what is queued, until either side hangs up."""
        try:
            while self._outbox or not self.closed:
                if not self._outbox:
                    self._filled.clear()
                    await self._filled.wait()
                    continue
                text, after = self._outbox.popleft()
                if after:
                    await after.wait()
                await socket.send_text(text)
                self._backlog -= len(text)
        # Uvicorn raises RuntimeError once it has itself closed a silent connection.
        except (WebSocketDisconnect, RuntimeError):
            return
