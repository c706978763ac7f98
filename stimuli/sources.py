"""The objects in a folder or zip: meshes, or failing those, ready-made pictures."""

import os
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from plumbing import InputError, name_some, say

from .layouts import CHAIRS, MESH_SUFFIXES, SYNSET, Layout, recognise_layout
from .naming import name_objects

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
    from vision import IMAGE_SUFFIXES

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
    visited = set()
    for place, folders, names in os.walk(root, onerror=_raise, followlinks=True):
        here = Path(place)
        is_earlier_output = here != root and {"contexts.json", "objects.csv"} <= set(names)
        if here.resolve() in visited or is_earlier_output:
            folders.clear()
            continue
        visited.add(here.resolve())
        zipped = {name[:-4] for name in names if name.endswith(".zip")} - set(folders)
        synsets = set(filter(SYNSET.fullmatch, [*folders, *zipped]))
        # The whole of ShapeNet is slow to list, so other synsets are not entered.
        chosen = synsets.intersection(wanted or CHAIRS)
        passed_over = synsets - chosen if chosen and "all" not in wanted else set()
        folders[:] = sorted(f for f in folders if _is_visible(f) and f not in passed_over)
        prefix = here.relative_to(root).as_posix()
        for name in filter(_is_visible, names):
            yield _File(PurePosixPath(prefix, name), here / name)
        for synset in (synsets & zipped) - passed_over:
            yield from _list_zip(here / f"{synset}.zip", prefix)


def _list_zip(path: Path, prefix: str) -> Iterator[_File]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = set(archive.namelist())
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole zip file. Download it again.") from error
    for member in members:
        if not member.endswith("/") and all(map(_is_visible, PurePosixPath(member).parts)):
            yield _File(PurePosixPath(prefix, member.lstrip("/")), path, member)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _raise(error: OSError) -> None:
    raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from error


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
            f" For --synset it offers: {name_some(present, 60) or 'nothing'}."
        )
    if not wanted:
        say(f"Taking the chairs among {len(present)} categories; --synset chooses others.")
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
