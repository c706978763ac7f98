"""What a browser may send, and the limits on it."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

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
