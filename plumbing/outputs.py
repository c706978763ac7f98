"""Outputs that appear whole or not at all, and that take the place of nothing of the user's.

A command replaces only what the same command wrote and nobody has changed since. `overwrite` lifts
that rule, but never for the command's own inputs.
"""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .errors import InputError, name_some
from .records import RESULTS, Written, hash_output, list_results, read_record, write_record

_SCRATCH = ".partial-"
_ABANDONED_SECONDS = 24 * 3600


class Destination:
    """A folder as a command finds it, and the files in it that the command may replace."""

    def __init__(
        self, folder: Path, command: str, inputs: Iterable[object] = (), overwrite: bool = False
    ) -> None:
        self.folder, self.command, self.overwrite = folder, command, overwrite
        self.record = read_record(folder)
        paths = [Path(one) for one in inputs if isinstance(one, str | os.PathLike)]
        # An input folder may hold the output folder, whose files the record then speaks for.
        home = folder.resolve()
        self._inputs = {_identity(p) for p in paths if not home.is_relative_to(p.resolve())}

    def check(self, names: Iterable[str]) -> None:
        """Refuse, by name, every one of these files that may not be replaced."""
        taken = [name for name in names if os.path.lexists(self.folder / name)]
        for name in taken:
            check_writable(self.folder / name, folder=False)
            if self.is_input(name):
                raise InputError(
                    f"{self.folder / name} is also an input. Write the output somewhere else."
                )
        causes: dict[str, list[Path]] = {}
        for name in () if self.overwrite else taken:
            if cause := self.find_objection(name):
                causes.setdefault(cause, []).append(self.folder / name)
        if causes:
            listed = "; ".join(f"{name_some(paths, 4)} ({why})" for why, paths in causes.items())
            raise InputError(
                f"{self.command} would replace {listed}. Nothing was written. Write somewhere"
                " else, or replace what is there with `overwrite=True`."
            )

    def is_input(self, name: str) -> bool:
        places = (self.folder / part for part in (Path(name), *Path(name).parents[:-1]))
        return any(_identity(place) in self._inputs for place in places)

    def find_objection(self, name: str) -> str:
        """Why the file is not the command's own, or "" if it is."""
        entry = self.record.get(name)
        if entry is None:
            return f"not known to be from {self.command}"
        if entry.command != self.command:
            return f"written by {entry.command}"
        return "" if entry.still_holds(self.folder / name) else "changed since it was written"


