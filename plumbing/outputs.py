"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


def check_destination(path: str | Path, *, folder: bool, inputs: tuple[object, ...] = ()) -> None:
    """Refuse, before long work starts, an output that cannot be written or is one of the inputs."""
    path = Path(path)
    if path.exists():
        if path.is_dir() != folder:
            found, wanted = ("file", "folder") if folder else ("folder", "file")
            raise InputError(f"{path} is a {found}, but the output is a {wanted}. Choose another.")
        for source in inputs:
            if isinstance(source, str | Path) and Path(source).exists() and path.samefile(source):
                raise InputError(f"{path} is also an input. Write the output somewhere else.")
    home = _nearest_existing(path if folder else path.parent)
    if not home.is_dir() or not os.access(home, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: {home} is not a folder that you may write to.")


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` if the block succeeds."""
    path = Path(path)
    check_destination(path, folder=False)
    with _scratch(path.parent) as scratch:
        yield scratch / path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        (scratch / path.name).replace(path)


@contextmanager
def whole_folder(path: str | Path) -> Iterator[Path]:
    """Yield an empty scratch folder, whose files move into `path` if the block succeeds.

    Files already in `path` stay, unless one of the same name was written.
    """
    path = Path(path)
    check_destination(path, folder=True)
    with _scratch(path) as scratch:
        staged = scratch / "staged"
        staged.mkdir()
        yield staged
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(path)
            return
        names = [file.relative_to(staged) for file in staged.rglob("*") if file.is_file()]
        for name in names:
            check_destination(path / name, folder=False)
        for name in names:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staged / name, path / name)


@contextmanager
def _scratch(near: Path) -> Iterator[Path]:
    # On the destination's file system, so that moving in is a rename.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=_nearest_existing(near)) as name:
        yield Path(name)


def _nearest_existing(path: Path) -> Path:
    path = path.absolute()
    return next(place for place in (path, *path.parents) if place.exists())
