"""What a researcher can set, and how settings carry over from one start to the next."""

import html
import re
from pathlib import Path
from typing import Annotated, Any

from markdown_it import MarkdownIt
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from plumbing import InputError

MAX_TEXT_BYTES = 1_000_000
MAX_TIME_LIMIT = 600

# These shape the data or the pay, so all games in one database share them.
RULES = (
    "time_limit",
    "canvas",
    "pen_width",
    "wait_for_submit",
    "hide_until_submit",
    "accuracy_bonus",
    "speed_bonus",
    "currency",
)

_Seconds = Annotated[float, Field(gt=0, le=86_400)]
_Money = Annotated[float, Field(ge=0, le=100)]
_Code = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class Settings(BaseModel):
    """Times are in seconds and sizes in canvas pixels. `consent` and `instructions` hold HTML."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    time_limit: float | None = Field(default=None, gt=0, le=MAX_TIME_LIMIT)
    canvas: int = Field(default=300, ge=32, le=2048)
    pen_width: float = Field(default=5, gt=0, le=100)
    wait_for_submit: bool = False
    hide_until_submit: bool = False
    accuracy_bonus: _Money = 0.03
    speed_bonus: _Money = 0.03
    currency: str = Field(default="$", max_length=5)

    feedback_time: float = Field(default=2, ge=0, le=60)
    waiting_timeout: _Seconds = 600
    reconnect_timeout: _Seconds = 60
    idle_timeout: _Seconds = 120
    partner_timeout: _Seconds = 30

    consent: str | None = None
    instructions: str | None = None
    practice: bool = True
    require_id: bool = False
    completion_code: _Code | None = None
    early_code: _Code | None = None
    completion_url: str | None = Field(default=None, pattern=r"^https?://\S+$")


def check_options(options: dict[str, Any]) -> dict[str, Any]:
    """Validate the options that were given, and replace each text's path by its HTML."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"consent", "instructions"}:
        given[name] = _read_page(Path(given[name]))
    try:
        return Settings(**given).model_dump(exclude_unset=True)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            known = ", ".join(Settings.model_fields)
            raise InputError(f"There is no option {name}. Choose from {known}.") from error
        raise InputError(f"`{name}=` cannot be {fault['input']!r}. {fault['msg']}.") from error


def settle(stored: dict[str, Any], given: dict[str, Any], *, begun: bool, db: Path) -> Settings:
    """Options left out keep their stored values. Rules are fixed once a game has begun."""
    for name in RULES:
        if begun and given.get(name, stored[name]) != stored[name]:
            raise InputError(
                f"{db} holds games played with `{name}={stored[name]}`, so it cannot become"
                f" {given[name]}. Leave the option out, or give another `db=`."
            )
    return Settings(**stored | given)


def _read_page(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than {MAX_TEXT_BYTES:,} bytes, the limit for a text.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as Markdown or HTML.") from error
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if path.suffix.lower() == ".txt":
        return f'<div style="white-space: pre-wrap">{html.escape(text)}</div>'
    if path.suffix.lower() not in {".html", ".htm"}:
        text = _Markdown("commonmark").enable(["table", "strikethrough"]).render(text)
    # A comment is a note to oneself, and a page's source is anybody's to read.
    return re.sub(r"<!--.*?(-->|\Z)", "", text, flags=re.DOTALL)


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any picture may be inline, since an SVG's scripts do not run in an <img>."""
        return url.lower().startswith("data:image/") or super().validateLink(url)
