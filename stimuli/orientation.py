"""Which way a mesh stands and faces in its own file."""

import re
from dataclasses import dataclass

import numpy as np

from plumbing import InputError


@dataclass(frozen=True)
class Orientation:
    """Two signed axes, such as "+Y" and "-Z". `front` is where a seated person looks."""

    up: str = "+Y"
    front: str = "+Z"

    @property
    def rotation(self) -> np.ndarray:
        """(3, 3), such that `points @ rotation` stand with +Y up and face +Z."""
        up, front = (
            np.eye(3)["XYZ".index(axis[1])] * (-1 if axis[0] == "-" else 1)
            for axis in (self.up, self.front)
        )
        return np.column_stack([np.cross(up, front), up, front])

    def overridden(self, up: str | None, front: str | None) -> "Orientation":
        """Take the axes that are given. A new up alone brings its usual front."""
        up = parse_axis(up, "up") if up else self.up
        usual_front = self.front if up[1] == self.up[1] else "-Y" if up[1] == "Z" else "+Z"
        front = parse_axis(front, "front") if front else usual_front
        if front[1] == up[1]:
            raise InputError(f"up is {up} and front is {front}, but they must be different axes.")
        return Orientation(up, front)


def parse_axis(text: str, role: str) -> str:
    """`y`, `+Y` and `Y+` are all "+Y": a spreadsheet takes a leading sign for a formula."""
    found = re.fullmatch(
        r"([+-]?)([XYZ])|([XYZ])([+-])", re.sub("[−–]", "-", text).replace(" ", "").upper()
    )
    if not found:
        raise InputError(f"{role} cannot be {text!r}. Give one axis: +X, -X, +Y, -Y, +Z or -Z.")
    return (found[1] or found[4] or "+") + (found[2] or found[3])
