"""What a format's reader is given: a file, from a folder or a zip, and the state of the pass."""

import io
import lzma
import os
import re
import shutil
import tempfile
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from plumbing import InputError, is_hidden, name_some, walk_folder

from .labelling import Labelling

MAX_FILE_BYTES = 256_000_000  # for a file that is read whole; lines and rows are streamed
MAX_EXPANSION = 200
MAX_ZIP_DEPTH = 3
_MOST_NAMED = 5
_EXPANSION_ALLOWANCE = 64_000_000
# Numbers that end a word. Those within one, as in a hexadecimal id, sort as text.
_DIGITS = re.compile(r"(?<![0-9])[0-9]+(?=[._/ )])")

READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class NotSketches(InputError):
    """A readable file that holds something else. In a folder, it is passed over."""


@dataclass
class _Allowance:
    """The bytes that an archive, with all archives inside it, may still expand to."""

    left: int


@dataclass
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
    allowance: _Allowance | None = None

    def __post_init__(self) -> None:
        # A name that is not UTF-8 comes with stand-in characters, which no output can hold.
        self.name, self.path, self.id = (
            text.encode(errors="backslashreplace").decode()
            for text in (self.name, self.path, self.id)
        )
        self.id = unicodedata.normalize("NFC", self.id)  # macOS stores é as two characters

    @property
    def suffix(self) -> str:
        return _split(self.path)[1].lower()

    @property
    def bare_path(self) -> str:
        return self.path.removesuffix(_split(self.path)[1])

    def holding(self, content: bytes) -> "Source":
        """The same names for these bytes. Unlike a zip's member, it can be sent to a worker."""
        return replace(self, open=partial(io.BytesIO, content), allowance=None)

    def read(self) -> bytes:
        """The whole file."""
        chunks: list[bytes] = []
        with self.open() as stream:
            while chunk := stream.read(100_000):
                chunks.append(chunk)
                if len(chunks) * 100_000 > MAX_FILE_BYTES:
                    raise InputError(f"{self.name} is over {MAX_FILE_BYTES:,} bytes, the limit.")
        return b"".join(chunks)


@dataclass
class Reading:
    """The settings that readers follow, and what they have to tell.

    formats : sketches by format
    label_origins : for each label, the columns, names or table that it came from
    notes : how many times each thing was changed or left out
    defers : whether readers may leave the parsing of a sketch to a worker
    """

    labelling: Labelling
    formats: Counter[str] = field(default_factory=Counter)
    label_origins: dict[str, set[str]] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)
    defers: bool = False
    _examples: dict[str, list[str]] = field(default_factory=dict)

    def note(self, what: str, where: str = "", count: int = 1) -> None:
        """Count something that the user should hear of. `what` is a plural phrase."""
        self.notes[what] += count
        examples = self._examples.setdefault(what, [])
        if where and where not in examples and len(examples) <= _MOST_NAMED:
            examples.append(where)

    @property
    def findings(self) -> tuple[Any, Any]:
        """What a worker's reading has to tell, for `merge`."""
        return self.notes, self._examples

    def merge(self, notes: Counter[str], examples: dict[str, list[str]]) -> None:
        for what, count in notes.items():
            self.note(what, count=count)
            for where in examples[what]:
                self.note(what, where, 0)

    def describe_notes(self) -> list[str]:
        lines = []
        for what, count in self.notes.items():
            examples = self._examples[what]
            more = ", ..." if len(examples) > _MOST_NAMED else ""
            where = f" ({name_some(examples[:_MOST_NAMED])}{more})" if examples else ""
            lines.append(f"{what[0].upper()}{what[1:]}: {count:,}{where}")
        return lines

    def credit(self, label: str, origin: str) -> None:
        self.label_origins.setdefault(label, set()).add(origin)

    def name_labels(self, source: Source, *, is_one_sketch: bool = True) -> dict[str, Any]:
        """The labels in a file's name. A file of many sketches has them only by a pattern."""
        names = self.labelling.names
        if not names and not is_one_sketch:
            return {}
        labels = self.labelling.from_name(source.name.removesuffix(source.path) + source.bare_path)
        if labels is None and names:
            raise InputError(f"{source.name}: the name does not fit the pattern {names}.")
        for label in labels or {}:
            self.credit(label, "file names")
        return labels or {}


Reader = Callable[[Source, Reading], Iterator[Any]]


class Unread(NamedTuple):
    """One sketch's bytes, which `read([this, ...], reading)` parses wherever it has been sent."""

    read: Callable[[list[Any], Reading], Iterator[Any]]
    source: Source
    content: bytes
    place: str = ""
    number: int = 0

    @property
    def n_bytes(self) -> int:
        return 1000 + len(self.content)


