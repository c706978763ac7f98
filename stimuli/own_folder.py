"""The only door to an object's files: nothing outside its own folder can be read through it."""

import hashlib
import os
import posixpath
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import unquote

from plumbing import InputError

from .layouts import recognise_layout
from .sources import Source

MAX_FILE_BYTES = 200_000_000


class OwnFolder:
    """Reads files by the names that a mesh gives them, and keeps a fingerprint of each.

    `fingerprints` holds a file's SHA-256, or the reason that it could not be read.
    """

    def __init__(self, source: Source) -> None:
        self.fingerprints: dict[str, str] = {}
        self._archive = source.path if source.member else None
        # A link that the user made to a mesh stands for that mesh, where it really is.
        mesh = (
            PurePosixPath(source.member) if source.member else Path(os.path.realpath(source.path))
        )
        self._folder = mesh.parents[recognise_layout(mesh).folder_depth - 1]
        self._mesh = mesh.relative_to(self._folder).as_posix()

    def read(self, name: str = "") -> bytes:
        """The file that the mesh calls `name`, or with no name the object's own file."""
        try:
            content = self._read_first(self._candidates(name))
        except InputError as error:
            self.fingerprints[name] = str(error)
            raise InputError(f"{name or 'the file'} {error}") from error
        self.fingerprints[name] = hashlib.sha256(content).hexdigest()
        return content

    def is_unchanged(self, fingerprints: dict[str, str]) -> bool:
        """Whether each file would be read, or fail to be read, as it was then."""
        for name in fingerprints:
            try:
                self.read(name)
            except InputError:
                continue
        return self.fingerprints == fingerprints

    def _candidates(self, name: str) -> list[str]:
        if not name:
            return [self._mesh]
        written = PureWindowsPath(name.strip('"'))
        # Exporters write the path on the author's machine, and the file travels beside the mesh.
        last = posixpath.basename(written.as_posix().rstrip("/"))
        spellings = [last, f"textures/{last}"] if written.anchor else [written.as_posix()]
        beside = posixpath.dirname(self._mesh)
        paths = [
            posixpath.normpath(posixpath.join(beside, text))
            for spelling in spellings
            for text in (spelling, unquote(spelling))
        ]
        inside = [p for p in paths if not PureWindowsPath(p).anchor and p.split("/")[0] != ".."]
        if not inside:
            raise InputError("lies outside the object's folder, and was not read")
        return inside

    def _read_first(self, candidates: list[str]) -> bytes:
        for relative in candidates:
            try:
                content = self._from_zip(relative) if self._archive else self._from_disk(relative)
            except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                cause = getattr(error, "strerror", None) or error
                raise InputError(f"cannot be read ({cause})") from error
            if content is not None:
                return content
        raise InputError("is missing")

    def _from_disk(self, relative: str) -> bytes | None:
        path = Path(self._folder)
        for part in relative.split("/"):
            if not (path / part).exists() and path.is_dir():
                # Files made on Windows name one another in any letter case.
                alike = (
                    child.name for child in path.iterdir() if child.name.lower() == part.lower()
                )
                part = min(alike, default=part)
            path = Path(os.path.realpath(path / part)) if "\0" not in part else path
            if not path.is_relative_to(self._folder):
                raise InputError("links to outside the object's folder, and was not read")
        if not path.is_file():
            return None
        _check_size(path.stat().st_size)
        return path.read_bytes()

    def _from_zip(self, relative: str) -> bytes | None:
        assert self._archive is not None
        archive, members = _open_zip(self._archive, self._archive.stat().st_mtime_ns)
        name = str(self._folder / relative)
        member = members.get(name) or members.get(name.lower())
        if member is None:
            return None
        _check_size(member.file_size)
        with archive.open(member) as stream:
            return stream.read(member.file_size)


@lru_cache(maxsize=2)
def _open_zip(path: Path, modified: int) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    """Kept open, since a synset's table of contents takes longer to read than a mesh."""
    archive = zipfile.ZipFile(path)
    members = {str(PurePosixPath(member.filename)): member for member in archive.infolist()}
    return archive, {name.lower(): member for name, member in members.items()} | members


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"is {size / 1e6:,.0f} MB, over the limit of {MAX_FILE_BYTES // 10**6} MB")
