"""The result of `make_stimuli`, and the stimuli folder that it saves."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd

import stimuli
from experiments.reporting import Analysis, Provenance, Section, plural
from plumbing import InputError, name_some
from vision import IMAGE_SUFFIXES

from .report import build_sections

CONTEXTS_VERSION = 1


@dataclass(repr=False, eq=False)
class Stimuli(Analysis):
    """Rendered objects, their clusters, and the sets and contexts proposed from them."""

    title = "Stimuli"

    catalogue: stimuli.Catalogue
    likeness: stimuli.Likeness
    clustering: stimuli.Clustering
    chosen: list[stimuli.ObjectSet]
    n_sets_wanted: int
    set_size: int
    context_size: int
    provenance: Provenance

    @cached_property
    def names(self) -> list[str]:
        return self.catalogue.names

    @property
    def sets(self) -> list[list[str]]:
        return self._named(one.rows for one in self.chosen)

    @property
    def left_out(self) -> pd.DataFrame:
        return self.catalogue.left_out

    @cached_property
    def context_rows(self) -> dict[str, list[list[int]]]:
        found = (self.likeness, self.clustering)
        pairs = stimuli.close_and_far_contexts(*found, self.chosen, self.context_size)
        return {
            "centres": stimuli.centre_contexts(*found, self.context_size),
            "close": [close for close, _ in pairs],
            "far": [far for _, far in pairs],
        }

    @property
    def contexts(self) -> dict[str, list[list[str]]]:
        """`sets`, and the contexts `centres`, `close` and `far`, each with its target first."""
        others = {kind: self._named(rows) for kind, rows in self.context_rows.items()}
        return {"sets": self.sets} | others

    @cached_property
    def objects(self) -> pd.DataFrame:
        """A row for each object. `set` counts from 1, and `duplicate_of` names an earlier twin."""
        numbers = {row: n for n, one in enumerate(self.chosen, 1) for row in one.rows}
        twins = enumerate(self.likeness.first_twins())
        return pd.DataFrame(
            {
                "object": self.names,
                "source": self.catalogue.features.labels["source"],
                "cluster": self.clustering.labels,
                "set": pd.array([numbers.get(row) for row in range(len(self.names))], "Int64"),
                "duplicate_of": [self.names[first] if first < row else "" for row, first in twins],
                "warning": ["; ".join(render.warnings) for render in self.catalogue.renders],
            }
        )

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row for each cluster. Those large enough for a set are ranked by `similarity`."""
        members = self.clustering.members
        table = pd.DataFrame(
            {
                "cluster": range(len(members)),
                "size": [len(rows) for rows in members],
                "similarity": [self.likeness.tightness(rows) for rows in members],
                "centre": [self.names[rows[0]] for rows in members],
            }
        )
        ranks = table["similarity"].where(table["size"] >= self.set_size)
        return table.assign(rank=ranks.rank(ascending=False, method="first").astype("Int64"))

    @cached_property
    def notes(self) -> list[str]:
        """Where the sets are not what was asked for."""
        notes = []
        if len(self.chosen) < self.n_sets_wanted:
            notes.append(
                f"Made {len(self.chosen)} of {plural(self.n_sets_wanted, 'set')}: a set needs"
                f" {self.set_size} objects that are not near-duplicates, and the input has"
                f" {plural(len(self.names), 'object')}. Add objects, or lower --set-size."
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

    def set_table(self) -> pd.DataFrame:
        """Each set's origin, its mean similarity within, and that to the nearest other set."""
        rows = []
        for number, one in enumerate(self.chosen, 1):
            others = (other.rows for other in self.chosen if other is not one)
            between = [float(self.likeness.similarity(one.rows, o).mean()) for o in others]
            within = self.likeness.tightness(one.rows)
            nearest = max(between, default=None)
            rows.append((number, one.origin, one.cluster, len(one.rows), within, nearest))
        columns = ["set", "origin", "cluster", "size", "within", "between"]
        return pd.DataFrame(rows, columns=columns).astype({"cluster": "Int64"})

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
        return build_sections(self)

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

    def _named(self, groups: Iterable[list[int]]) -> list[list[str]]:
        return [[self.names[row] for row in rows] for rows in groups]