def check_writable(path: str | Path, *, folder: bool) -> None:
    """Refuse a place where no file, or no folder, can be written."""
    path = Path(path)
    if path.exists() and path.is_dir() != folder:
        found, wanted = ("file", "folder") if folder else ("folder", "file")
        raise InputError(f"{path} is a {found}, but the output is a {wanted}. Choose another.")
    home = _nearest_existing(path if folder else path.parent)
    if not home.is_dir() or not os.access(home, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: {home} is not a folder that you may write to.")


def check_destination(
    path: str | Path,
    command: str,
    *,
    holds: Iterable[str] | None = None,
    inputs: Iterable[object] = (),
    overwrite: bool = False,
) -> Destination:
    """Refuse, before long work starts, an output that would be refused after it.

    `path` is a file or, with `holds`, a folder: the patterns of the names that it may be given.
    """
    path, inputs = Path(path), list(inputs)
    check_writable(path, folder=holds is not None)
    place = Destination(path.parent if holds is None else path, command, inputs, overwrite)
    if holds is None:
        place.check([path.name])
    else:
        # As in a shell, a wildcard matches no hidden file.
        found = {f for p in holds for f in path.glob(p) if f.name[0] != "." or p.endswith(f.name)}
        names = (file.relative_to(path).as_posix() for file in found if not file.is_dir())
        # An earlier output that is fed back in, such as a list of outliers, may come out the same.
        place.check(sorted(n for n in names if place.find_objection(n)))
    return place


@contextmanager
def whole_file(
    path: str | Path, command: str, *, inputs: Iterable[object] = (), overwrite: bool = False
) -> Iterator[Path]:
    """Yield a scratch path of the same name, which becomes `path` if the block succeeds."""
    path, inputs = Path(path), list(inputs)
    check_destination(path, command, inputs=inputs, overwrite=overwrite)
    with _stage(path.parent, command, inputs, overwrite, tidy=False) as staged:
        yield staged / path.name


@contextmanager
def whole_folder(
    path: str | Path,
    command: str,
    *,
    inputs: Iterable[object] = (),
    overwrite: bool = False,
    tidy: bool = True,
) -> Iterator[Path]:
    """Yield an empty scratch folder, whose files move into `path` if the block succeeds.

    With `tidy`, what is left of the command's last run goes, since it would pass for this one's.
    """
    check_writable(path, folder=True)
    with _stage(Path(path), command, list(inputs), overwrite, tidy) as staged:
        yield staged


@contextmanager
def _stage(
    folder: Path, command: str, inputs: list[object], overwrite: bool, tidy: bool
) -> Iterator[Path]:
    if any(part.startswith(_SCRATCH) for part in folder.parts):
        # Part of a larger output, which is checked and recorded as one.
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        return
    with _scratch(folder) as staged:
        yield staged
        files = (file for file in staged.rglob("*") if file.is_file())
        new = {f.relative_to(staged).as_posix(): Written(command, hash_output(f)) for f in files}
        if not folder.exists():
            write_record(new, staged, staged.parent)
            folder.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # another command has just made the folder
                staged.rename(folder)
                return
        place = Destination(folder, command, inputs, overwrite)
        changed = [name for name, entry in new.items() if not entry.still_holds(folder / name)]
        place.check(changed)

        def move_in() -> None:
            for name in changed:
                _move(staged, folder, Path(name))
            if tidy:
                _remove_stale(place, new)
            write_record(place.record | new, folder, staged.parent)

        _see_through(move_in)


def _see_through(work: Callable[[], None]) -> None:
    """Ctrl-C takes effect only when this is done, since signals reach only the main thread."""
    # Made here, since Ctrl-C may come before an executor has handed back its task.
    task: Future[None] = Future()

    def run() -> None:
        if task.set_running_or_notify_cancel():
            try:
                work()
                task.set_result(None)
            except BaseException as error:  # noqa: BLE001
                task.set_exception(error)

    try:
        threading.Thread(target=run).start()
        task.result()
    finally:
        task.cancel()  # Work that has not begun never will.
        while not task.done():
            with suppress(KeyboardInterrupt, SystemExit):
                wait([task])


def _move(staged: Path, folder: Path, name: Path) -> None:
    for parent in reversed(name.parents[:-1]):
        (folder / parent).mkdir(exist_ok=True)
        if not (staged / parent).stat().st_mode & 0o077:  # a private folder stays private
            shutil.copymode(staged / parent, folder / parent)
    shutil.move(staged / name, folder / name)


def _remove_stale(place: Destination, new: dict[str, Written]) -> None:
    displaced = list_results(place.record) if RESULTS in new else set()
    for name, entry in place.record.items():
        path = place.folder / name
        is_stale = name not in new and (entry.command == place.command or name in displaced)
        inside = is_stale and path.resolve().is_relative_to(place.folder.resolve())
        if inside and entry.still_holds(path) and not place.is_input(name):
            path.unlink()
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (place.folder / parent).rmdir()


@contextmanager
def _scratch(near: Path) -> Iterator[Path]:
    """An empty folder on the destination's disk, so that moving in is a rename."""
    from filelock import FileLock

    home = _nearest_existing(near)
    for earlier in (*home.glob(f"{_SCRATCH}????????"), *home.parent.glob(f"{_SCRATCH}????????")):
        with suppress(OSError, NotImplementedError):
            _remove_if_abandoned(earlier)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=home) as name, ExitStack() as held:
        with suppress(OSError, NotImplementedError):  # some clusters' disks have no locks
            held.enter_context(FileLock(Path(name, "lock")))
            Path(name, "locked").touch()
        Path(name, "staged").mkdir()
        yield Path(name, "staged")


def _remove_if_abandoned(scratch: Path) -> None:
    """A killed run cannot tidy up, but the system lets go of its lock."""
    from filelock import FileLock

    if (scratch / "locked").exists():
        with FileLock(scratch / "lock", timeout=0):  # a Timeout is an OSError
            pass
    elif any(time.time() - p.stat().st_mtime < _ABANDONED_SECONDS for p in _and_below(scratch)):
        return
    shutil.rmtree(scratch)


def _and_below(folder: Path) -> list[Path]:
    return [folder, *folder.rglob("*")]


def _identity(path: Path) -> object:
    """The same for every name of one file."""
    try:
        status = path.stat()
    except OSError:
        return object()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _nearest_existing(path: Path) -> Path:
    path = path.absolute()
    return next(place for place in (path, *path.parents) if place.exists())
