"""A mesh file as surfaces. trimesh parses every format but glTF."""

import io
import logging
import warnings
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh

from plumbing import InputError

from ..own_folder import OwnFolder
from .counted_faces import declared_faces, prepare_off, prepare_ply
from .gltf import read_gltf
from .surfaces import GREY, Surface, as_paint, check_triangles
from .textures import Attachments
from .wavefront import prepare_obj

logging.getLogger("trimesh").setLevel(logging.CRITICAL)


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
    if suffix in (".glb", ".gltf"):
        found = read_gltf(content, attachments, grey=grey)
    else:
        has_normals = suffix == ".obj" and b"\nvn " in content
        meshes = _parse(content, suffix, attachments)
        found = [_surface(mesh, attachments, has_normals, grey) for mesh in meshes]
    if not found:
        raise InputError("it has no faces")
    surfaces = [one for one in map(Surface.visible, found) if len(one.triangles)]
    if not surfaces:
        raise InputError("none of its faces has any area or opacity")
    return (_in_grey(surfaces), []) if grey else (surfaces, attachments.warnings)


def _in_grey(surfaces: list[Surface]) -> list[Surface]:
    """One solid colour. What a texture cuts out is part of the shape, so it stays cut out."""
    textures = {id(one.texture): one.texture for one in surfaces}

    @cache
    def stencil(key: int) -> np.ndarray | None:
        texture = textures[key]
        if texture is None or texture[..., 3].min() > 0:
            return None
        return np.where(
            texture[..., 3:] > 127, np.uint8(255), np.array([255, 255, 255, 0], np.uint8)
        )

    return [
        replace(
            one,
            colours=np.broadcast_to(as_paint(np.array(GREY)), one.colours.shape),
            texture=(texture := stencil(id(one.texture))),
            uv=None if texture is None else one.uv,
        )
        for one in surfaces
    ]


def _parse(content: bytes, suffix: str, attachments: Attachments) -> list[Any]:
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
        scene = trimesh.load_scene(io.BytesIO(content), suffix[1:], resolver, process=False)
    meshes = [scene.geometry[scene.graph[node][1]] for node in scene.graph.nodes_geometry]
    meshes = [mesh for mesh in meshes if len(getattr(mesh, "faces", ()))]
    n_faces = sum(len(mesh.faces) for mesh in meshes)
    check_triangles(n_faces)
    if 0 < n_faces < n_declared:
        raise InputError(f"it is cut short, with {n_faces:,} of its {n_declared:,} faces")
    return meshes


def _surface(mesh: Any, attachments: Attachments, has_normals: bool, grey: bool) -> Surface:
    faces, visual = np.asarray(mesh.faces), mesh.visual
    colours, uv, texture = as_paint(np.array(GREY)), None, None
    if visual.kind == "vertex":
        colours = as_paint(_opaque(visual.vertex_colors))[faces]
    elif visual.kind == "face":
        colours = as_paint(_opaque(visual.face_colors))[:, None]
    elif visual.kind == "texture":
        colours, uv, texture = _paint(mesh, attachments, grey)
    normals = mesh.vertex_normals[faces] if has_normals else None
    colours = np.broadcast_to(colours, (*faces.shape, 4))
    return Surface(np.asarray(mesh.vertices)[faces], colours, uv, texture, normals)


def _paint(mesh: Any, attachments: Attachments, grey: bool) -> tuple[np.ndarray, Any, Any]:
    """A material's colours, texture coordinates and texture. The keys are `prepare_obj`'s."""
    said, uv = mesh.visual.material.kwargs, mesh.visual.uv
    names = {key: unquote(said[key][0]) for key in ("texture", "cutout") if key in said}
    if attachments.loose_image:
        names = {"texture": attachments.loose_image}
    texture = attachments.texture(names["texture"]) if "texture" in names and not grey else None
    if uv is None:
        if texture is not None or "cutout" in names:
            attachments.warn(f"{min(names.values())} is on faces that have no texture coordinates")
        names, texture = {}, None
    tints = mesh.vertex_attributes.get("color")
    # Kd beside map_Kd is often black, and modellers ignore it.
    colours = np.ones(4)
    if texture is None:
        plain = GREY[:3] if tints is None else (1, 1, 1)
        colours[:3] = np.array(said.get("colour", plain), float).clip(0, 1)
        colours = as_paint(colours if tints is None else colours * _opaque(tints)[mesh.faces])
    opacity = float(said.get("opacity", [1])[0])
    if opacity <= 0:  # some exporters write the transparency in place of the opacity
        attachments.warn("a material that is marked invisible (d 0 or Tr 1) was drawn solid")
    colours[..., 3] = opacity if 0 < opacity < 1 else 1
    if "cutout" in names:
        texture = attachments.with_opacity(texture, names["cutout"])
    if texture is None:
        return colours, None, None
    scale, offset = (np.array(said.get(k, v), float) for k, v in (("scale", 1), ("offset", 0)))
    return colours, (np.asarray(uv) * scale + offset)[mesh.faces], texture


def _opaque(colours: Any) -> np.ndarray:
    rgba = trimesh.visual.color.to_rgba(colours) / 255
    rgba[..., 3] = 1
    return np.asarray(rgba)
