"""How large a mesh may be, and how large it says that it is."""

import re

from plumbing import InputError

MAX_TRIANGLES = 2_000_000
MAX_TEXTURE_SIDE = 8192

# ModelNet often runs the counts on from the word OFF.
_FACE_COUNTS = {".off": rb"OFF\s*\d+\s+(\d+)", ".ply": rb"\nelement face (\d+)"}


def check_triangles(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise InputError(f"it has {count:,} faces, over the limit of {MAX_TRIANGLES:,}")


def declared_faces(content: bytes, suffix: str) -> int:
    """The count in the header of an OFF, PLY or binary STL file; otherwise 0."""
    if suffix == ".stl":
        count = int.from_bytes(content[80:84], "little")
        return count if len(content) == 84 + 50 * count else 0
    header = re.sub(rb"#.*", b"", content[:10_000])
    found = re.search(_FACE_COUNTS[suffix], header) if suffix in _FACE_COUNTS else None
    return int(found[1]) if found else 0