def leave_file(reader: Reader, source: Source, content: bytes) -> Unread:
    """A file of one sketch, for a worker to give to `reader`."""
    return Unread(partial(_read_files, reader), source.holding(content), content)


def _read_files(reader: Reader, files: list[Unread], reading: Reading) -> Iterator[Any]:
    return (found for file in files for found in reader(file.source, reading))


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
        names = list(walk_folder(path))
        found = _sources(str(path), names, lambda name: (path / name).open("rb"), holds_sketches)
    else:
        opener: Any = partial(path.open, "rb")
        found = iter([Source(str(path), path.name, _split(path.name)[0], opener, is_named=True)])
    return _expand(found, holds_sketches, depth=0)


@contextmanager
def open_zip(source: Source) -> Iterator[tuple[zipfile.ZipFile, _Allowance]]:
    """Open an archive, unless it would expand beyond reason."""
    try:
        with _seekable(source) as stream, zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            if any(member.flag_bits & 1 for member in members):
                raise InputError(f"{source.name} is encrypted. Unpack it first.")
            most = max(_EXPANSION_ALLOWANCE, MAX_EXPANSION * stream.seek(0, os.SEEK_END))
            allowance = source.allowance or _Allowance(most)
            # zipfile never gives more than a member's stated size, so the sum can be trusted.
            allowance.left -= sum(member.file_size for member in members)
            if allowance.left < 0:
                raise InputError(
                    f"{source.name} would expand to over {MAX_EXPANSION} times the archive's size,"
                    " the limit. Unpack it first if you trust it."
                )
            yield archive, allowance
    except (*READ_ERRORS, NotImplementedError, UnicodeDecodeError) as error:
        raise unreadable(source.name, error) from error


def unreadable(name: str, error: BaseException) -> InputError:
    return InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.")


@contextmanager
def _seekable(source: Source) -> Iterator[IO[bytes]]:
    with source.open() as stream:
        if not isinstance(stream, zipfile.ZipExtFile):
            yield stream
            return
        # Each step back within a zip's member would unpack it again from its start.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield copy


def _expand(
    found: Iterator[Source], holds_sketches: Callable[[str], bool], depth: int
) -> Iterator[Source]:
    for source in found:
        if source.suffix != ".zip":
            yield source
            continue
        if depth == MAX_ZIP_DEPTH:
            raise InputError(
                f"{source.name}: zips are nested over {MAX_ZIP_DEPTH} deep, the limit."
            )
        with open_zip(source) as (archive, allowance):
            members = [m for m in archive.infolist() if not m.filename.endswith(("/", "\\"))]
            names = [member.filename.replace("\\", "/") for member in members]
            by_name = dict(zip(names, members, strict=True))
            if len(by_name) < len(names):
                raise InputError(
                    f"{source.name} holds {Counter(names).most_common(1)[0][0]} twice."
                )
            visible = [name for name in names if not any(map(is_hidden, name.split("/")))]
            opener = partial(_open_member, archive, by_name)
            inner = _sources(source.name, visible, opener, holds_sketches, allowance)
            yield from _expand(inner, holds_sketches, depth + 1)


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
    allowance: _Allowance | None = None,
) -> Iterator[Source]:
    names = sorted(_without_spares(names), key=_natural)
    stems = [stem for stem, suffix in map(_split, names) if holds_sketches(suffix.lower())]
    stems_repeat = len(set(stems)) < len(stems)
    del stems
    for name in names:
        stem, suffix = _split(name)
        identifier = name.removesuffix(suffix) if stems_repeat else stem
        yield Source(f"{home}/{name}", name, identifier, partial(opener, name), False, allowance)


def _without_spares(names: list[str]) -> list[str]:
    """An export keeps its drawings a second time as they were drawn, and its private files."""
    homes = [
        name.removesuffix("sketches.ndjson") for name in names if name.endswith("sketches.ndjson")
    ]
    exports = [home for home in homes if f"{home}trials.csv" in names]
    spares = tuple(home + spare for home in exports for spare in ("as_drawn.ndjson", "private/"))
    return [name for name in names if not name.startswith(spares)]


def _split(path: str) -> tuple[str, str]:
    name = path.rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    if suffix.lower() == "gz" and "." in stem:
        stem, suffix = stem.rpartition(".")[0], f"{stem.rpartition('.')[2]}.{suffix}"
    return (stem, dot + suffix) if stem else (name, "")


def _natural(name: str) -> str:
    """A key that puts 2 before 10."""
    return _DIGITS.sub(lambda match: f"{len(match[0]):02d}{match[0]}", name)
