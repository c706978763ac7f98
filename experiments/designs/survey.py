"""The questions at the end of a study, and how a design's `survey` column holds them."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from plumbing import InputError

MAX_QUESTIONS = 100
MAX_POINTS = 11


class Question(BaseModel):
    """One question. `name` heads its column in the export.

    A `choice` offers `choices`. A `scale` runs from 1 (`low`) to `points` (`high`).
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=100)
    question: str = Field(min_length=1, max_length=2000)
    kind: Literal["choice", "scale", "text"]
    choices: tuple[str, ...] = Field((), max_length=300)
    points: int = Field(7, ge=2, le=MAX_POINTS)
    low: str = ""
    high: str = ""
    required: bool = False

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if (self.kind == "choice") != bool(self.choices):
            raise ValueError('choices go with the kind "choice", which needs them')
        return self

    @property
    def options(self) -> tuple[str, ...]:
        """The answers to pick from. Free text has none."""
        return tuple(map(str, range(1, self.points + 1))) if self.kind == "scale" else self.choices


_QUESTIONS = TypeAdapter(list[Question])


def read_survey(cell: str, place: str = "The survey") -> list[Question]:
    """The questions in a cell of the column `survey`. `place` stands for it in messages."""
    try:
        questions = _QUESTIONS.validate_json(cell)
    except ValidationError as error:
        fault = error.errors()[0]
        where = [f"question {p + 1}" if isinstance(p, int) else p for p in fault["loc"][:2]]
        raise InputError(f"{', '.join([place, *where])}: {fault['msg']}.") from error
    if len(questions) > MAX_QUESTIONS:
        raise InputError(f"{place} has more than {MAX_QUESTIONS} questions, the limit.")
    if len({question.name for question in questions}) < len(questions):
        raise InputError(f"{place} has two questions of one name.")
    return questions


def write_survey(questions: Sequence[Question]) -> str:
    """The questions as one cell of JSON."""
    return _QUESTIONS.dump_json(list(questions), exclude_defaults=True).decode()
