"""The objects in a folder or zip: meshes, or failing those, ready-made pictures."""

import hashlib
import os
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from plumbing import InputError, is_hidden, name_some, say, tidy_name, walk_folder
lazy from vision import IMAGE_SUFFIXES

from .layouts import CHAIRS, MESH_SUFFIXES, SYNSET, Layout, recognise_layout

_MAX_NAME_BYTES = 150
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_OTHER_MESH_SUFFIXES = (".fbx", ".dae", ".blend", ".3ds", ".max", ".skp", ".usdz", ".3mf", ".wrl")


@dataclass(frozen=True)
class Source:
    """An object's file: `path`, or the `member` of the zip at `path`."""

    name: str
    relative: str  # to the folder or zip that the user named
    path: Path
    member: str
    layout: Layout

    @property
    def location(self) -> str:
        """The path as the user would write it."""
        text = f"{self.path}/{self.member}" if self.member else str(self.path)
        return os.fsencode(text).decode(errors="backslashreplace")

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.relative).suffix.lower()


@dataclass(frozen=True)
class Sources:
    """What was found. `unusable` pairs the rest with the reasons."""

    usable: list[Source]
    unusable: list[tuple[Source, str]] = field(default_factory=list)
    are_meshes: bool = True


@dataclass(frozen=True, order=True)
class _File:
    relative: PurePosixPath
    path: Path
    member: str = ""

    @property
    def suffix(self) -> str:
        return self.relative.suffix.lower()

    @property
    def layout(self) -> Layout:
        full = Path(os.path.abspath(self.path))  # noqa: PTH100 - links keep the user's names
        return recognise_layout(full.with_suffix("") / self.member if self.member else full)


def find_sources(root: str | Path, synsets: Collection[str] = ()) -> Sources:
    """List the objects under a folder or in a zip, in the order of their paths.

    Of a collection with several categories, only chairs are taken unless `synsets` names others
    (ShapeNet's numbers, ModelNet's classes, or "all").
    """
    root = Path(root)
    if not root.exists():
        raise InputError(f"{root} does not exist.")
    wanted = [synset.zfill(8) if synset.isdigit() else synset.lower() for synset in synsets]
    files = sorted(_list_files(root, wanted))
    meshes = _in_categories([file for file in files if file.suffix in MESH_SUFFIXES], wanted, root)
    stems = {file.relative.with_suffix("") for file in meshes}
    foreign = [
        file
        for file in files
        if file.suffix in _OTHER_MESH_SUFFIXES and file.relative.with_suffix("") not in stems
    ]
    if meshes:
        absent = _absent_models(files, meshes)
        sources = _named(meshes + foreign + absent)
        reasons = [f"{file.suffix} is not a format that is read; export GLB" for file in foreign]
        reasons += ["its folder holds no model"] * len(absent)
        return Sources(
            sources[: len(meshes)], list(zip(sources[len(meshes) :], reasons, strict=True))
        )
    pictures = [file for file in files if file.suffix in IMAGE_SUFFIXES]
    if foreign or not pictures:
        seen = f" Convert {name_some(f.relative for f in foreign)} to GLB." if foreign else ""
        raise InputError(
            f"{root} holds no meshes ({', '.join(MESH_SUFFIXES)})"
            f"{'.' if foreign else ' and no pictures.'}{seen}"
        )
    return Sources(_named(pictures), are_meshes=False)


def _list_files(root: Path, wanted: list[str]) -> Iterator[_File]:
    if root.is_file():
        is_zip = root.suffix.lower() == ".zip"
        yield from _list_zip(root, "") if is_zip else [_File(PurePosixPath(root.name), root)]
        return
    zips: list[tuple[Path, str]] = []

    def enter(prefix: str, folders: list[str], names: list[str]) -> list[str]:
        zipped = {name[:-4] for name in names if name.endswith(".zip")} - set(folders)
        synsets = set(filter(SYNSET.fullmatch, [*folders, *zipped]))
        # The whole of ShapeNet is slow to list, so other synsets are not entered.
        chosen = synsets.intersection(wanted or CHAIRS)
        passed_over = synsets - chosen if chosen and "all" not in wanted else set()
        zips.extend((root / f"{prefix}{s}.zip", prefix) for s in (synsets & zipped) - passed_over)
        return [folder for folder in folders if folder not in passed_over]

    yield from (_File(PurePosixPath(name), root / name) for name in walk_folder(root, enter))
    for path, prefix in zips:
        yield from _list_zip(path, prefix)


