"""The steps from meshes to contexts, in order."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

import stimuli
from experiments.reporting import Provenance
from plumbing import InputError, name_some, say
from stimuli import IDEAL_SIMILARITY, TIMEOUT_SECONDS, RenderSettings
from vision import Encoder

from .result import Stimuli

Pick = Sequence[str] | int


def make_stimuli(
    meshes: str | Path,
    encoder: Encoder | None = None,
    *,
    synsets: str | Collection[str] = (),
    up: str | None = None,
    front: str | None = None,
    orientations: str | Path | pd.DataFrame | None = None,
    size: int = RenderSettings.size,
    views: int = RenderSettings.views,
    grey: bool = False,
    azimuth: float = RenderSettings.azimuth,
    elevation: float = RenderSettings.elevation,
    clusters: int | None = None,
    sets: int = 2,
    set_size: int = 8,
    similarity: float = IDEAL_SIMILARITY,
    context_size: int = 4,
    picks: Sequence[Pick] = (),
    timeout: float = TIMEOUT_SECONDS,
    cluster: str | None = None,
    rng: int | np.random.Generator = 0,
) -> Stimuli:
    """Render and embed a folder or zip of meshes (or pictures), cluster them, and propose sets.

    Each of `picks` is a set of your own: its objects' names, or the number of a cluster to take it
    from. `similarity` is the Pearson r that a set's objects should come close to and not pass.
    `timeout` is seconds for one mesh, and `cluster` is a Dask scheduler's address.
    """
    if sets < 1 or min(set_size, context_size) < 2 or not timeout > 0:
        raise InputError("Ask for at least 1 set, sizes of at least 2, and a positive timeout.")
    if not 0 < similarity <= 1:
        raise InputError(f"similarity is {similarity}, but must be above 0 and at most 1.")
    settings = RenderSettings(size, views, grey, float(azimuth), float(elevation))
    sources = stimuli.find_sources(meshes, [synsets] if isinstance(synsets, str) else synsets)
    _find_picks(picks, [source.name for source in sources.usable], "is not an object's name")
    catalogue = stimuli.build_catalogue(
        sources,
        encoder or Encoder(),
        settings,
        up=up,
        front=front,
        orientations=orientations,
        timeout=timeout,
        cluster=cluster,
    )
    picked = _find_picks(picks, catalogue.names, "was left out")
    reliefs = (render.relief for render in catalogue.renders)
    likeness = stimuli.Likeness(catalogue.features.matrix, reliefs, similarity)
    clustering = stimuli.cluster_objects(likeness.vectors, clusters, rng=rng)
    chosen = stimuli.choose_sets(likeness, clustering, sets, set_size, picked)
    provenance = Provenance.record(
        "stimuli",
        inputs=[orientations],
        seed=rng,
        similarity=similarity,
        features=catalogue.features.provenance,
        rendering=asdict(settings) | {"up": up, "front": front} if sources.are_meshes else None,
        drivers=sorted({render.driver for render in catalogue.renders} - {""}),
    )
    # Only what was read is hashed: the folder may be the whole of ShapeNet.
    inputs = {str(meshes): catalogue.fingerprint} | provenance.inputs
    result = Stimuli(
        catalogue,
        likeness,
        clustering,
        chosen,
        n_sets_wanted=sets,
        set_size=set_size,
        context_size=context_size,
        provenance=replace(provenance, inputs=inputs),
    )
    for note in result.notes:
        say(note)
    return result


def _find_picks(picks: Sequence[Pick], names: list[str], fault: str) -> list[list[int] | int]:
    """The picks with rows in the place of names."""
    rows = {name: row for row, name in enumerate(names)}
    named = [pick for pick in picks if isinstance(pick, Collection)]
    if any(isinstance(pick, str) or len(pick) < 2 for pick in named):
        raise InputError("A pick is a cluster's number, or the names of two or more objects.")
    for name, count in Counter(name for pick in named for name in pick).items():
        if name not in rows:
            alike = get_close_matches(name, names)
            hint = f" Similar names: {name_some(alike)}." if alike else ""
            raise InputError(f"The pick {name!r} {fault}.{hint}")
        if count > 1:
            raise InputError(f"{name!r} is picked {count} times, but sets may share no object.")
    return [
        [rows[n] for n in pick] if isinstance(pick, Collection) else int(pick) for pick in picks
    ]
