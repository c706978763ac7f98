"""One mesh at a time, for a look in a notebook."""

from pathlib import Path

import numpy as np

from plumbing import InputError, say

from ..orienting import orient_sources
from ..sources import find_sources
from .dispatch import render_sources
from .settings import RenderSettings, decode_png
from .worker import Failure


def render_mesh(
    path: str | Path,
    settings: RenderSettings | None = None,
    *,
    up: str | None = None,
    front: str | None = None,
) -> np.ndarray:
    """One mesh file as uint8 RGB of shape (views, size, size, 3)."""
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
