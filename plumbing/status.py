"""Progress bars and notices, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_QUIET_SECONDS = 1.0


def progress(
    items: Iterable[Any] | None, label: str, *, total: int | None = None, unit: str = "it"
) -> "tqdm[Any]":
    """A bar over `items`; with None, call its `update`. Quick work shows nothing."""
    return tqdm(
        items,
        desc=label,
        total=total,
        unit=f" {unit}",
        file=sys.stderr,
        delay=_QUIET_SECONDS,
        # A log file keeps every redraw, so it gets few.
        mininterval=0.2 if sys.stderr.isatty() else 5.0,
    )


def say(message: str) -> None:
    """Tell the user something without disturbing a running bar."""
    tqdm.write(message, file=sys.stderr)
