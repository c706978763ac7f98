"""A trial's message as it grows: strokes and their undoing, or the lines of a chat.

A message is a list of parts. Each has a `type`, and a `time` in seconds from the trial's first
pen-down or keystroke:

    ink    `points`: [x, y, milliseconds] in canvas pixels. `time` is when the pen last touched
    undo   takes back the latest stroke that is left
    say    `text`, from the seat that it is `by`

A stroke arrives in pieces. The first `starts` it, and the others are joined to that one.
"""

import re
from collections.abc import Iterable
from typing import Any

from .connections import Ink, Move, Point, Refused, Say
from .plans import Rules

MAX_PARTS = 2000
MAX_POINTS = 100_000
# What is typed when time runs out is sent then, by a clock that is not quite the server's.
_LEEWAY_SECONDS = 0.5
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")

Part = dict[str, Any]


class Message:
    def __init__(self, pieces: Iterable[Part] = ()) -> None:
        self.parts: list[Part] = []
        self._n_points = 0
        self._is_full = False
        for piece in pieces:
            self.add(piece)

    def check(self, move: Move, by: str, time: float, rules: Rules, side: int) -> Part:
        """The piece that a move adds. It is judged by when it was made, not by when it came."""
        allowed = {
            "say": rules.medium == "text",
            "ink": rules.medium == "drawing",
            "undo": rules.undo,
        }
        if not allowed[move.type]:
            raise Refused(f"this trial has no {move.type}")
        piece: Part = {"type": move.type, "time": time}
        is_new = not isinstance(move, Ink) or move.starts
        n_points = self._n_points + (len(move.points) if isinstance(move, Ink) else 0)
        self._is_full |= len(self.parts) + is_new > MAX_PARTS or n_points > MAX_POINTS
        if self._is_full:
            raise Refused(f"a message is limited to {MAX_PARTS} parts and {MAX_POINTS} points")
        if isinstance(move, Ink):
            self._check_ink(move, rules.time_limit * 1000, side)
            time = min(time, rules.time_limit)
            return piece | {"time": time, "points": move.points, "starts": move.starts}
        if time > rules.time_limit + _LEEWAY_SECONDS:
            raise Refused("time is up")
        if isinstance(move, Say):
            piece |= {"by": by, "text": _CONTROLS.sub(" ", move.text).strip()}
        if not (piece["text"] if isinstance(move, Say) else self.strokes()):
            raise Refused(f"there is nothing to {move.type}")
        return piece

    def add(self, piece: Part) -> None:
        if piece["type"] != "ink":
            self.parts.append(piece)
            return
        if piece.get("starts", True):
            self.parts.append({"type": "ink", "points": []})
        self.parts[-1]["points"] += piece["points"]
        self.parts[-1]["time"] = piece["time"]
        self._n_points += len(piece["points"])

    def strokes(self, *, undone: bool = False) -> list[list[Point]]:
        """The strokes that are left or, with `undone`, all that were drawn."""
        drawn = [part["points"] for part in self.parts if part["type"] == "ink"]
        gone = set() if undone else set(self.find_undone())
        return [points for index, points in enumerate(drawn) if index not in gone]

    def find_undone(self) -> list[int]:
        """Which of all the strokes drawn were taken back."""
        left: list[int] = []
        gone: list[int] = []
        for part in self.parts:
            if part["type"] == "ink":
                left.append(len(left) + len(gone))
            elif part["type"] == "undo":
                gone.append(left.pop())
        return sorted(gone)

    def lines(self) -> list[Part]:
        return sorted(
            (part for part in self.parts if part["type"] == "say"), key=lambda p: p["time"]
        )

    def text_by(self, seat: str) -> str:
        return ", ".join(line["text"] for line in self.lines() if line["by"] == seat)

    def measure_sending(self, sender: str, until: float) -> float:
        """Seconds to the sender's last pen-up or line, among those begun before `until`."""
        ends = [
            min(part["time"], until)
            for part in self.parts
            if part.get("by", sender) == sender
            and (part["points"][0][2] / 1000 if part["type"] == "ink" else part["time"]) <= until
        ]
        return float(max(ends, default=0.0))

    def _check_ink(self, ink: Ink, limit: float, side: int) -> None:
        if not (ink.points if ink.starts else self.parts and self.parts[-1]["type"] == "ink"):
            raise Refused("a stroke starts with a point")
        earlier = (part["points"][-1][2] for part in reversed(self.parts) if "points" in part)
        latest = next(earlier, 0.0)
        for x, y, time in ink.points:
            if not (0 <= x <= side and 0 <= y <= side):
                raise Refused("a point lies outside the canvas")
            if not latest <= time <= limit:
                raise Refused("a point's time is out of order or past the limit")
            latest = time
