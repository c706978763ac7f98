"""Faces of more than three corners, which modellers export unless told to triangulate.

trimesh cuts each into a fan from its first corner, which fills in the gaps of a concave one.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from mapbox_earcut import triangulate_float64


def cut_concave(vertices: np.ndarray, faces: Sequence[Sequence[int]]) -> dict[int, list[list[int]]]:
    """The triangles of each face that a fan would get wrong, as places among its corners."""
    by_size = defaultdict(list)
    for number, face in enumerate(faces):
        if len(face) > 3:
            by_size[len(face)].append(number)
    triangles = {}
    for numbers in by_size.values():
        corners = vertices[np.array([faces[number] for number in numbers])]
        spokes = corners - corners[:, :1]
        blades = np.cross(spokes[:, 1:-1], spokes[:, 2:])
        normals = blades.sum(axis=1)
        folds_back = (np.einsum("fbi,fi->fb", blades, normals) < 0).any(axis=1)
        for at in np.flatnonzero(folds_back):
            triangles[numbers[at]] = _clip_ears(spokes[at], normals[at])
    return triangles


def _clip_ears(corners: np.ndarray, normal: np.ndarray) -> list[list[int]]:
    flat = np.ascontiguousarray(np.delete(corners, np.abs(normal).argmax(), axis=1), float)
    ears = triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
    # Corners in their first order keep the face's winding.
    return np.sort(ears, axis=1).tolist()
