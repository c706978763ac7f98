"""One browser's connection: what it may send, and the queue of what it is sent."""

import asyncio
import time
from collections import deque
from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

MAX_MESSAGE_BYTES = 16_384
MAX_POINTS_IN_MESSAGE = 250

Point = tuple[float, float, float]
"""x and y in canvas pixels, and milliseconds since the trial's first pen-down."""

_Count = Annotated[int, Field(ge=0, lt=2**31)]


class Refused(Exception):
    """A message was malformed or out of turn, and changed nothing."""


class _Message(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Hello(_Message):
    """The first message. The browser makes up the token, and keeps it for reloads."""

    type: Literal["hello"]
    token: str = Field(pattern=r"^[0-9a-f]{32,64}$")
    id: str | None = None
    prolific: bool = False


class Step(_Message):
    """`consent` agrees to take part; `enter` goes from the instructions to the waiting room."""

    type: Literal["consent", "enter"]


class Signal(_Message):
    """`ready` says that a trial's pictures have loaded; `submit` that the drawing is done."""

    type: Literal["ready", "submit"]
    trial: _Count


class Ink(_Message):
    """Points of a stroke from its `offset`-th on, so that sending them twice does no harm."""

    type: Literal["ink"]
    trial: _Count
    stroke: _Count
    offset: _Count
    points: list[Point] = Field(max_length=MAX_POINTS_IN_MESSAGE)
    end: bool = False


class Answer(_Message):
    """The viewer's choice, as a position on the viewer's own screen."""

    type: Literal["answer"]
    trial: _Count
    position: _Count


Move = Signal | Ink | Answer
Message = Hello | Step | Move
_PARSER: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])


def parse_message(text: str | bytes) -> Message:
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
