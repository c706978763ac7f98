"""One browser's connection: what it may send, and the queue of what it is sent."""

import asyncio
import time
from collections import deque
from typing import Annotated, Any, Literal

import orjson
from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

MAX_MESSAGE_BYTES = 16_384
MAX_POINTS_IN_MESSAGE = 250
MAX_TEXT_LENGTH = 2000

Device = Literal["mouse", "touch", "pen", "keyboard"]

Point = tuple[float, float, float]
"""x and y in canvas pixels, and milliseconds since the trial's first pen-down."""

_Count = Annotated[int, Field(ge=0, lt=2**31)]


class Refused(Exception):
    """A message was malformed or out of turn, and changed nothing."""


class _Message(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Hello(_Message):
    """The browser makes up the `token`, and keeps it for reloads. Each load is a new `page`."""

    type: Literal["hello"]
    token: str = Field(pattern=r"^[0-9a-f]{32,64}$")
    page: str = Field("", max_length=64)
    id: str | None = None
    prolific: bool = False


class Ping(_Message):
    """Asks for the study's clock. `sent` comes back with it, so the page knows the round trip."""

    type: Literal["ping"]
    sent: float


class Step(_Message):
    """`enter` leaves the instructions, and `finish` the survey. `typing` is only passed on."""

    type: Literal["consent", "enter", "typing", "finish"]


class Response(_Message):
    """The answer to one question of the survey."""

    type: Literal["response"]
    question: _Count
    answer: str = Field(max_length=MAX_TEXT_LENGTH)


class _Move(_Message):
    """A page keeps each move, and sends it again, until it is told that it is saved.

    n : counts the player's moves, so that none is made twice
    at : when it was made, on the study's clock
    late : the page heard of something late in this trial, or is unsure of the clock
    """

    trial: _Count
    n: _Count
    at: float
    late: bool = False


class Signal(_Move):
    """A page is `ready` once it has the pictures, has `shown` the trial, or `seen` its result."""

    type: Literal["ready", "shown", "seen", "undo", "submit"]


class Begin(_Move):
    """The first pen-down or keystroke."""

    type: Literal["begin"]
    device: Device | None = None


class Ink(_Move):
    """More points of a stroke."""

    type: Literal["ink"]
    points: list[Point] = Field(max_length=MAX_POINTS_IN_MESSAGE)
    starts: bool = False
    ends: bool = False


class Say(_Move):
    type: Literal["say"]
    text: str = Field(max_length=MAX_TEXT_LENGTH)


class Answer(_Move):
    """A receiver's choice, as a position on their own screen."""

    type: Literal["answer"]
    position: _Count
    device: Device | None = None


Move = Signal | Begin | Ink | Say | Answer
Request = Hello | Ping | Step | Response | Move
_PARSER: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="type")])


def parse_request(text: str | bytes) -> Request:
    try:
        return _PARSER.validate_json(text)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"])) or "message"
        raise Refused(f"{place}: {fault['msg']}"[:200]) from error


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
        self.page = ""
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
        except WebSocketDisconnect, RuntimeError:
            return
