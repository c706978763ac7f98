"""Sketches to files: our NDJSON, SVG and PNG. Each streams, and appears whole or not at all."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from plumbing import InputError, count_cores, progress, run_tasks, say, whole_file, whole_folder

from .formats.ndjson import to_line
from .formats.raster import encode_png
from .labelling import Labelling
from .rasterising import render_sketch
from .reading import Sketches, read_sketches
from .sketch import Sketch
from .svg_writing import to_svg

Item = TypeVar("Item")

_BATCH = 64
_MAX_NAME_BYTES = 200
_UNSAFE = re.compile(r'[\x00-\x1f\x7f\\:*?"<>|%\ud800-\udfff]|^\.|^_(?=_MACOSX$)')


def write_ndjson(sketches: Iterable[Sketch], path: str | Path) -> int:
    """Write our NDJSON, which keeps everything that a Sketch holds. Returns the count."""
    count = 0
    with whole_file(path) as scratch, scratch.open("wb") as stream:
        for sketch in sketches:
            stream.write(to_line(sketch))
            count += 1
    return count


def convert_sketches(source: Sketches, out: str | Path, labelling: Labelling | None = None) -> int:
    """Write one NDJSON file if `out` ends in .ndjson, or else a folder of SVGs. Returns the count."""
    sketches = progress(read_sketches(source, labelling), "Converting", unit="sketches")
    suffix = Path(out).suffix.lower()
    if suffix in (".ndjson", ".jsonl"):
        return write_ndjson(sketches, out)
    if suffix in (".svg", ".json", ".csv", ".npz", ".png", ".zip"):
        raise InputError(
            f"Cannot write {out}. Name a file ending in .ndjson, or a folder for SVGs."
        )
    return _write_files(((sketch.id, to_svg(sketch).encode()) for sketch in sketches), out, ".svg")


def render_sketches(
    source: Sketches,
    out: str | Path,
    labelling: Labelling | None = None,
    *,
    cluster: str | None = None,
) -> int:
    """Write `<id>.png` into a folder for each sketch, at its canvas's size. Returns the count."""
    pictures = map_sketches(_png, read_sketches(source, labelling), cluster=cluster)
    return _write_files(progress(pictures, "Rendering", unit="sketches"), out, ".png")


def map_sketches(
    function: Callable[[Sketch], Item], sketches: Iterable[Sketch], *, cluster: str | None = None
) -> Iterator[Item]:
    """Apply OpenCV work to each sketch in order, on every core or on a cluster."""
    cores = count_cores()
    tasks = batches(sketches, _BATCH * (8 if cluster else 1))
    work = partial(_apply, function)
    for results in run_tasks(work, tasks, threads=cores if cores > 1 else 0, cluster=cluster):
        yield from results


def batches(sketches: Iterable[Sketch], size: int) -> Iterator[list[Sketch]]:
    """Lists of up to `size` sketches."""
    remaining = iter(sketches)
    while batch := list(islice(remaining, size)):
        yield batch


def _apply(function: Callable[[Sketch], Item], batch: list[Sketch]) -> list[Item]:
    return [function(sketch) for sketch in batch]


def _png(sketch: Sketch) -> tuple[str, bytes]:
    return sketch.id, encode_png(render_sketch(sketch))


def file_name(identifier: str) -> str:
    """A relative path for an id, which stays inside its folder and is no other id's.

    Ordinary ids are unchanged, and slashes make folders. Other characters are percent-encoded.
    """
    parts = identifier.split("/")
    if not all(parts) or any(part.startswith(".") for part in parts) or len(parts) > 8:
        return _safe_part(identifier)
    return "/".join(map(_safe_part, parts))


def _safe_part(part: str) -> str:
    def encode(match: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogatepass"))

    name = _UNSAFE.sub(encode, part).replace("/", quote("/", safe="")) or "%"
    encoded = name.encode()
    if len(encoded) <= _MAX_NAME_BYTES:
        return name
    return f"{encoded[:150].decode(errors='ignore')}%-{hashlib.sha256(encoded).hexdigest()[:32]}"


def _write_files(files: Iterable[tuple[str, bytes]], out: str | Path, suffix: str) -> int:
    count = n_renamed = 0
    with whole_folder(out) as scratch:
        for identifier, content in files:
            name = file_name(identifier)
            path = scratch / (name + suffix)
            try:
                if "/" in name:
                    path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as stream:
                    stream.write(content)
            except (FileExistsError, NotADirectoryError) as error:
                raise InputError(
                    f"Sketch {identifier!r} would overwrite another's file: this disk does not"
                    " tell their names apart."
                ) from error
            count += 1
            n_renamed += name != identifier
    if n_renamed:
        say(f"Ids that are not safe as file names, percent-encoded: {n_renamed:,}.")
    return count
