"""What a glTF file's header promises, checked where trimesh would go on in silence."""

import json
from typing import Any

from plumbing import InputError

from .limits import MAX_TRIANGLES
from .textures import Attachments

_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
_TRIANGLE_FAN = 6


def check_gltf(content: bytes, attachments: Attachments) -> int:
    """Refuse what cannot be drawn whole, and count the materials in use that have a texture."""
    if content.startswith(b"glTF"):
        content = content[20 : 20 + int.from_bytes(content[12:16], "little")]
    header: dict[str, Any] = json.loads(content)
    if compressions := _COMPRESSIONS.intersection(header.get("extensionsRequired", ())):
        raise InputError(f"it is compressed ({min(compressions)}); export it uncompressed")
    accessors = header.get("accessors", ())
    if sum(accessor["count"] for accessor in accessors) > 30 * MAX_TRIANGLES:
        raise InputError(f"it declares more data than the limit of {MAX_TRIANGLES:,} faces needs")
    primitives = [p for mesh in header.get("meshes", ()) for p in mesh["primitives"]]
    if any(primitive.get("mode") == _TRIANGLE_FAN for primitive in primitives):
        raise InputError("it has triangle fans; export it as triangles")
    if any("sparse" in accessors[p["attributes"].get("POSITION", 0)] for p in primitives):
        raise InputError("it has sparse positions; export it without sparse accessors")
    used = {primitive["material"] for primitive in primitives if "material" in primitive}
    materials = (header["materials"][at].get("pbrMetallicRoughness", {}) for at in used)
    textures = [m["baseColorTexture"] for m in materials if "baseColorTexture" in m]
    if any(
        t.get("texCoord") or "KHR_texture_transform" in t.get("extensions", ()) for t in textures
    ):
        attachments.warn("a texture's transform or second set of coordinates was not applied")
    return len(textures)
