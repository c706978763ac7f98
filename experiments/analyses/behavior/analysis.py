"""`behavior`: from trial tables to the results section."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section
from experiments.reporting.formats import format_table
from experiments.study.exclusions import Exclude, read_exclusions
from experiments.study.trials import TrialSource, list_tables, read_trials

from .efficiency import score_trials
from .models import Model, code_factors, fit_models
from .report import list_notes, report_sections, tabulate_changes, tabulate_effects
from .screening import Sample, screen
from .summaries import measure_changes, trace_curves

_EFFICIENCY_COLUMNS = [
    *("group", "participant", "pair", "trial", "repetition", "phase", "condition", "target"),
    *(
        "sketch",
        "correct",
        "rt",
        "bis",
        "bis_gain",
        "simulated",
        "post",
        "repeated",
        "shuffled",
        "yoked",
    ),
]


@dataclass(repr=False)
class Behavior(Analysis):
    """The sample, its curves by repetition, its pre-to-post changes, and the mixed models."""

    sample: Sample
    curves: pd.DataFrame
    changes: pd.DataFrame
    models: list[Model]
    provenance: Provenance
    title: str
    simulated: bool

    def summary(self) -> pd.DataFrame:
        return tabulate_effects(self.models)

    def results(self) -> dict[str, Any]:
        effects: dict[str, dict[str, Any]] = {"efficiency": {}, "accuracy": {}}
        reasons: dict[str, dict[str, str]] = {}
        for model in self.models:
            effects[model.measure] |= model.effects()
            if model.fit is None:
                missing = dict.fromkeys(model.comparison.terms, model.reason)
                reasons.setdefault(model.measure, {}).update(missing)
        sample = self.sample
        sizes = sample.trials.groupby("group")["participant"].agg(["nunique", "size"])
        return effects["efficiency"] | {
            "simulated": bool(sample.simulated),
            "logistic": effects["accuracy"],
            "not_fitted": reasons,
            "accuracy": self._nest_changes("accuracy"),
            "time": self._nest_changes("time"),
            "groups": {
                group: {
                    "participants": int(sizes["nunique"][group]),
                    "trials": int(sizes["size"][group]),
                    "simulated": group in sample.simulated,
                }
                for group in sample.groups
            },
            "exclusions": sample.excluded.to_dict("records"),
            "outliers": sample.outliers["pair"].tolist(),
            "notes": list_notes(sample, self.models),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        def mark(table: pd.DataFrame) -> pd.DataFrame:
            return table.assign(simulated=table["group"].isin(self.sample.simulated))

        return {
            "efficiency": self.sample.trials[_EFFICIENCY_COLUMNS],
            "curves": mark(self.curves),
            "changes": mark(self.changes),
            "exclusions": self.sample.excluded,
            # The same with and without --exclude, so that it can be both input and output.
            "outliers": self.sample.outliers.drop(columns="excluded"),
        }

    def sections(self) -> list[Section]:
        return report_sections(self.sample, self.curves, self.changes, self.models)

    def __str__(self) -> str:
        tables = (tabulate_changes(self.changes, self.sample), self.summary())
        shown = [format_table(table).to_string(index=False) for table in tables if len(table)]
        notes = "\n".join(list_notes(self.sample, self.models))
        return f"{self._heading}\n" + "\n\n".join(filter(None, [*shown, notes]))

    __repr__ = __str__

    def _nest_changes(self, measure: str) -> dict[str, dict[str, Any]]:
        nested: dict[str, dict[str, Any]] = {}
        rows = self.changes[self.changes["measure"] == measure].drop(columns="measure")
        for row in rows.to_dict("records"):
            nested.setdefault(row.pop("group"), {})[row.pop("condition")] = row
        return nested


def behavior(
    trials: TrialSource, *, exclude: Exclude = None, rng: int | np.random.Generator = 0
) -> Behavior:
    """Analyse one trial table or several, with whichever groups and measures they hold.

    Dropouts and inattentive viewers are left out and listed. Outlying pairs are only named:
    `exclude` drops them. `rng` seeds the bootstrap bands; the models do not depend on it.
    """
    tables = list_tables(trials)
    sample = screen(read_trials(tables, played=False), read_exclusions(exclude))
    sample = replace(sample, trials=code_factors(score_trials(sample.trials)))
    generator = np.random.default_rng(rng)
    return Behavior(
        sample=sample,
        curves=trace_curves(sample.trials, generator),
        changes=measure_changes(sample.trials, generator),
        models=fit_models(sample.trials),
        provenance=Provenance.record("behavior", inputs=[*tables, exclude], seed=rng),
        title="Accuracy, time and efficiency" + " (partly simulated)" * sample.is_mixed,
        simulated=sample.simulated == sample.groups,
    )
