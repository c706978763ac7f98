"""glTF and GLB, posed and painted as a viewer shows them before any animation plays.

trimesh leaves out skins, morphs, instances and sparse or quantised data, all in silence.
"""

import base64
import json
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from trimesh.transformations import quaternion_matrix
lazy import DracoPy

from plumbing import InputError, name_some

from .surfaces import GAMMA, GREY, MAX_TRIANGLES, REPEAT, Surface, as_paint, check_triangles
from .textures import Attachments

Json = dict[str, Any]

_DRACO = "KHR_draco_mesh_compression"
# Those that are followed, and those that only concern gloss and lights, which are never drawn.
_KNOWN = (
    _DRACO,
    "KHR_mesh_quantization",
    "EXT_mesh_gpu_instancing",
    "KHR_texture_transform",
    "EXT_texture_webp",
    "KHR_node_visibility",
    "KHR_materials_",
    "KHR_lights_punctual",
)
_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_GLASS_CLEARNESS = 0.7
_MAX_PARTS = 200_000


def read_gltf(content: bytes, attachments: Attachments, *, grey: bool) -> list[Surface]:
    """A surface for each primitive of the default scene, in the scene's own axes."""
    return list(_File(content, attachments, grey).surfaces())


def _extension(item: Json, name: str) -> Json:
    return dict(item.get("extensions", {}).get(name, {}))


def _pose(translation: Any = (0, 0, 0), rotation: Any = (0, 0, 0, 1), scale: Any = 1) -> np.ndarray:
    matrix = quaternion_matrix(np.roll(rotation, 1))
    matrix[:3, :3] *= scale
    matrix[:3, 3] = translation
    return np.asarray(matrix)


