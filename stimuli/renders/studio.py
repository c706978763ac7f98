"""One OpenGL context, reused for every mesh. PYOPENGL_PLATFORM must be set before the import."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
import pyrender
from OpenGL import GL

from plumbing import InputError

from ..camera import DISTANCE, FIELD_OF_VIEW, frame_object
from ..layouts import Orientation
from ..meshes.surfaces import Surface
from .settings import RenderSettings, shrink
from .shading import darken_creases, light_surfaces

_FARTHEST, _NEAREST = DISTANCE + 1.1, DISTANCE - 1.1
_SMOOTH_SIZE = 400
_FILTER_WIDTH = 0.5  # pixels; takes off the steps that four samples leave on an edge


class Studio:
    def __init__(self, settings: RenderSettings, platform: str) -> None:
        self._settings = settings
        # pyrender takes four samples a pixel, except under OSMesa. Small pictures need more.
        side = settings.size * (2 if platform == "osmesa" or settings.size < _SMOOTH_SIZE else 1)
        self._renderer = pyrender.OffscreenRenderer(side, side)
        self._scene = pyrender.Scene(bg_color=[1.0, 1.0, 1.0, 1.0])
        self._scene.add(pyrender.PerspectiveCamera(FIELD_OF_VIEW, _NEAREST, _FARTHEST, 1.0))
        names = (GL.glGetString(name).decode() for name in (GL.GL_RENDERER, GL.GL_VERSION))
        self.driver = f"{platform}: {', '.join(names)}"

    def photograph(
        self, surfaces: Sequence[Surface], orientation: Orientation
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """uint8 RGB for each view, and the first view's heights: 0 on the ground, 1 nearest."""
        rotation = orientation.rotation
        corners = np.concatenate([surface.triangles.reshape(-1, 3) for surface in surfaces])
        corners = corners @ rotation
        pictures: list[np.ndarray] = []
        for view in self._settings.cameras:
            matrix, offset = frame_object(corners, view)
            pixels, depth = self._draw(light_surfaces(surfaces, rotation @ matrix, offset))
            if not pictures:
                if pixels.min() > 250:
                    raise InputError(
                        "nothing of it shows: it is too thin, transparent or turned away"
                    )
                heights = (_FARTHEST - depth) * (depth > 0) / (_FARTHEST - _NEAREST)
            softened = cv2.GaussianBlur(darken_creases(pixels, depth), (3, 3), _FILTER_WIDTH)
            pictures.append(shrink(softened, self._settings.size))
        return pictures, heights.astype(np.float32)

    def _draw(self, surfaces: Sequence[Surface]) -> tuple[np.ndarray, np.ndarray]:
        groups = defaultdict(list)
        for surface in surfaces:
            groups[surface.is_see_through, id(surface.texture), surface.wrap].append(surface)
        if not groups:
            side = self._renderer.viewport_width
            return np.full((side, side, 3), 255, np.uint8), np.zeros((side, side), np.float32)
        solid_first = sorted(groups, key=lambda key: key[0])
        mesh = pyrender.Mesh([_primitive(groups[key], key[0]) for key in solid_first])
        node = self._scene.add(mesh)
        try:
            pixels, depth = self._renderer.render(self._scene, pyrender.RenderFlags.FLAT)
        finally:
            self._scene.remove_node(node)
        return np.ascontiguousarray(pixels), np.ascontiguousarray(depth, np.float32)


def _primitive(surfaces: Sequence[Surface], is_see_through: bool) -> pyrender.Primitive:
    """Surfaces that share a texture, or have none, as one call to the driver."""
    triangles = np.concatenate([surface.triangles for surface in surfaces])
    order = np.argsort(triangles[..., 2].sum(axis=1)) if is_see_through else slice(None)
    colours = np.concatenate([surface.colours for surface in surfaces])
    uv = [surface.uv for surface in surfaces if surface.uv is not None]
    pixels, (across, down) = surfaces[0].texture, surfaces[0].wrap
    sampler = pyrender.Sampler(wrapS=across, wrapT=down)
    texture = None if pixels is None else pyrender.Texture(None, sampler, pixels, "RGBA")
    return pyrender.Primitive(
        positions=triangles[order].reshape(-1, 3),
        color_0=colours[order].reshape(-1, 4),
        texcoord_0=np.concatenate(uv)[order].reshape(-1, 2) if uv else None,
        material=pyrender.MetallicRoughnessMaterial(
            baseColorTexture=texture,
            alphaMode="BLEND" if is_see_through else "OPAQUE",
            doubleSided=True,
        ),
    )
