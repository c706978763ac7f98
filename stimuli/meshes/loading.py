"""A mesh file as surfaces: triangles with a colour at each corner, and perhaps a texture."""

import io
import logging
import warnings
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial

from plumbing import InputError

from ..own_folder import OwnFolder
from .counted_faces import prepare_off, prepare_ply
from .gltf import check_gltf
from .limits import check_triangles, declared_faces
from .textures import Attachments, decode_texture
from .wavefront import prepare_obj

GREY = (0.72, 0.72, 0.72, 1.0)
GAMMA = 2.2
_DARKEST, _LIGHTEST = 0.12, 0.91

logging.getLogger("trimesh").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Surface:
    """The triangles of one material."""

    triangles: np.ndarray  # (n, 3, 3), counter-clockwise from the front
    colours: np.ndarray  # (n, 3, 4) sRGB and alpha, 0 to 1
    uv: np.ndarray | None = None  # (n, 3, 2)
    texture: np.ndarray | None = None  # uint8 (h, w, 4)
    normals: np.ndarray | None = None  # (n, 3, 3), of any length, where the file has them

    @property
    def is_see_through(self) -> bool:
        has_holes = self.texture is not None and self.texture[..., 3].min() < 255
        return bool(has_holes or self.colours[..., 3].min() < 1)


def load_surfaces(
    folder: OwnFolder, suffix: str, *, grey: bool = False
) -> tuple[list[Surface], list[str]]:
    """The surfaces in the file's own axes, and a warning for each colour or texture lost."""
    attachments = Attachments(folder)
    content = folder.read()
    if not content.strip():
        raise InputError("the file is empty")
    if content.startswith(b"version https://git-lfs"):
        raise InputError("the file is a Git LFS pointer; fetch it with `git lfs pull`")
    is_gltf = suffix in (".glb", ".gltf")
    n_textured = check_gltf(content, attachments) if is_gltf else 0
    meshes = _parse(content, suffix, attachments, grey)
    painter = _Painter(attachments, is_gltf)
    has_normals = b"\nvn " in content if suffix == ".obj" else is_gltf and b'"NORMAL"' in content
    surfaces = []
    for pose, mesh in meshes:
        # A mirrored copy would otherwise be inside out.
        faces = np.asarray(mesh.faces)[:, :: -1 if np.linalg.det(pose[:3, :3]) < 0 else 1]
        triangles = (np.asarray(mesh.vertices) @ pose[:3, :3].T + pose[:3, 3])[faces]
        if not np.isfinite(triangles).all():
            raise InputError("some of its coordinates are not numbers")
        # A face with no area shows nothing, yet a stray corner of one would set the frame.
        has_area = np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)).any(axis=1)
        if not has_area.any():
            continue
        kept = np.flatnonzero(has_area)
        faces, triangles = faces[kept], triangles[kept]
        colours, uv, texture = (GREY, None, None) if grey else painter.paint(mesh, faces, kept)
        colours = _as_paint(np.asarray(colours)) if texture is None else colours
        colours = np.broadcast_to(colours, (*faces.shape, 4))
        normals = (
            (mesh.vertex_normals @ np.linalg.pinv(pose[:3, :3]))[faces] if has_normals else None
        )
        surfaces.append(Surface(triangles, colours, uv, texture, normals))
    if not surfaces:
        raise InputError("none of its faces has any area")
    materials = (getattr(mesh.visual, "material", None) for _, mesh in meshes)
    textured = {id(m) for m in materials if getattr(m, "baseColorTexture", None) is not None}
    if len(textured) < n_textured and not attachments.warnings:
        attachments.warn("a texture is not a readable image")
    return surfaces, [] if grey else attachments.warnings


def _parse(
    content: bytes, suffix: str, attachments: Attachments, grey: bool
) -> list[tuple[np.ndarray, Any]]:
    """Each of trimesh's meshes, with its (4, 4) pose."""
    n_declared = declared_faces(content, suffix)
    check_triangles(n_declared)
    if suffix == ".obj":
        content = prepare_obj(content, attachments)
    elif suffix == ".off":
        content = prepare_off(content, attachments)
    elif suffix == ".ply":
        content = prepare_ply(content)
    resolver: Any = attachments  # trimesh only ever calls `get` and `[]`
    with warnings.catch_warnings(action="ignore"):
        scene = trimesh.load_scene(
            io.BytesIO(content), suffix[1:], resolver, process=False, skip_materials=grey
        )
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    meshes = [(pose, scene.geometry[name]) for pose, name in placed]
    meshes = [(pose, mesh) for pose, mesh in meshes if len(getattr(mesh, "faces", ()))]
    if not meshes:
        raise InputError("it has no faces")
    n_faces = sum(len(mesh.faces) for _, mesh in meshes)
    check_triangles(n_faces)
    if n_faces < n_declared:
        raise InputError(f"it is cut short, with {n_faces:,} of its {n_declared:,} faces")
    return meshes