class _File:
    def __init__(self, content: bytes, attachments: Attachments, grey: bool) -> None:
        self._attachments, self._grey, self._packed = attachments, grey, b""
        if content.startswith(b"glTF"):
            (length,) = struct.unpack_from("<I", content, 12)
            content, self._packed = content[20 : 20 + length], content[28 + length :]
        self._json: Json = json.loads(content)
        if self._json.get("asset", {}).get("version", "2")[:1] != "2":
            raise InputError("it is not glTF 2; export it again")
        required = self._json.get("extensionsRequired", ())
        if unknown := [name for name in required if not name.startswith(_KNOWN)]:
            raise InputError(f"it needs {name_some(unknown)}, which is not read; export plain GLB")
        if sum(one["count"] for one in self._json.get("accessors", ())) > 30 * MAX_TRIANGLES:
            raise InputError(f"it declares more data than the limit of {MAX_TRIANGLES:,} faces")
        self._buffer = cache(self._read_buffer)
        for index in range(len(self._json.get("buffers", ()))):
            self._buffer(index)

    def surfaces(self) -> Iterator[Surface]:
        poses, shown = self._walk()
        n_faces = n_parts = 0
        for index in shown:
            node = self._json["nodes"][index]
            mesh = self._json["meshes"][node["mesh"]]
            for primitive in mesh["primitives"]:
                if primitive.get("mode", _TRIANGLES) < _TRIANGLES:
                    self._attachments.warn("its points and lines are not drawn")
                    continue
                if "POSITION" not in primitive["attributes"]:
                    continue
                data, faces = self._geometry(
                    primitive, node.get("weights", mesh.get("weights", ()))
                )
                paint = self._paint(primitive, data, faces)
                if "skin" in node and "JOINTS_0" in data:  # the joints alone place it
                    placements = iter(
                        [self._skinned(self._json["skins"][node["skin"]], data, poses)]
                    )
                else:
                    placements = (poses[index] @ one for one in self._instances(node))
                for pose in placements:
                    n_faces, n_parts = n_faces + len(faces), n_parts + 1
                    check_triangles(n_faces)
                    if n_parts > _MAX_PARTS:
                        raise InputError(f"it has over {_MAX_PARTS:,} parts, the limit")
                    yield _placed(data, faces, pose, paint)

    def _walk(self) -> tuple[dict[int, np.ndarray], list[int]]:
        """Every node's (4, 4) pose, and the nodes whose meshes the scene shows."""
        nodes = self._json.get("nodes", [])
        children = [child for node in nodes for child in node.get("children", ())]
        if len(set(children)) < len(children):
            raise InputError("a node has two parents")
        roots = sorted(set(range(len(nodes))) - set(children))
        scenes = self._json.get("scenes") or [{"nodes": roots}]
        staged = set(scenes[self._json.get("scene", 0)].get("nodes", ()))
        poses, shown = {}, []
        waiting = [(root, np.eye(4), False, True) for root in reversed(roots)]
        while waiting:
            index, above, is_staged, is_visible = waiting.pop()
            node = nodes[index]
            parts = {key: node[key] for key in ("translation", "rotation", "scale") if key in node}
            own = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else _pose(**parts)
            poses[index] = above @ own
            is_staged |= index in staged
            is_visible &= _extension(node, "KHR_node_visibility").get("visible", True)
            if is_staged and is_visible and "mesh" in node:
                shown.append(index)
            below = reversed(node.get("children", ()))
            waiting += [(child, poses[index], is_staged, is_visible) for child in below]
        return poses, shown

    def _instances(self, node: Json) -> Iterator[np.ndarray]:
        attributes = _extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
        names = [name for name in ("TRANSLATION", "ROTATION", "SCALE") if name in attributes]
        if not names:
            yield np.eye(4)
        for values in zip(*(self._read(attributes[name]) for name in names), strict=True):
            yield _pose(**dict(zip(map(str.lower, names), values, strict=True)))

    def _skinned(self, skin: Json, data: Json, poses: dict[int, np.ndarray]) -> np.ndarray:
        """A pose for each vertex: its joints', mixed by their weights."""
        joints = np.array([poses[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            binding = self._read(skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2)
            joints = joints @ binding[: len(joints)]
        sets = [name[6:] for name in data if name.startswith("JOINTS_")]
        which, weights = (
            np.hstack([data[kind + n] for n in sets]) for kind in ("JOINTS", "WEIGHTS")
        )
        weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        mixed = np.zeros((len(which), 4, 4))
        for joint, weight in zip(which.T.astype(int), weights.T, strict=True):
            mixed += joints[np.where(weight > 0, joint, 0)] * weight[:, None, None]
        return mixed

    def _geometry(self, primitive: Json, weights: list[float]) -> tuple[Json, np.ndarray]:
        """Each attribute's values after morphing, and the (n, 3) faces."""
        data, corners = {}, None
        if draco := _extension(primitive, _DRACO):
            decoded = DracoPy.decode(bytes(self._view(draco["bufferView"])))
            by_id = {one["unique_id"]: one["data"] for one in decoded.attributes}
            for name, number in draco["attributes"].items():
                accessor = self._json["accessors"][primitive["attributes"][name]]
                data[name] = _as_numbers(by_id[number], accessor)
            corners = np.ravel(decoded.faces)
        elif "indices" in primitive:
            corners = self._read(primitive["indices"]).ravel()
        data |= {n: self._read(at) for n, at in primitive["attributes"].items() if n not in data}
        for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
            for name in target.keys() & {"POSITION", "NORMAL"} & data.keys() if weight else ():
                data[name] = data[name] + weight * self._read(target[name])
        corners = np.arange(len(data["POSITION"])) if corners is None else corners.astype(int)
        mode, at = _TRIANGLES if draco else primitive.get("mode"), np.arange(len(corners) - 2)
        if mode == _STRIP:
            return data, corners[np.column_stack([at, at + 1 + at % 2, at + 2 - at % 2])]
        if mode == _FAN:
            return data, corners[np.column_stack([at + 1, at + 2, 0 * at])]
        return data, corners[: len(corners) // 3 * 3].reshape(-1, 3)

    def _paint(self, primitive: Json, data: Json, faces: np.ndarray) -> Json:
        """The fields of a Surface that its material decides."""
        material = self._json["materials"][primitive["material"]] if "material" in primitive else {}
        base = material.get("pbrMetallicRoughness", {})
        older = _extension(material, "KHR_materials_pbrSpecularGlossiness")
        factor = older.get("diffuseFactor", base.get("baseColorFactor", [1, 1, 1, 1]))
        picture = older.get("diffuseTexture", base.get("baseColorTexture"))
        colours = np.array(factor, float)
        if "COLOR_0" in data:
            tints = data["COLOR_0"]
            colours = colours * np.hstack([tints, np.ones((len(tints), 4 - tints.shape[1]))])[faces]
        glow = material.get("emissiveFactor", (0, 0, 0))
        if "emissiveTexture" not in material:
            colours[..., :3] += 0 if picture else glow
        elif any(glow) and max(factor[:3]) < 0.05:  # scans are often lit by their own picture alone
            picture, colours[..., :3] = material["emissiveTexture"], glow
        colours[..., :3] = colours[..., :3].clip(0, 1) ** (1 / GAMMA)

        mode, cutoff = material.get("alphaMode", "OPAQUE"), material.get("alphaCutoff", 0.5)
        paint: Json = {"is_one_sided": not material.get("doubleSided", False)}
        if picture and not (self._grey and mode == "OPAQUE"):
            least = {"OPAQUE": 0, "MASK": cutoff / max(factor[3], 1e-9)}.get(mode)
            paint |= self._texture(picture, data, faces, least)
        if mode != "BLEND":
            is_cut = mode == "MASK" and "texture" not in paint
            colours[..., 3] = colours[..., 3] >= cutoff if is_cut else 1
        glass = _extension(material, "KHR_materials_transmission").get("transmissionFactor", 0)
        colours[..., 3] *= 1 - _GLASS_CLEARNESS * glass
        if "texture" not in paint:
            is_bare = not material and "COLOR_0" not in data
            colours = as_paint(np.array(GREY) if is_bare else colours)
        return paint | {"colours": np.broadcast_to(colours, (*faces.shape, 4))}

    def _texture(self, use: Json, data: Json, faces: np.ndarray, cutoff: float | None) -> Json:
        texture = self._json["textures"][use["index"]]
        source = _extension(texture, "EXT_texture_webp").get("source", texture.get("source"))
        moved = _extension(use, "KHR_texture_transform")
        uv = data.get(f"TEXCOORD_{moved.get('texCoord', use.get('texCoord', 0))}")
        if source is None or uv is None:
            self._attachments.warn("a texture has no readable image or no texture coordinates")
            return {}
        image = self._json["images"][source]
        uri = image.get("uri", "data:")
        pixels = self._attachments.texture(
            f"texture {source}" if uri.startswith("data:") else uri,
            lambda: self._fetch(uri) if "uri" in image else bytes(self._view(image["bufferView"])),
            cutoff,
        )
        if pixels is None:
            return {}
        cos, sin = np.cos(moved.get("rotation", 0)), np.sin(moved.get("rotation", 0))
        uv = (uv * moved.get("scale", 1)) @ [[cos, -sin], [sin, cos]] + moved.get("offset", 0)
        sampler = self._json["samplers"][texture["sampler"]] if "sampler" in texture else {}
        wrap = sampler.get("wrapS", REPEAT), sampler.get("wrapT", REPEAT)
        return {"texture": pixels, "uv": (uv * [1, -1] + [0, 1])[faces], "wrap": wrap}

    def _read(self, index: int) -> np.ndarray:
        """An accessor, as (count, width) float."""
        accessor = self._json["accessors"][index]
        shape, kind = (accessor["count"], _WIDTHS[accessor["type"]]), accessor["componentType"]
        has_view = "bufferView" in accessor
        values = self._array(accessor, shape, kind) if has_view else np.zeros(shape, _TYPES[kind])
        if sparse := accessor.get("sparse"):
            rows = self._array(
                sparse["indices"], (sparse["count"], 1), sparse["indices"]["componentType"]
            )
            values = values.copy()
            values[rows.ravel()] = self._array(sparse["values"], (len(rows), shape[1]), kind)
        return _as_numbers(values, accessor)

    def _array(self, place: Json, shape: tuple[int, int], kind: int) -> np.ndarray:
        dtype, view = np.dtype(_TYPES[kind]), place["bufferView"]
        stride = self._json["bufferViews"][view].get("byteStride") or dtype.itemsize * shape[1]
        start = place.get("byteOffset", 0)
        return np.ndarray(shape, dtype, self._view(view), start, (stride, dtype.itemsize))

    def _view(self, index: int) -> memoryview:
        view = self._json["bufferViews"][index]
        content = memoryview(self._buffer(view["buffer"]))[view.get("byteOffset", 0) :]
        if len(content) < view["byteLength"]:
            raise InputError("it is cut short")
        return content[: view["byteLength"]]

    def _read_buffer(self, index: int) -> bytes:
        uri = self._json["buffers"][index].get("uri")
        return self._fetch(uri) if uri else self._packed

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return self._attachments[uri]


def _as_numbers(values: np.ndarray, accessor: Json) -> np.ndarray:
    if accessor.get("normalized") and values.dtype.kind in "iu":
        return np.maximum(values / np.iinfo(_TYPES[accessor["componentType"]]).max, -1)
    return values.astype(float)


def _placed(data: Json, faces: np.ndarray, pose: np.ndarray, paint: Json) -> Surface:
    """`pose` is (4, 4), or one of those for each vertex."""
    linear = pose[..., :3, :3]
    corners = {
        "triangles": np.einsum("...ij,...j->...i", linear, data["POSITION"]) + pose[..., :3, 3]
    }
    if "NORMAL" in data:
        # The cofactors turn normals as the inverse would, and exist for a flattened part too.
        cofactors = np.cross(np.roll(linear, -1, axis=-2), np.roll(linear, -2, axis=-2))
        corners["normals"] = np.einsum("...ij,...j->...i", cofactors, data["NORMAL"])
    fields = {name: values[faces] for name, values in corners.items()} | paint
    if np.median(np.linalg.det(linear)) < 0:  # a mirrored copy would otherwise be inside out
        turned = fields.keys() & {"triangles", "normals", "colours", "uv"}
        fields |= {name: fields[name][:, ::-1] for name in turned}
    return Surface(**fields)
