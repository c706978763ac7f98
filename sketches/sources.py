"""Finds the files behind a path: the file itself, or those in a folder or a zip."""

import lzma
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from plumbing import InputError

MAX_FILE_BYTES = 256_000_000  # for a file that is read whole; lines and rows are streamed
MAX_EXPANSION = 200
MAX_ZIP_DEPTH = 3
_EXPANSION_ALLOWANCE = 64_000_000

READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class NotSketches(InputError):
    """A readable file that holds something else. In a folder, it is passed over."""


@dataclass(frozen=True)
class Source:
    """One file.

    name : how messages name it
    path : its place within the folder or zip, with forward slashes
    id : its stem or, where stems repeat among the files found, `path` without the extension
    is_named : whether the user named it, as against a folder that holds it
    """

    name: str
    path: str
    id: str
    open: Callable[[], IO[bytes]]
    is_named: bool = False

    @property
    def suffix(self) -> str:
        return _split(self.path)[1].lower()

    @property
    def bare_path(self) -> str:
        return self.path.removesuffix(_split(self.path)[1])

    def read(self) -> bytes:
        """The whole file."""
        chunks: list[bytes] = []
        with self.open() as stream:
            while chunk := stream.read(100_000):
                chunks.append(chunk)
                if len(chunks) * 100_000 > MAX_FILE_BYTES:
                    raise InputError(f"{self.name} is over {MAX_FILE_BYTES:,} bytes, the limit.")
        return b"".join(chunks)


class located:
    """Puts a place in front of the messages of errors raised within."""

    def __init__(self, place: str) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, InputError):
            raise InputError(f"{self.place}: {error}") from error


def find_sources(path: Path, holds_sketches: Callable[[str], bool]) -> Iterator[Source]:
    """The visible files at a path, in natural order. `holds_sketches` judges an extension."""
    if path.is_dir():
        names = list(_walk(path, "", frozenset()))
        found = _sources(str(path), names, lambda name: (path / name).open("rb"), holds_sketches)
    else:
        opener = partial(path.open, "rb")
        found = iter([Source(str(path), path.name, _split(path.name)[0], opener, is_named=True)])
    return _expand(found, holds_sketches, depth=0, packed=0)


@contextmanager
def open_zip(source: Source, packed: int = 0) -> Iterator[zipfile.ZipFile]:
    """Open an archive unless it would expand beyond reason, from `packed` bytes or its own size."""
    try:
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            if any(member.flag_bits & 1 for member in members):
                raise InputError(f"{source.name} is encrypted. Unpack it first.")
            # zipfile never gives more than a member's stated size, so the sum can be trusted.
            size = sum(member.file_size for member in members)
            packed = packed or stream.seek(0, os.SEEK_END)
            if size > max(_EXPANSION_ALLOWANCE, MAX_EXPANSION * packed):
                raise InputError(
                    f"{source.name} would expand to {size:,} bytes, over {MAX_EXPANSION} times its"
                    " size, the limit. Unpack it first if you trust it."
                )
            yield archive
    except (*READ_ERRORS, NotImplementedError, UnicodeDecodeError) as error:
        raise unreadable(source.name, error) from error


def unreadable(name: str, error: BaseException) -> InputError:
    return InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.")


def _expand(
    found: Iterator[Source], holds_sketches: Callable[[str], bool], depth: int, packed: int
) -> Iterator[Source]:
    for source in found:
        if source.suffix != ".zip":
            yield source
            continue
        if depth == MAX_ZIP_DEPTH:
            raise InputError(
                f"{source.name}: zips are nested over {MAX_ZIP_DEPTH} deep, the limit."
            )
        with open_zip(source, packed) as archive:
            members = [m for m in archive.infolist() if not m.filename.endswith(("/", "\\"))]
            names = [member.filename.replace("\\", "/") for member in members]
            by_name = dict(zip(names, members, strict=True))
            if len(by_name) < len(names):
                raise InputError(
                    f"{source.name} holds {Counter(names).most_common(1)[0][0]} twice."
                )
            visible = [name for name in names if not any(map(_is_hidden, name.split("/")))]
            opener = partial(_open_member, archive, by_name)
            inner = _sources(source.name, visible, opener, holds_sketches)
            # Inner archives share the outer one's allowance, so that nesting cannot multiply it.
            n_inner = sum(name.lower().endswith(".zip") for name in visible)
            share = (packed or sum(member.compress_size for member in members)) // max(1, n_inner)
            yield from _expand(inner, holds_sketches, depth + 1, max(1, share))


def _open_member(
    archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo], name: str
) -> IO[bytes]:
    try:
        return archive.open(members[name])
    except (NotImplementedError, ValueError) as error:
        raise zipfile.BadZipFile(error) from error


def _sources(
    home: str,
    names: list[str],
    opener: Callable[[str], IO[bytes]],
    holds_sketches: Callable[[str], bool],
) -> Iterator[Source]:
    names.sort(key=_natural)
    stems = [stem for stem, suffix in map(_split, names) if holds_sketches(suffix.lower())]
    stems_repeat = len(set(stems)) < len(stems)
    del stems
    for name in names:
        stem, suffix = _split(name)
        identifier = name.removesuffix(suffix) if stems_repeat else stem
        yield Source(f"{home}/{name}", name, identifier, partial(opener, name))


def _walk(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
    real = folder.resolve()
    if real in ancestors:  # a link back to a folder that is being read
        return
    try:
        with os.scandir(folder) as entries:
            listed = [(e.name, e.is_dir()) for e in entries if not _is_hidden(e.name)]
    except OSError as error:
        raise unreadable(str(folder), error) from error
    for name, is_folder in listed:
        if is_folder:
            yield from _walk(folder / name, f"{prefix}{name}/", ancestors | {real})
        else:
            yield prefix + name


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name == "__MACOSX"


def _split(path: str) -> tuple[str, str]:
    name = path.rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if stem else (name, "")


_DIGITS = re.compile(r"(?<![0-9A-Za-z])[0-9]+(?![0-9A-Za-z])|(?<=[A-Za-z])[0-9]+(?=[._/])")


def _natural(name: str) -> str:
    """A key that puts 2 before 10."""
    return _DIGITS.sub(lambda match: match[0].zfill(20), name) + "\0" + name
