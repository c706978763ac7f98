"""Light, worked out for each corner beforehand, so that the driver only has to fill triangles."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..camera import DISTANCE
from ..meshes.surfaces import GAMMA, Surface

# In camera space: a key light above and to the left, and a fill from the right.
_LIGHTS = np.array([[-0.45, 0.70, 0.55], [0.70, 0.10, 0.70]])
_STRENGTHS = np.array([0.78, 0.16])
_AMBIENT = 0.28
_SMOOTH_WITHIN = np.cos(np.radians(40))
_FALLOFF = 0.10  # the share of light lost over one radius away from the key light

# Faces in one plane would speckle, so each is moved along its line of sight, by less than a pixel.
_REVERSED_SETBACK = 3e-3
_MATERIAL_SETBACK, _ALL_MATERIALS_SETBACK = 3e-4, 2e-3

_CREASE_SIDE, _CREASE_BLUR, _CREASE_DEPTH, _CREASE_DARKNESS = 112, 3.0, 0.25, 0.22


def light_surfaces(
    surfaces: Sequence[Surface], matrix: np.ndarray, offset: np.ndarray
) -> list[Surface]:
    """Move surfaces into camera space and shade them, from whichever side shows.

    A face that is turned away is drawn just behind its place. It closes the hole if it is alone,
    and yields to its twin if the file stores both sides. Where glTF says one side only, it goes.
    """
    step = min(_MATERIAL_SETBACK, _ALL_MATERIALS_SETBACK / len(surfaces))
    lit = []
    for rank, surface in enumerate(surfaces):
        triangles = (surface.triangles.reshape(-1, 3) @ matrix + offset).reshape(-1, 3, 3)
        first = triangles[:, 0]
        normals = np.cross(triangles[:, 1] - first, triangles[:, 2] - first)
        is_away = np.einsum("ij,ij->i", normals, first) > 0
        normals = _unit(normals * np.where(is_away, -1, 1)[:, None])[:, None]
        if surface.normals is not None:
            normals = _smoothed(normals, _unit(surface.normals @ matrix))
        brightness = _AMBIENT + np.maximum(normals @ _LIGHTS.T, 0) @ _STRENGTHS
        nearness = triangles @ _LIGHTS[0] + DISTANCE * _LIGHTS[0, 2]
        brightness = (brightness * (1 + _FALLOFF * (nearness - 0.5))).astype(np.float32)
        colours = surface.colours.astype(np.float32)
        colours[..., :3] *= (brightness ** np.float32(1 / GAMMA))[..., None]
        setback = rank * step + is_away * _REVERSED_SETBACK
        triangles *= (1 + setback / DISTANCE)[:, None, None]
        shaded = replace(surface, triangles=triangles, colours=colours)
        lit.append(shaded.only(~is_away) if surface.is_one_sided else shaded)
    return [surface for surface in lit if len(surface.triangles)]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None] + 1e-300)


def _smoothed(of_faces: np.ndarray, of_corners: np.ndarray) -> np.ndarray:
    """The file's normals, on the faces that they agree with: in ShapeNet many are wrong."""
    agreement = (of_faces * of_corners).sum(axis=2, keepdims=True)
    is_trusted = (np.abs(agreement) > _SMOOTH_WITHIN).all(axis=1, keepdims=True)
    return np.where(is_trusted, np.sign(agreement) * of_corners, of_faces)


def darken_creases(pixels: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Shade what lies just behind a nearer part, which flat light leaves without an edge."""
    covered = (depth > 0).astype(np.float32)

    def spread(values: np.ndarray) -> np.ndarray:
        small = cv2.resize(values, (_CREASE_SIDE, _CREASE_SIDE), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(small, (0, 0), _CREASE_BLUR)

    around = cv2.resize(spread(depth) / (spread(covered) + 1e-6), depth.shape)
    sunken = np.clip((depth - around) / _CREASE_DEPTH, 0, 1) * covered
    kept = cv2.blur(1 - _CREASE_DARKNESS * sunken, (3, 3))
    kept[depth == 0] = 1
    return cv2.multiply(pixels, cv2.merge([kept] * 3), dtype=cv2.CV_8U)
