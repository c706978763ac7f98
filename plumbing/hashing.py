"""Fingerprints of input files, for provenance."""

import hashlib
from pathlib import Path


def hash_input(path: str | Path) -> str:
    """SHA-256 of a file, or of the names and contents of a folder's visible files."""
    path = Path(path)
    if path.is_file():
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    digest = hashlib.sha256()
    for name in sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file()):
        if not any(part.startswith(".") for part in name.parts):
            digest.update(f"{name.as_posix()!a} {hash_input(path / name)}\n".encode())
    return digest.hexdigest()