def _as_paint(rgba: np.ndarray) -> np.ndarray:
    """Pure black would show no shape, and pure white would merge with the ground."""
    rgb = np.hypot(_LIGHTEST * rgba[..., :3], _DARKEST)
    return np.concatenate([rgb, rgba[..., 3:]], axis=-1)


class _Painter:
    """Finds the colours of meshes, decoding each texture once."""

    def __init__(self, attachments: Attachments, is_linear: bool) -> None:
        self._attachments = attachments
        self._exponent = np.array([1 / GAMMA] * 3 + [1]) if is_linear else 1.0
        self._textures: dict[object, np.ndarray | None] = {}

    def paint(self, mesh: Any, faces: np.ndarray, rows: np.ndarray) -> tuple[Any, Any, Any]:
        """For `faces`, which are those `rows` of the mesh's: colours that broadcast to (n, 3, 4),
        texture coordinates, and the texture.
        """
        visual = mesh.visual
        if visual.kind == "vertex":
            return self._opaque(visual.vertex_colors)[faces], None, None
        if visual.kind == "face":
            return self._opaque(visual.face_colors)[rows, None], None, None
        if visual.kind != "texture":
            return GREY, None, None
        material = visual.material
        # trimesh keeps glTF's vertex colours with the visual, and OBJ's with the mesh.
        tints = visual.vertex_attributes.get("color", mesh.vertex_attributes.get("color"))
        if isinstance(material, PBRMaterial):
            has_alpha = material.alphaMode in ("BLEND", "MASK")
            texture = self._texture(material.baseColorTexture, visual.uv, has_alpha)
            factor = [255] * 4 if material.baseColorFactor is None else material.baseColorFactor
            colours = self._opaque(factor)
            colours[3] = factor[3] / 255 if material.alphaMode == "BLEND" else 1
        else:
            # Without a file, the image is trimesh's own placeholder.
            is_real = material.image is not None and material.image.format
            texture = self._texture(material.image if is_real else None, visual.uv, True)
            plain = np.array(GREY) if tints is None else np.ones(4)
            colours = self._opaque(material.diffuse) if "kd" in material.kwargs else plain
            if texture is not None:
                # Kd beside map_Kd is often black, and modellers ignore it.
                colours, tints = np.ones(4), None
            colours[3] = self._opacity(material)
        if tints is not None:
            colours = colours * self._opaque(tints)[faces]
        return colours, None if texture is None else np.asarray(visual.uv)[faces], texture

    def _opacity(self, material: Any) -> float:
        opacity = float(material.kwargs.get("d", [1])[-1])
        if opacity > 0:
            return min(opacity, 1)
        # Some exporters write the transparency in place of the opacity.
        self._attachments.warn("a material that is marked invisible (d 0) was drawn solid")
        return 1

    def _opaque(self, colours: Any) -> np.ndarray:
        rgba = trimesh.visual.color.to_rgba(colours) / 255
        rgba[..., 3] = 1
        return np.asarray(rgba**self._exponent)

    def _texture(self, image: Any, uv: Any, has_alpha: bool) -> np.ndarray | None:
        if image is None:
            return None
        if uv is None:
            name = image.info.get("file_path", "a texture")
            self._attachments.warn(f"{name} is on faces that have no texture coordinates")
            return None
        key = (image.info.get("file_path", id(image)), has_alpha)
        if key not in self._textures:
            try:
                levels = _as_paint(np.linspace([0, 0, 0, 0 if has_alpha else 1], 1, 256))
                table = np.rint(255 * levels).astype(np.uint8)[None]
                self._textures[key] = cv2.LUT(decode_texture(image), table)
            except InputError as error:
                self._attachments.warn(str(error))
                self._textures[key] = None
        return self._textures[key]
