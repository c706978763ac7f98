"""OFF and PLY, where a face starts with its count of corners, made safe for trimesh."""

import re
import struct

import numpy as np

from .polygons import cut_concave
from .textures import Attachments

_OFF_HEADER = re.compile(rb"\s*(C?)OFF\s*(\d+)\s+(\d+).*\n")
# Vertices that start with x, y and z, and then faces that start with their only list.
_PLY_HEADER = re.compile(
    rb"ply\nformat (\w+) .*\nelement vertex (\d+)\n"
    rb"(property \w+ x\nproperty \w+ y\nproperty \w+ z\n(?:property \w+ \w+\n)*)"
    rb"element face (\d+)\nproperty list (\w+) (\w+) \w+\n((?:property \w+ \w+\n)*)(?!property)"
)
# ModelNet often runs the counts on from the word OFF.
_FACE_COUNTS = {".off": rb"OFF\s*\d+\s+(\d+)", ".ply": rb"\nelement face (\d+)"}
_PLY_TYPES = {
    name.encode(): code
    for code, names in {
        "b": "char int8",
        "B": "uchar uint8",
        "h": "short int16",
        "H": "ushort uint16",
        "i": "int int32",
        "I": "uint uint32",
        "f": "float float32",
        "d": "double float64",
    }.items()
    for name in names.split()
}


def prepare_off(content: bytes, attachments: Attachments) -> bytes:
    """Cut concave faces into triangles, and report any colours, which trimesh passes over."""
    content = re.sub(rb"#.*", b"", content)
    if not (header := _OFF_HEADER.match(content)):
        return content
    n_vertices, n_faces = int(header[2]), int(header[3])
    lines = list(filter(bytes.strip, content[header.end() :].splitlines()))
    faces = (line.split() for line in lines[n_vertices : n_vertices + n_faces])
    if header[1] or any(len(face) > 3 + int(face[0]) for face in faces):
        attachments.warn("the colours of an OFF file are not read; export PLY")
    body, n_faces = _cut_text(lines, n_vertices, n_faces)
    return b"OFF\n%d %d 0\n%b" % (n_vertices, n_faces, body)


def prepare_ply(content: bytes) -> bytes:
    """Cut faces into triangles. trimesh reads a binary file only if all have one size."""
    if not (end := re.search(rb"\nend_header *\r?\n", content)):
        return content
    head, body = content[: end.end()], content[end.end() :]
    header = _PLY_HEADER.match(re.sub(rb"(?m)^(comment|obj_info).*\n| *\r", b"", head))
    if not header:
        return content
    if header[1] == b"ascii":
        body, n_faces = _cut_text(body.splitlines(), int(header[2]), int(header[4]))
    else:
        body, n_faces = _cut_binary(body, header)
    return re.sub(rb"\nelement face \d+", b"\nelement face %d" % n_faces, head) + body


def _cut_text(lines: list[bytes], n_vertices: int, n_faces: int) -> tuple[bytes, int]:
    """The lines joined, and the new count of faces."""
    places = range(n_vertices, min(len(lines), n_vertices + n_faces))
    rows = [(at, lines[at].split()) for at in places if not lines[at].startswith(b"3 ")]
    if rows:
        vertices = np.array([line.split()[:3] for line in lines[:n_vertices]], float)
        faces = [list(map(int, words[1 : 1 + int(words[0])])) for _, words in rows]
        for number, triangles in cut_concave(vertices, faces).items():
            (at, words), face = rows[number], faces[number]
            colour = b" ".join(words[1 + len(face) :])
            lines[at] = b"\n".join(
                b"3 %d %d %d %b" % (face[a], face[b], face[c], colour) for a, b, c in triangles
            )
            n_faces += len(triangles) - 1
    return b"\n".join(lines), n_faces


def _cut_binary(body: bytes, header: re.Match[bytes]) -> tuple[bytes, int]:
    order = ">" if b"big" in header[1] else "<"
    n_vertices, n_faces = int(header[2]), int(header[4])
    vertex, extras = ("".join(_PLY_TYPES[t] for t in header[n].split()[1::3]) for n in (3, 7))
    count, index = _PLY_TYPES[header[5]], _PLY_TYPES[header[6]]
    triangle = struct.Struct(f"{order}{count}3{index}{extras}")
    start = at = n_vertices * struct.calcsize(order + vertex)
    if len(body) == start + n_faces * triangle.size:
        return body, n_faces
    faces, colours = [], []
    for _ in range(n_faces):
        [size] = struct.unpack_from(order + count, body, at)
        layout = f"{order}{count}{size}{index}{extras}"
        values = struct.unpack_from(layout, body, at)
        faces.append(values[1 : 1 + size])
        colours.append(values[1 + size :])
        at += struct.calcsize(layout)
    vertices = np.array([row[:3] for row in struct.iter_unpack(order + vertex, body[:start])])
    concave = cut_concave(vertices, faces)
    records = [
        triangle.pack(3, face[a], face[b], face[c], *colour)
        for number, (face, colour) in enumerate(zip(faces, colours, strict=True))
        for a, b, c in concave.get(number) or [[0, n, n + 1] for n in range(1, len(face) - 1)]
    ]
    return b"".join([body[:start], *records, body[at:]]), len(records)


def declared_faces(content: bytes, suffix: str) -> int:
    """The count in the header of an OFF, PLY or binary STL file; otherwise 0."""
    if suffix == ".stl":
        count = int.from_bytes(content[80:84], "little")
        return count if len(content) == 84 + 50 * count else 0
    header = re.sub(rb"#.*", b"", content[:10_000])
    found = re.search(_FACE_COUNTS[suffix], header) if suffix in _FACE_COUNTS else None
    return int(found[1]) if found else 0
