"""Progress bars and notices, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from .errors import spelled

_CLEAR_LINE = "\r\x1b[K"
_TERMINAL: dict[str, Any] = {"delay": 1.0, "mininterval": 0.2}
# A log or a notebook keeps every redraw, so it gets few, each on a line of its own.
_LOG: dict[str, Any] = {"delay": 3.0, "mininterval": 5.0, "ncols": 0, "position": 0}


class _Lines:
    """Standard error, with each redraw of a bar as a line."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)


def progress(
    items: Iterable[Any] | None, label: str, *, total: int | None = None, unit: str = "it"
) -> "tqdm[Any]":
    """A bar over `items`; with None, call its `update`. Quick work shows nothing."""
    style = _TERMINAL | {"file": sys.stderr} if sys.stderr.isatty() else _LOG | {"file": _Lines()}
    return tqdm(items, desc=label, total=total, unit=f" {unit}", **style)


def say(message: str) -> None:
    """Tell the user something, in place of any running bar, which its next update draws again."""
    print(_CLEAR_LINE * sys.stderr.isatty() + spelled(message), file=sys.stderr, flush=True)
