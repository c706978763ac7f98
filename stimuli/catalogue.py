"""Every object of a collection, rendered and embedded."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from plumbing import InputError, name_some, progress, say
from vision import Encoder, Features

from .orienting import orient_sources
from .renders.dispatch import TIMEOUT_SECONDS, render_sources
from .renders.pictures import read_pictures
from .renders.settings import Render, RenderSettings, decode_png
from .renders.worker import Failure
from .sources import Source, Sources, find_sources

_MOST_NOTICES = 20


@dataclass(frozen=True, repr=False)
class Catalogue:
    """`renders` and the rows of `features` (labels `id` and `source`) are in one order.

    `left_out` and `warnings` have the columns `object`, `source` and `reason`.
    """

    renders: list[Render]
    features: Features
    left_out: pd.DataFrame
    warnings: pd.DataFrame
    settings: RenderSettings | None  # None for ready-made pictures

    @property
    def names(self) -> list[str]:
        return list(self.features.labels["id"])

    @property
    def fingerprint(self) -> str:
        """SHA-256 over every file that went into a picture."""
        files = [render.fingerprints for render in self.renders]
        return hashlib.sha256(ascii([self.names, files]).encode()).hexdigest()


def build_catalogue(
    sources: Sources,
    encoder: Encoder,
    settings: RenderSettings,
    *,
    up: str | None = None,
    front: str | None = None,
    orientations: str | Path | pd.DataFrame | None = None,
    timeout: float = TIMEOUT_SECONDS,
    cluster: str | None = None,
) -> Catalogue:
    """Render and embed. An object's features are the mean over its views."""
    if sources.are_meshes:
        turns = orient_sources(sources.usable, up, front, orientations)
        outcomes = render_sources(
            sources.usable, turns, settings, timeout=timeout, cache=encoder.cache, cluster=cluster
        )
    elif up or front or orientations is not None or settings != RenderSettings(grey=settings.grey):
        raise InputError(
            "The input holds pictures, not meshes, so only `grey=True` can change them."
        )
    else:
        outcomes = read_pictures(sources.usable, grey=settings.grey)
    provenance = encoder.provenance  # missing weights are found out before the long work
    kept: list[tuple[Source, Render]] = []
    left_out, warnings = _Notices("Left out"), _Notices("Warning for")
    for source, reason in sources.unusable:
        left_out.add(source, reason)

    def pictures() -> Iterator[bytes]:
        shown = progress(outcomes, "Preparing", total=len(sources.usable), unit="objects")
        for outcome, source in zip(shown, sources.usable, strict=True):
            if isinstance(outcome, Failure):
                left_out.add(source, outcome.reason)
                continue
            for warning in outcome.warnings:
                warnings.add(source, warning)
            kept.append((source, outcome))
            yield from outcome.pngs

    with closing(outcomes):
        # On one machine, embedding starts with the first render. A cluster does one job at a time.
        pngs = progress(list(pictures()), "Embedding", unit="images") if cluster else pictures()
        batches = [rows for _, rows in encoder.embed_stream(pngs, decode_png, cluster=cluster)]
    if not kept:
        causes = (f"{source}: {reason}" for _, source, reason in left_out.rows)
        raise InputError(f"No object could be used. {name_some(causes, 3)}.")
    matrix = np.concatenate(batches).reshape(len(kept), -1, batches[0].shape[1]).mean(axis=1)
    labels = pd.DataFrame([(s.name, s.location) for s, _ in kept], columns=["id", "source"])
    return Catalogue(
        renders=[render for _, render in kept],
        features=Features(matrix, labels, provenance),
        left_out=left_out.frame(),
        warnings=warnings.frame(),
        settings=settings if sources.are_meshes else None,
    )


def render_mesh(
    path: str | Path,
    settings: RenderSettings | None = None,
    *,
    up: str | None = None,
    front: str | None = None,
) -> np.ndarray:
    """One mesh as uint8 RGB of shape (views, size, size, 3), for a look in a notebook.

    path : the mesh's file
    settings : the size, views and colour
    up, front : axes in the file, such as "+Z" and "-Y"; by default, its format's usual ones
    """
    sources = find_sources(path)
    if not sources.are_meshes or len(sources.usable) != 1:
        raise InputError(f"{path} is not a single mesh. `make_stimuli` takes collections.")
    turns = orient_sources(sources.usable, up, front)
    [outcome] = render_sources(sources.usable, turns, settings or RenderSettings(), cache=False)
    if isinstance(outcome, Failure):
        raise InputError(f"Cannot render {path}: {outcome.reason}.")
    for warning in outcome.warnings:
        say(f"Warning for {path}: {warning}.")
    return np.array([decode_png(png) for png in outcome.pngs])


class _Notices:
    """Troubles with objects. The first few are told at once, and all are kept for the report."""

    def __init__(self, heading: str) -> None:
        self._heading = heading
        self.rows: list[tuple[str, str, str]] = []

    def add(self, source: Source, reason: str) -> None:
        self.rows.append((source.name, source.location, reason))
        if len(self.rows) <= _MOST_NOTICES:
            more = " The report lists any more." if len(self.rows) == _MOST_NOTICES else ""
            say(f"{self._heading} {source.location}: {reason}.{more}")

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=["object", "source", "reason"])
