"""Which command wrote each file of a folder, and what the file held then."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import orjson

from .parallel import count_cores, run_tasks

RECORD = ".sketchcomm.json"
FORMAT_VERSION = 1
RESULTS = "results.json"
_COPYING_SECONDS = 0.05
_PIECE_BYTES = 64 << 20


@dataclass(frozen=True, slots=True)
class Written:
    """With no hash, `sha256` is None if the file's time shows it unchanged, and otherwise ""."""

    command: str
    sha256: str | None

    def still_holds(self, path: Path) -> bool:
        return path.is_file() and not path.is_symlink() and self.sha256 in (None, hash_output(path))


def hash_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_output(path: Path) -> str:
    """Of a large file, the hash of its pieces' hashes, which many cores find at once."""
    if (size := path.stat().st_size) <= 4 * _PIECE_BYTES:
        return hash_file(path)

    def hash_piece(start: int) -> bytes:
        with path.open("rb") as stream:
            stream.seek(start)
            digest = hashlib.sha256()
            for _ in range(_PIECE_BYTES >> 20):
                digest.update(stream.read(1 << 20))
            return digest.digest()

    pieces = run_tasks(hash_piece, range(0, size, _PIECE_BYTES), threads=count_cores())
    return hashlib.sha256(b"".join(pieces)).hexdigest()


def read_record(folder: Path) -> dict[str, Written]:
    """By path within the folder. Whatever cannot be shown to be ours is the user's."""
    try:
        files = orjson.loads((folder / RECORD).read_bytes())["files"]
        record = {name: Written(*entry) for name, entry in files.items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        record = {}
    if RESULTS not in record:
        record = _read_results(folder) | record
    return {name: entry for name, entry in record.items() if _stays_inside(name)}


def write_record(record: dict[str, Written], folder: Path, scratch: Path) -> None:
    """Replace the folder's record in one step, by way of a scratch folder on the same disk."""
    files = {
        name: (entry.command, hash_output(folder / name) if entry.sha256 is None else entry.sha256)
        for name, entry in sorted(record.items())
        if (folder / name).is_file()
    }
    (scratch / RECORD).write_bytes(orjson.dumps({"format_version": FORMAT_VERSION, "files": files}))
    (scratch / RECORD).replace(folder / RECORD)


def list_results(record: dict[str, Written]) -> set[str]:
    """The files of the analysis whose folder this is, if it is one's."""
    analysis = record[RESULTS].command if RESULTS in record else None
    return {name for name, entry in record.items() if entry.command == analysis}


def _read_results(folder: Path) -> dict[str, Written]:
    """Version 0.1 kept no record, but listed an analysis's files in results.json, written last."""
    try:
        results = orjson.loads((folder / RESULTS).read_bytes())
        if "record" in results:
            return {}
        command = results["provenance"]["analysis"]
        paths = {name: folder / name for name in [*results["files"], RESULTS]}
        times = {name: path.stat().st_mtime for name, path in paths.items() if path.is_file()}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    # Copying a folder gives its files new times in any order, but with no pause between them.
    end = times[RESULTS]
    for time in sorted(times.values()):
        if end < time <= end + _COPYING_SECONDS:
            end = time
    return {name: Written(command, None if time <= end else "") for name, time in times.items()}


def _stays_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts
