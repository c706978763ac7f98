"""OBJ and MTL text, rewritten into the subset that trimesh reads without loss."""

import posixpath
import re
from itertools import takewhile
from urllib.parse import quote

import numpy as np

from plumbing import InputError

from .polygons import cut_concave
from .surfaces import check_triangles
from .textures import Attachments

_LIBRARY = "<materials>"
_UNMAPPED_FACE = re.compile(r"\nf +\d+(?: |//).*")
_POLYGON = re.compile(r"\nf((?: ++\S++){4,})")
_COLOURED_VERTEX = re.compile(r"(\nv(?: +\S+){3})((?: +\S+){3})")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MAP_OPTIONS = re.compile(r"(?:-[a-z]+(?: +(?:on|off|[-+.\d]+|[rgbmlz])(?= ))+ +)*")


def prepare_obj(content: bytes, attachments: Attachments) -> bytes:
    """Join the material libraries into one, and make indices absolute and spacing plain."""
    text = _plain_lines(content)
    check_triangles(text.count("\nf "))
    if re.search(r"\nf [^\n-]*-", text):
        text = _with_absolute_indices(text)
    if _POLYGON.search(text):
        text = _with_concave_faces_cut(text)
    if _COLOURED_VERTEX.match(text, text.find("\nv ")):
        text = _with_colours_up_to_one(text)
    libraries = {}
    for line in re.findall(r"\nmtllib (.*\S)", text):
        # One line may name several libraries, and a name may hold spaces.
        for name in re.split(r"(?i)(?<=\.mtl) +", line.strip()):
            try:
                libraries[name] = _prepare_mtl(name, attachments)
            except InputError:
                libraries[name] = ""  # already noted
    library = "\n".join(libraries.values())
    undefined = _names("usemtl", text) - _names("newmtl", library) - {"(null)", "None"}
    if undefined and all(libraries.values()):
        attachments.warn(f"material {min(undefined)} is used but not defined")
    if re.search("\n(texture|cutout) ", library) and _UNMAPPED_FACE.search(text):
        text, library = _with_unmapped_faces_apart(text, library)
    attachments.supplied[_LIBRARY] = library.encode()
    return f"mtllib {_LIBRARY}{text}".encode()


def _plain_lines(content: bytes) -> str:
    text = "\n" + content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\\\n", " ").replace("\t", " ")
    return re.sub(r"\n +", "\n", re.sub(r" # .*", "", text))


def _names(keyword: str, text: str) -> set[str]:
    return {" ".join(name.split()) for name in re.findall(rf"\n{keyword} (.*\S)", text)}


def _prepare_mtl(name: str, attachments: Attachments) -> str:
    """What is drawn, under keys that trimesh leaves alone: one bad line costs it every material."""
    lines = [""]
    for block in re.split(r"(?i)\nnewmtl +", _plain_lines(attachments[name]))[1:]:
        title, _, body = block.partition("\n")
        said = {key.lower(): rest for key, rest in re.findall(r"(?m)^(\w+) +(.*\S)", body)}
        lines.append(f"newmtl {title}")
        if colour := _numbers(said.get("kd", "")):
            lines.append("colour {} {} {}".format(*colour * 3))
        elif "kd" in said:
            attachments.warn(f"the colour of material {title.strip()} is not red, green and blue")
        opacity = _numbers(said.get("d", "")) or [1 - n for n in _numbers(said.get("tr", ""))]
        lines += [f"opacity {value}" for value in opacity[:1]]
        for key, role in (("map_d", "cutout"), ("map_kd", "texture")):
            if options := key in said and _MAP_OPTIONS.match(said[key]):
                file = posixpath.join(posixpath.dirname(name), said[key][options.end() :])
                lines.append(f"{role} {quote(file)}")
                for flag, row in re.findall(r"-([so])((?: +-?[.\d]+)+)", options[0]):
                    u, v, *_ = *_numbers(row), int(flag == "s")
                    lines.append(f"{'scale' if flag == 's' else 'offset'} {u} {v}")
    return "\n".join(lines)


def _numbers(text: str) -> list[float]:
    words = text.removeprefix("-halo").replace(",", ".").split()
    return [float(word) for word in takewhile(_NUMBER.fullmatch, words)]


def _with_unmapped_faces_apart(text: str, library: str) -> tuple[str, str]:
    """One face without texture coordinates would cost its whole material the texture."""
    head, *runs = text.split("\nusemtl ")
    unmapped = (
        "<unmapped>" + run.partition("\n")[0].strip() + "".join(_UNMAPPED_FACE.findall(run))
        for run in runs
    )
    runs = [*(_UNMAPPED_FACE.sub("", run) for run in runs), *unmapped]
    copies = re.sub(r"\nnewmtl +", "\nnewmtl <unmapped>", library)
    return "\nusemtl ".join([head, *runs]) + "\n", library + copies


def _with_concave_faces_cut(text: str) -> str:
    vertices = np.array(re.findall(r"\nv +(\S+) +(\S+) +(\S+)", text), float)
    pieces = _POLYGON.split(text)
    polygons = pieces[1::2]
    faces = [[int(corner.partition("/")[0]) - 1 for corner in one.split()] for one in polygons]
    for number, triangles in cut_concave(vertices, faces).items():
        corners = polygons[number].split()
        rows = (" ".join(corners[at] for at in triangle) for triangle in triangles)
        polygons[number] = " " + "\nf ".join(rows)
    pieces[1::2] = ["\nf" + polygon for polygon in polygons]
    return "".join(pieces)


def _with_colours_up_to_one(text: str) -> str:
    """Scanners write vertex colours up to 255, which trimesh would take for white."""
    pieces = _COLOURED_VERTEX.split(text)
    colours = np.array([colour.split() for colour in pieces[2::3]], float)
    if colours.max() < 2:
        return text
    pieces[2::3] = [f" {red} {green} {blue}" for red, green, blue in (colours / 255).tolist()]
    return "".join(pieces)


def _with_absolute_indices(text: str) -> str:
    """A negative index counts back from its own line, but trimesh counts from the file's end."""
    counts = {"v": 0, "vt": 0, "vn": 0}
    lines = text.split("\n")
    for at, line in enumerate(lines):
        keyword, _, rest = line.partition(" ")
        if keyword in counts:
            counts[keyword] += 1
        elif keyword == "f":
            corners = (
                "/".join(
                    str(count + 1 + int(index)) if index.startswith("-") else index
                    for index, count in zip(corner.split("/"), counts.values(), strict=False)
                )
                for corner in rest.split()
            )
            lines[at] = "f " + " ".join(corners)
    return "\n".join(lines)
