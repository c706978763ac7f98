"""Sketches to files: our NDJSON, SVG and PNG. Each streams, and appears whole or not at all."""

import hashlib
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from plumbing import (
    InputError,
    check_choice,
    check_destination,
    count_cores,
    progress,
    run_tasks,
    say,
    whole_file,
    whole_folder,
)

from .formats.ndjson import to_line
from .formats.raster import encode_png
from .labelling import Labelling
from .rasterising import render_sketch
from .reading import Sketches, in_batches, read_sketches
from .sketch import Sketch
from .svg_writing import to_svg

_BATCH_BYTES = 400_000
_MAX_NAME_BYTES = 200
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|%\ud800-\udfff]|^\.|^_(?=_MACOSX$)')


def write_ndjson(sketches: Iterable[Sketch], path: str | Path) -> int:
    """Write our NDJSON, which keeps everything that a Sketch holds. Returns the count."""
    count = 0
    with whole_file(path) as scratch, scratch.open("wb") as stream:
        for sketch in sketches:
            stream.write(to_line(sketch))
            count += 1
    return count


def convert_sketches(
    source: Sketches, out: str | Path, labelling: Labelling | None = None, *, to: str | None = None
) -> int:
    """Write one file of "ndjson", or a folder of "svg". By default, `out`'s ending decides.

    Returns the count.
    """
    suffix = Path(out).suffix.lower()
    if to is None and suffix in (".svg", ".json", ".csv", ".npz", ".png", ".zip"):
        raise InputError(
            f"Cannot write {out}. Name a file ending in .ndjson, or a folder for SVGs."
        )
    to = to or ("ndjson" if suffix in (".ndjson", ".jsonl") else "svg")
    check_choice("--to", to, ("ndjson", "svg"))
    inputs = tuple(source) if isinstance(source, list | tuple) else (source,)
    check_destination(out, folder=to == "svg", inputs=inputs)
    sketches = progress(read_sketches(source, labelling), "Converting", unit="sketches")
    if to == "ndjson":
        return write_ndjson(sketches, out)
    return _write_files(map(_svg, sketches), Path(out), ".svg")


def render_sketches(
    source: Sketches,
    out: str | Path,
    labelling: Labelling | None = None,
    *,
    cluster: str | None = None,
) -> int:
    """Write `<id>.png` into a folder for each sketch, at its canvas's size. Returns the count."""
    cores = count_cores()
    batches = in_batches(read_sketches(source, labelling), _BATCH_BYTES * (8 if cluster else 1))
    # OpenCV releases the interpreter's lock, so threads draw while this one reads and writes.
    drawn = run_tasks(_pngs, batches, threads=cores if cores > 1 else 0, cluster=cluster)
    files = progress(chain.from_iterable(drawn), "Rendering", unit="sketches")
    return _write_files(files, Path(out), ".png")


class _File(NamedTuple):
    id: str
    origin: str
    content: bytes


def _pngs(batch: list[Sketch]) -> list[_File]:
    return [_File(sketch.id, sketch.origin, encode_png(render_sketch(sketch))) for sketch in batch]


def _svg(sketch: Sketch) -> _File:
    return _File(sketch.id, sketch.origin, to_svg(sketch).encode())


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

    name = _UNSAFE.sub(encode, part) or "%"
    encoded = name.encode()
    if len(encoded) <= _MAX_NAME_BYTES:
        return name
    return f"{encoded[:150].decode(errors='ignore')}%-{hashlib.sha256(encoded).hexdigest()[:32]}"


def _write_files(files: Iterable[_File], out: Path, suffix: str) -> int:
    count = n_renamed = 0
    with whole_folder(out) as scratch:
        for identifier, origin, content in files:
            name = file_name(identifier)
            if (
                origin.endswith(suffix)
                and Path(origin).resolve() == (out / (name + suffix)).resolve()
            ):
                raise InputError(f"{origin} would be overwritten. Write the output somewhere else.")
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
