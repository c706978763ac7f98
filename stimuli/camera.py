"""Where the camera stands, and how every object is centred and scaled before it.

Objects stand with +Y up and face +Z. The camera sits at the origin of its own space and looks
along -Z, with +Y up.
"""

from dataclasses import dataclass

import numpy as np

FIELD_OF_VIEW = np.radians(24.0)
# An object of radius 1 fills the frame from here, but for a thin margin.
DISTANCE = 1.04 / np.sin(FIELD_OF_VIEW / 2)


@dataclass(frozen=True)
class View:
    """Degrees round from the object's front, and above the horizon."""

    azimuth: float = 30.0
    elevation: float = 20.0

    @property
    def rotation(self) -> np.ndarray:
        """(3, 3), whose rows are the camera's right, up and backward directions."""
        turn, tilt = np.radians([self.azimuth, self.elevation])
        backward = [np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)]
        right = [np.cos(turn), 0.0, -np.sin(turn)]
        return np.array([right, np.cross(backward, right), backward])


def frame_object(vertices: np.ndarray, view: View) -> tuple[np.ndarray, np.ndarray]:
    """The `matrix` and `offset` for which `vertices @ matrix + offset` is in camera space.

    The object is scaled to radius 1, alike in every view, and its outline is centred.
    """
    centre = _middle(vertices)
    radius = np.sqrt(np.einsum("ij,ij->i", *[vertices - centre] * 2).max())
    matrix = view.rotation.T / radius
    offset = np.array([0.0, 0.0, -DISTANCE]) - centre @ matrix
    # Near and far points shift unequally in perspective, so a second pass refines the first.
    for _ in range(2):
        placed = vertices @ matrix + offset
        slopes = placed[:, :2] / -placed[:, 2:]
        offset[:2] -= DISTANCE * _middle(slopes)
    return matrix, offset


def _middle(points: np.ndarray) -> np.ndarray:
    # A column at a time, which NumPy does many times faster than along axis 0.
    return np.array([(column.min() + column.max()) / 2 for column in points.T])


def project(points: np.ndarray) -> np.ndarray:
    """Camera space (n, 3) to the picture (n, 2): 0 to 1, y downward."""
    slopes = points[:, :2] / -points[:, 2:]
    return 0.5 + slopes * [1, -1] / (2 * np.tan(FIELD_OF_VIEW / 2))
