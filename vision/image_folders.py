"""Features of image files."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from plumbing import InputError, progress

from .encoder import Encoder
from .features import Features, join_features
from .images import IMAGE_SUFFIXES, read_image

Sources = str | Path | Iterable[str | Path]


def find_images(sources: Sources) -> dict[str, Path]:
    """Image files by id: a file's stem, or its path within its folder without the extension."""
    found: dict[str, Path] = {}
    for source in map(Path, [sources] if isinstance(sources, str | Path) else sources):
        for name, path in _images_in(source):
            if found.setdefault(name, path) != path:
                raise InputError(f"{found[name]} and {path} have the same id, {name}. Rename one.")
    return found


def embed_images(
    sources: Sources, encoder: Encoder | None = None, *, cluster: str | None = None
) -> Features:
    """Features of image files, or of all those in and under folders."""
    encoder = encoder or Encoder()
    paths = find_images(sources)
    provenance = encoder.provenance
    names = iter(paths)
    batches = encoder.embed_stream(paths.values(), read_image, cluster=cluster)
    with progress(None, "Embedding", total=len(paths), unit="images") as bar:

        def label(matrix: np.ndarray) -> Features:
            bar.update(len(matrix))
            ids = pd.DataFrame({"id": list(islice(names, len(matrix)))})
            return Features(matrix, ids, provenance)

        return join_features(label(matrix) for _, matrix in batches)


def _images_in(source: Path) -> list[tuple[str, Path]]:
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if not source.is_dir():
        return [(source.stem, source)]
    names = sorted(path.relative_to(source) for path in source.rglob("*") if not path.is_dir())
    images = [
        (name.with_suffix("").as_posix(), source / name)
        for name in names
        if name.suffix.lower() in IMAGE_SUFFIXES
        and not any(part.startswith(".") for part in name.parts)
    ]
    if not images:
        raise InputError(f"{source} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")
    return images
