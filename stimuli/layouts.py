"""What a mesh's path says: its collection, category, name, orientation and own folder."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from .orientation import Orientation

MESH_SUFFIXES = (".obj", ".glb", ".gltf", ".off", ".stl", ".ply")
CHAIRS = ("03001627", "chair")  # in ShapeNet and in ModelNet
SYNSET = re.compile(r"\d{8}")

_SHAPENET_ID = re.compile(r"u?[0-9a-f-]{20,}")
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
