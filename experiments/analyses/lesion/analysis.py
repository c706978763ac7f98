"""`lesion`: the importance of every stroke of a study."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section, plural, render_template
from experiments.study.exclusions import Exclude
from experiments.study.objects import Objects
from experiments.study.resemblance import Bridge
from plumbing import InputError, say
from sketches import Labelling, Sketches
from vision import Encoder

from .drawings import Drawings, load_drawings
from .heat_maps import SMALLEST_LIMIT, HeatMap, write_maps
from .importance import build_bridge, measure_strokes
from .report import build_sections
from .survival import NotEstimable, Survival, fit_survival

_MAPS_IN_A_NOTEBOOK = 8


def lesion(
    sketches: Sketches,
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    *,
    against: str = "next",
    objects: Objects | None = None,
    exclude: Exclude = None,
    cluster: str | None = None,
) -> "Lesions":
    """Redraw each sketch without each stroke, and measure how far its similarity falls.

    against : the pair's "next" or "last" drawing of the target, the "intact" drawing itself, or
        the target's picture ("object")
    objects : a folder of pictures named after the targets, a stimuli folder, or images by name.
        With contexts, from a trial table in `labelling`, each stroke's diagnosticity is added.
    """
    if against == "object" and objects is None:
        raise InputError("--against object needs the targets' pictures. Give them with --objects.")
    encoder = encoder or Encoder()
    drawings = load_drawings(sketches, labelling, against, exclude)
    # A layer chosen for comparing drawings may be a poor one for comparing them with objects.
    for_objects = encoder if against == "object" else replace(encoder, layer=None)
    bridge = None if objects is None else build_bridge(drawings, objects, for_objects)
    strokes = measure_strokes(drawings, encoder, bridge, cluster)
    provenance = Provenance.record(
        "lesion",
        drawings=sketches,
        inputs=[objects, labelling and labelling.trials, exclude],
        against=against,
        **(bridge.encoder if bridge and against == "object" else encoder).provenance,
        objects=bridge and bridge.encoder.provenance,
    )
    result = Lesions(drawings, strokes, bridge, provenance)
    for note in result.notes:
        say(note)
    return result


class Lesions(Analysis):
    """`strokes` has a row for each stroke, and `maps` a heat map for each drawing, by id."""

    title = "Stroke lesions"

    def __init__(
        self,
        drawings: Drawings,
        strokes: pd.DataFrame,
        bridge: Bridge | None,
        provenance: Provenance,
    ) -> None:
        self.drawings, self.strokes, self.bridge = drawings, strokes, bridge
        self.provenance = provenance
        self.simulated = any(sketch.labels.get("simulated") for sketch in drawings.lesioned)
        self.survival: Survival | None = None
        self.no_survival_reason: str | None = None
        try:
            self.survival = fit_survival(strokes)
        except (NotEstimable, InputError) as error:
            self.no_survival_reason = str(error).rstrip(".")

    @property
    def importance(self) -> pd.DataFrame:
        return self.strokes[["id", "stroke", "intact", "lesioned", "importance"]]

    @cached_property
    def rows_of_maps(self) -> list[list[HeatMap]]:
        """Each series on its own scale, with any last drawing that only served as a reference."""
        values = self.strokes["importance"].to_numpy()
        by_id = {name: values[rows] for name, rows in self.strokes.groupby("id").indices.items()}
        rows = []
        for series in self.drawings.series:
            found = [by_id[sketch.id] for sketch in series if sketch.id in by_id]
            if found:
                limit = max(SMALLEST_LIMIT, float(np.abs(np.concatenate(found)).max()))
                rows.append([HeatMap(s, by_id.get(s.id), limit) for s in series])
        return rows

    @cached_property
    def maps(self) -> dict[str, HeatMap]:
        """Each displays in a notebook, and has `.svg()` and `.png()`."""
        every = (heat_map for row in self.rows_of_maps for heat_map in row)
        return {one.sketch.id: one for one in every if one.importance is not None}

    @cached_property
    def left_out(self) -> pd.DataFrame:
        """`id` and `reason` of each drawing that was not lesioned."""
        skipped = [(sketch.id, "no successor") for sketch in self.drawings.skipped]
        rows = [*self.drawings.left_out.itertuples(index=False), *skipped]
        return pd.DataFrame(rows, columns=["id", "reason"])

    @cached_property
    def notes(self) -> list[str]:
        """What the reader must know to take the figures rightly."""
        notes = [
            f"Not lesioned: {plural(count, 'drawing')}: {reason}."
            for reason, count in self.left_out["reason"].value_counts().items()
        ]
        if "diagnosticity" in self.strokes:
            if count := self.strokes["id"][self.strokes["diagnosticity"].isna()].nunique():
                notes.append(f"Not in the survival model: {plural(count, 'drawing')}: no context.")
        elif self.bridge is not None:
            notes.append("Diagnosticity needs each drawing's context. Give them with --trials.")
        if self.survival is None:
            notes.append(f"The survival model was not fitted: {self.no_survival_reason}.")
        return notes

    def summary(self) -> pd.DataFrame:
        if self.survival is None:
            importance = self.strokes["importance"]
            sizes = {"drawings": len(self.maps), "strokes": len(importance)}
            return pd.DataFrame([sizes | {"mean importance": importance.mean()}])
        model, names = self.survival.model, self.survival.predictors
        return pd.DataFrame([{"predictor": n, "n": model.n, **model.effect(n)} for n in names])

    def results(self) -> dict[str, Any]:
        return {
            "against": self.drawings.against,
            "n_drawings": len(self.maps),
            "n_strokes": len(self.strokes),
            "n_no_successor": len(self.drawings.skipped),
            "left_out": self.left_out["reason"].value_counts().to_dict(),
            "survival": self.survival and self.survival.describe(),
            "notes": self.notes,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"importance": self.importance, "strokes": self.strokes}
        if self.survival is not None:
            tables["survival_rows"] = self.survival.rows
        return tables | {"left_out": self.left_out}

    def write_extras(self, folder: Path) -> None:
        write_maps(list(self.maps.values()), folder / "maps")

    def sections(self) -> list[Section]:
        return build_sections(self)

    def _repr_html_(self) -> str:
        first = list(self.maps.values())[:_MAPS_IN_A_NOTEBOOK]
        maps = render_template("analyses/lesion/templates/notebook.html", maps=first)
        return super()._repr_html_() + str(maps)
