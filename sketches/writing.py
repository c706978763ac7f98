"""Sketches to files: our NDJSON, SVG and PNG. Each streams, and appears whole or not at all."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from plumbing import (
    InputError,
    check_choice,
    check_destination,
    count_workers,
    progress,
    run_tasks,
    say,
    walk_folder,
    whole_file,
    whole_folder,
)
from vision import encode_png

from .batches import Batches
from .formats.ndjson import header_json, to_line
from .labelling import Labelling
from .reading import Sketches, list_inputs, read_sketches
from .sketch import Sketch

_BATCH_BYTES = 600_000
_FEW_BATCHES = 10
_MAX_NAME_BYTES = 200
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|%\ud800-\udfff]|^\.|^_(?=_MACOSX$)')
_NOT_XML = re.compile("[\ufffe\uffff]")


def to_svg(sketch: Sketch) -> str:
    """A sketch as a whole SVG document, with its id and labels in `data-sketchcomm`.

    sketch : the drawing
    """
    header = _NOT_XML.sub(lambda match: f"\\u{ord(match[0]):x}", header_json(sketch))
    return sketch._repr_svg_().replace(">", f' data-sketchcomm="{escape(header)}">', 1)


def write_ndjson(sketches: Iterable[Sketch], path: str | Path, *, overwrite: bool = False) -> int:
    """Write our NDJSON, which keeps everything that a Sketch holds. Returns the count.

    sketches : any iterable of them; they are written as they come
    path : the file
    overwrite : replace a file that this function did not write, or that has been changed
    """
    with whole_file(path, "write_ndjson", overwrite=overwrite) as scratch:
        return _write_lines(sketches, scratch)


def _write_lines(sketches: Iterable[Sketch], path: Path) -> int:
    count = 0
    with path.open("wb") as stream:
        for sketch in sketches:
            stream.write(to_line(sketch))
            count += 1
    return count


def convert_sketches(
    source: Sketches,
    out: str | Path,
    labelling: Labelling | None = None,
    *,
    to: str | None = None,
    overwrite: bool = False,
) -> int:
    """Write one file of "ndjson", or a folder of "svg". Returns the count.

    source : a file, folder or zip of sketches, a Sketch, or a list of those
    out : the file or folder
    labelling : where labels come from, and the canvas of files without one
    to : "ndjson" or "svg"; by default, as `out` ends
    overwrite : replace files that this function did not write, or that have been changed
    """
    suffix = Path(out).suffix.lower()
    if to is None and suffix in (".svg", ".json", ".csv", ".npz", ".png", ".zip"):
        raise InputError(
            f"Cannot write {out}. Name a file ending in .ndjson, or a folder for SVGs."
        )
    to = to or ("ndjson" if suffix in (".ndjson", ".jsonl") else "svg")
    check_choice("to", to, ("ndjson", "svg"))
    inputs = list_inputs(source, labelling)
    _refuse_reading_back(Path(out), inputs)
    sketches = progress(read_sketches(source, labelling), "Converting", unit="sketches")
    if to == "svg":
        return _write_files(map(_svg, sketches), Path(out), ".svg", "convert", inputs, overwrite)
    with whole_file(out, "convert", inputs=inputs, overwrite=overwrite) as scratch:
        return _write_lines(sketches, scratch)


def render_sketches(
    source: Sketches,
    out: str | Path,
    labelling: Labelling | None = None,
    *,
    cluster: str | None = None,
    overwrite: bool = False,
) -> int:
    """Write `<id>.png` into a folder for each sketch, at its canvas's size. Returns the count.

    source : a file, folder or zip of sketches, a Sketch, or a list of those
    out : the folder
    labelling : where labels come from, and the canvas of files without one
    cluster : a Dask scheduler's address, or "local"
    overwrite : replace files that this function did not write, or that have been changed
    """
    inputs = list_inputs(source, labelling)
    _refuse_reading_back(Path(out), inputs)
    files = progress(_render(source, labelling, cluster), "Rendering", unit="sketches")
    return _write_files(files, Path(out), ".png", "render", inputs, overwrite)


def _render(
    source: Sketches, labelling: Labelling | None, cluster: str | None
) -> Iterator["_File"]:
    sketches = Batches(source, labelling, read_ahead=False)
    processes, batches = count_workers(_in_batches(sketches), _FEW_BATCHES)
    work = sketches.worker(_pngs)
    for receipt, files in run_tasks(work, batches, processes=processes, cluster=cluster):
        sketches.accept(receipt)
        yield from files
    sketches.finish()


def _in_batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    """Lists that each take about the same memory, whether of doodles or of photographs."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += item.n_bytes
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _refuse_reading_back(out: Path, inputs: list[Path]) -> None:
    if out.is_file() or (out.is_dir() and any(walk_folder(out))):
        for folder in filter(Path.is_dir, inputs):
            if out.resolve().is_relative_to(folder.resolve()):
                raise InputError(
                    f"{out} lies within the input {folder}, so it is also an input."
                    " Write the output somewhere else."
                )


class _File(NamedTuple):
    id: str
    content: bytes


def _pngs(batch: Iterable[Sketch]) -> list[_File]:
    from .rasterising import render_sketch  # needs OpenCV, which a small server lacks

    return [_File(sketch.id, encode_png(render_sketch(sketch))) for sketch in batch]


def _svg(sketch: Sketch) -> _File:
    return _File(sketch.id, to_svg(sketch).encode())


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


def _write_files(
    files: Iterable[_File],
    out: Path,
    suffix: str,
    command: str,
    inputs: list[Path],
    overwrite: bool,
) -> int:
    count = n_renamed = 0
    place = check_destination(out, command, holds=(), inputs=inputs, overwrite=overwrite)
    with whole_folder(out, command, inputs=inputs, overwrite=overwrite, tidy=False) as scratch:
        for identifier, content in files:
            name = file_name(identifier)
            earlier = out / (name + suffix)
            if earlier.is_file() and earlier.read_bytes() != content:
                place.check([name + suffix])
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
