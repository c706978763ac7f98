"""What a mesh's path says: its collection, category, name, orientation and own folder."""

import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from plumbing import InputError

MESH_SUFFIXES = (".obj", ".glb", ".gltf", ".off", ".stl", ".ply")
CHAIRS = ("03001627", "chair")  # in ShapeNet and in ModelNet
SYNSET = re.compile(r"\d{8}")

_SHAPENET_ID = re.compile(r"u?[0-9a-f-]{20,}")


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

    def overridden(self, up: str | None, front: str | None) -> Orientation:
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


_Y_UP, _Z_UP = Orientation("+Y", "+Z"), Orientation("+Z", "-Y")


@dataclass(frozen=True)
class Layout:
    """`collection` is empty where the orientation is only the format's habit."""

    collection: str
    orientation: Orientation
    category: str = ""
    identifier: str = ""
    folder_depth: int = 1  # how far above the file its own folder lies


def recognise_layout(path: PurePath) -> Layout:
    """Judge by the end of a full path, so that it does not matter which folder the user named."""
    *_, third, second, first, name = ("", "", "", *path.parts)
    suffix = path.suffix.lower()
    if (first, name) == ("models", "model_normalized.obj"):
        synset = third if SYNSET.fullmatch(third) else ""
        return Layout("ShapeNetCore v2", Orientation("+Y", "-Z"), synset, second, folder_depth=2)
    if name == "model.obj" and (SYNSET.fullmatch(second) or _SHAPENET_ID.fullmatch(first)):
        synset = second if SYNSET.fullmatch(second) else ""
        return Layout("ShapeNetCore v1", Orientation("+Y", "+X"), synset, first)
    if suffix == ".off" and first in ("train", "test"):
        return Layout("ModelNet", _Z_UP, second)
    if suffix in (".glb", ".gltf"):
        return Layout("glTF", _Y_UP)
    return Layout("", _Z_UP if suffix in (".stl", ".off") else _Y_UP)