def _list_zip(path: Path, prefix: str) -> Iterator[_File]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = set(archive.namelist())
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole zip file. Download it again.") from error
    for member in members:
        if not member.endswith("/") and not any(map(is_hidden, PurePosixPath(member).parts)):
            yield _File(PurePosixPath(prefix, member.lstrip("/")), path, member)


def _in_categories(meshes: list[_File], wanted: list[str], root: Path) -> list[_File]:
    categories = [file.layout.category.lower() for file in meshes]
    present = sorted(set(categories) - {""})
    if "all" in wanted or (not wanted and len(present) < 2):
        return meshes
    chosen = wanted or [category for category in CHAIRS if category in present]
    absent = [category for category in chosen if category not in present]
    if absent or not chosen:
        raise InputError(
            f"{root} has no {'synset ' + name_some(absent) if absent else 'chairs'}."
            f" For `synsets=` it offers: {name_some(present, 60) or 'nothing'}."
        )
    if not wanted:
        say(f"Taking the chairs among {len(present)} categories; `synsets=` chooses others.")
    return [file for file, c in zip(meshes, categories, strict=True) if not c or c in chosen]


def _absent_models(files: list[_File], meshes: list[_File]) -> list[_File]:
    """ShapeNet has a few objects whose folder lacks the mesh. These are the files to expect."""
    synsets = {file.layout.category for file in meshes}
    present = {file.relative for file in meshes}
    expected = set()
    for file in files:
        if file.suffix in (".mtl", ".json"):
            mesh = _File(
                file.relative.with_suffix(".obj"),
                file.path if file.member else file.path.with_suffix(".obj"),
                file.member and str(PurePosixPath(file.member).with_suffix(".obj")),
            )
            if mesh.relative not in present and mesh.layout.identifier:
                expected.add(mesh)
    return sorted(mesh for mesh in expected if mesh.layout.category in synsets)


def _named(files: list[_File]) -> list[Source]:
    layouts = [file.layout for file in files]
    stems = [
        layout.identifier or str(file.relative.with_suffix(""))
        for file, layout in zip(files, layouts, strict=True)
    ]
    names = name_objects(stems, [str(file.relative) for file in files])
    return [
        Source(name, str(file.relative), file.path, file.member, layout)
        for name, file, layout in zip(names, files, layouts, strict=True)
    ]


def name_objects(stems: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Name each by its stem; where names clash, by its path; failing that, add the path's hash."""
    names = [_safe(stem) for stem in stems]
    for rename in (_safe, _hashed):
        counts = Counter(name.casefold() for name in names)
        names = [
            name if counts[name.casefold()] == 1 else rename(path)
            for name, path in zip(names, paths, strict=True)
        ]
    return names


def _safe(text: str) -> str:
    name = _plain(text)
    is_usable = name and len(name.encode()) <= _MAX_NAME_BYTES
    return name if is_usable and not _WINDOWS_DEVICES.fullmatch(name) else _hashed(text)


def _hashed(text: str) -> str:
    tail = _plain(text).encode()[-_MAX_NAME_BYTES // 2 :].decode(errors="ignore").replace(".", "_")
    return f"{tail}_{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}".lstrip("-")


def _plain(text: str) -> str:
    # Vowel signs and joiners are parts of words in Hindi, Thai and Persian, but not of `\w`.
    def keep_marks(found: re.Match[str]) -> str:
        is_mark = unicodedata.category(found[0][0]).startswith("M") or found[0] in "\u200c\u200d"
        return found[0] if is_mark and found.start() else "_"

    return re.sub(r"[^\w.-]|\.{2,}", keep_marks, tidy_name(text)).strip(".-")
