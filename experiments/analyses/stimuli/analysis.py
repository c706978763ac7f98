"""From a folder of meshes to sets of objects, and the stimuli folder that holds them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd

import stimuli
from experiments.reporting import Analysis, Provenance, Section, plural
from plumbing import InputError, name_some, say
from stimuli import IDEAL_SIMILARITY, TIMEOUT_SECONDS, RenderSettings
from vision import IMAGE_SUFFIXES, Encoder

from .report import build_sections

Pick = Sequence[str] | int

CONTEXTS_VERSION = 1


@dataclass(repr=False, eq=False)
class Stimuli(stimuli.Proposal, Analysis):
    """Rendered objects, their clusters, and the sets and contexts proposed from them."""

    title = "Stimuli"

    provenance: Provenance

    @cached_property
    def notes(self) -> list[str]:
        """Where the sets are not what was asked for."""
        notes = []
        if len(self.chosen) < self.n_sets_wanted:
            notes.append(
                f"Made {len(self.chosen)} of {plural(self.n_sets_wanted, 'set')}: a set needs"
                f" {self.set_size} objects that are not near-duplicates, and the input has"
                f" {plural(len(self.names), 'object')}. Add objects, or lower `set_size=`."
            )
        for number, one in enumerate(self.chosen, 1):
            if one.origin == "neighbours":
                notes.append(
                    f"Set {number} is built from nearest neighbours, since no cluster had"
                    f" {self.set_size} distinct objects left."
                )
            elif one.cluster is not None and one.cluster in [
                s.cluster for s in self.chosen[: number - 1]
            ]:
                notes.append(f"Set {number} shares cluster {one.cluster} with an earlier set.")
        rows = [row for one in self.chosen for row in one.rows]
        twins = np.argwhere(np.triu(self.likeness.twins(rows, rows), 1))
        if len(twins):
            pairs = (f"{self.names[rows[a]]} and {self.names[rows[b]]}" for a, b in twins)
            notes.append(f"Your picks hold near-duplicates: {name_some(pairs)}.")
        return notes

    def summary(self) -> pd.DataFrame:
        counts = self._counts()
        return pd.DataFrame([{name[2:].replace("_", " "): n for name, n in counts.items()}])

    def results(self) -> dict[str, Any]:
        return self._counts() | {
            "sets": self.set_table().to_dict("records"),
            "notes": self.notes,
            "left_out": self.left_out.to_dict("records"),
            "warnings": self.catalogue.warnings.to_dict("records"),
        }

    def sections(self) -> list[Section]:
        return build_sections(self, self.summary(), self.notes)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"objects": self.objects, "clusters": self.clusters}

    def save(self, out: str | Path, *, overwrite: bool = False) -> Path:
        places = [Path(out, name).resolve() for name in ("images", "views")]
        for source in self.objects["source"]:
            if Path(source).suffix.lower() in IMAGE_SUFFIXES and any(
                map(Path(source).resolve().is_relative_to, places)
            ):
                raise InputError(
                    f"{source} lies where the output's pictures go, and could be overwritten."
                    " Write the output somewhere else."
                )
        return super().save(out, overwrite=overwrite)

    def write_extras(self, folder: Path) -> None:
        fields = {"format_version": CONTEXTS_VERSION, **self.contexts}
        (folder / "contexts.json").write_bytes(orjson.dumps(fields, option=orjson.OPT_INDENT_2))
        self.catalogue.features.save(folder / "features.npz")
        for name, render in zip(self.names, self.catalogue.renders, strict=True):
            for view, png in enumerate(render.pngs):
                place = folder / (f"views/{view}" if view else "images")
                place.mkdir(parents=True, exist_ok=True)
                (place / f"{name}.png").write_bytes(png)

    def _counts(self) -> dict[str, int]:
        return {
            "n_objects": len(self.names),
            "n_left_out": len(self.left_out),
            "n_with_warnings": self.catalogue.warnings["object"].nunique(),
            "n_duplicates": int((self.objects["duplicate_of"] != "").sum()),
            "n_clusters": len(self.clustering.members),
            "n_sets": len(self.chosen),
        }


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

    meshes : ShapeNet, ModelNet, or any folder or zip of meshes or of pictures
    encoder : the network whose features are compared
    synsets : ShapeNet's numbers, ModelNet's classes, or "all"; by default, chairs
    up, front : axes such as "+Z" and "-Y", for meshes of no known layout
    orientations : a table with the columns mesh, up and front, which wins over those
    size : a picture's side, in pixels
    views : how many, spaced evenly round each object
    grey : one plain grey, so that only shape counts
    azimuth, elevation : the first view's degrees off the front, and above the horizon
    clusters : how many for k-means; by default 70 for 3,096 objects, and fewer for fewer
    sets, set_size : how many sets to propose, and the objects in each
    similarity : the Pearson r that a set's objects should come close to and not pass
    context_size : the objects in each of the other contexts
    picks : sets of your own, each its objects' names or the number of a cluster to take it from
    timeout : seconds before a mesh is given up
    cluster : a Dask scheduler's address, or "local"
    rng : the seed
    """
    if sets < 1 or min(set_size, context_size) < 2 or not timeout > 0:
        raise InputError("Ask for at least 1 set, sizes of at least 2, and a positive timeout.")
    if not 0 < similarity <= 1:
        raise InputError(f"`similarity=` is {similarity}, but must be above 0 and at most 1.")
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
        sampled=list(map(int, map(np.random.default_rng(rng).choice, clustering.members))),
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
