"""`behavior`: from trial tables to the results section."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section
from experiments.reporting.formats import format_table
from experiments.study.columns import Pairs
from experiments.study.exclusions import Exclude, read_exclusions
from experiments.study.trials import TrialSource, list_tables

from .curves import measure_changes, trace_curves, trace_levels, trace_partners
from .findings import state_findings
from .models import fit_models, score_trials
from .partners import compare_partners
from .prose import list_notes
from .reading import read_study
from .report import report_sections, tabulate_changes, tabulate_conditions, tabulate_effects
from .results import Results
from .screening import screen
from .trends import RESPONSES, fit_trends, lay_out

_EFFICIENCY_COLUMNS = [
    *("group", "participant", "pair", "trial", "repetition", "phase", "condition", "target"),
    *("sketch", "correct", "rt", "bis", "bis_gain", "simulated"),
    *("post", "repeated", "shuffled", "yoked"),
]


@dataclass(repr=False)
class Behavior(Results, Analysis):
    """What `behavior` found.

    study : the trials as they were read, and what was assumed in reading them
    sample : the analysed `.trials`, and who was `.excluded` or is among the `.outliers`
    curves : means by group, condition, measure and repetition, with 95% bands
    tests : the same for games, with the pre-test as repetition 0 and the post-test as 1
    changes : pre-test and post-test means, and their difference (for time, their ratio)
    models : each of the source's comparisons, with its `.fit` or the `.reason` that it has none
    design : the `.rows` that the trends are fitted to, and the factor's `.levels`
    trends : for each measure, the tests of repetition and of the factor
    means, conditions : each level's means, by repetition and over all repetitions
    partners, partner_means : with stages, the tests of changing partners, and the means
    """

    provenance: Provenance
    title: str
    simulated: bool

    def summary(self) -> pd.DataFrame:
        return tabulate_effects(self)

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
            "by_repetition": self._list_by_repetition(),
            "by_condition": self._nest_conditions(),
            "size_unit": self.design.size,
            "clock": self.study.clock,
            "trends": {trend.measure: trend.results() for trend in self.trends},
            **({"partners": self.partners.results()} if self.partners else {}),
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
            "notes": list_notes(self),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        def mark(table: pd.DataFrame) -> pd.DataFrame:
            return table.assign(simulated=table["group"].isin(self.sample.simulated))

        is_simulated = bool({*self.design.groups} & {*self.sample.simulated})
        added = {
            "measures": self.design.rows,
            "means": self.means,
            "conditions": self.conditions,
            "partners": self.partners.rows if self.partners else pd.DataFrame(),
        }
        return {
            **{
                name: rows.assign(simulated=is_simulated)
                for name, rows in added.items()
                if len(rows)
            },
            "efficiency": self.sample.trials[_EFFICIENCY_COLUMNS],
            "curves": mark(self.curves),
            "changes": mark(self.changes),
            "exclusions": self.sample.excluded,
            # The same with and without --exclude, so that it can be both input and output.
            "outliers": self.sample.outliers.drop(columns="excluded"),
        }

    def sections(self) -> list[Section]:
        return report_sections(self)

    def __str__(self) -> str:
        means = (
            tabulate_changes(self.changes, self.sample)
            if self.sample.has_tests
            else tabulate_conditions(self)
        )
        tables = [format_table(t).to_string(index=False) for t in (means, self.summary()) if len(t)]
        parts = ["\n".join(state_findings(self)), *tables, "\n".join(list_notes(self))]
        return f"{self._heading}\n" + "\n\n".join(filter(None, parts))

    __repr__ = __str__

    def _nest_changes(self, measure: str) -> dict[str, dict[str, Any]]:
        nested: dict[str, dict[str, Any]] = {}
        rows = self.changes[self.changes["measure"] == measure].drop(columns="measure")
        for row in rows.to_dict("records"):
            nested.setdefault(row.pop("group"), {})[row.pop("condition")] = row
        return nested

    def _list_by_repetition(self) -> dict[str, list[Any]]:
        columns = {measure: RESPONSES[measure] for measure in self.design.measures}
        means = self.design.rows.groupby("repetition")[list(columns.values())].mean()
        means = means.set_axis(list(columns), axis=1).reset_index()
        if "time" in means:
            means["time"] = np.exp(means["time"])
        if self.design.size:
            means["size"] = means[self.design.size]
        means = means.reindex(columns=[*dict.fromkeys(["repetition", "accuracy", *means.columns])])
        return {str(name): [v if v == v else None for v in means[name].tolist()] for name in means}

    def _nest_conditions(self) -> dict[str, Any] | None:
        if not self.design.levels:
            return None
        levels: dict[str, dict[str, Any]] = {}
        for row in self.conditions.to_dict("records"):
            levels.setdefault(row.pop("level"), {})[row.pop("measure")] = row
        varies = "within" if self.design.is_within else "between"
        return {"column": self.study.by, "varies": varies, "levels": levels}


def behavior(
    trials: TrialSource,
    *,
    by: str | None = None,
    columns: Pairs = None,
    values: Pairs = None,
    time_unit: str | None = None,
    exclude: Exclude = None,
    rng: int | np.random.Generator = 0,
) -> Behavior:
    """Analyse any study: accuracy, time, message size and efficiency, as far as it holds them.

    Dropouts and inattentive viewers are left out and listed. Outlying pairs are only named.

    trials : a table with at least who, the target and the outcome, as a file, a data frame, a
        played design, or an export's or RefBank's folder; or a list of them
    by : the column whose levels are compared, between games or within them; by default `condition`
    columns : the table's names for our columns, as a mapping or as "pair=team,rt=drawing_time"
    values : its words for our groups and conditions, as in "shuffled=scrambled"
    time_unit : "s", "ms", or a logarithm such as "log-ms" or "log10-s", if the times leave doubt
    exclude : pairs or participants to leave out, as names or a file such as `outliers.csv`
    rng : a seed or generator for the bootstrap bands. The models do not depend on it
    """
    tables = list_tables(trials)
    study = read_study(tables, by, columns, values, time_unit)
    sample = screen(study.trials, read_exclusions(exclude), study.has_end)
    sample = replace(sample, trials=score_trials(sample.trials))
    design = lay_out(sample, study.by, study.is_chosen)
    partners = compare_partners(design)
    generator, nothing = np.random.default_rng(rng), pd.DataFrame()
    # Games may differ in length, so their post-tests need not share a repetition.
    tests = sample.trials.dropna(subset="post")
    tests = tests.assign(repetition=(tests["post"] > 0) * 1)
    # Otherwise `curves` holds the same means, beside those of the other groups.
    has_own_means = not sample.has_tests or design.levels or design.has_stages
    settings = {"by": by, "columns": columns, "values": values, "time_unit": time_unit}
    return Behavior(
        study=study,
        sample=sample,
        curves=trace_curves(sample.trials, generator),
        changes=measure_changes(sample.trials, generator),
        tests=trace_curves(tests, generator) if len(tests) else nothing,
        models=fit_models(sample.trials),
        design=design,
        trends=fit_trends(design),
        means=trace_levels(design, generator) if has_own_means else nothing,
        conditions=trace_levels(design, generator, overall=True),
        partners=partners,
        partner_means=trace_partners(partners.rows, partners.unit, generator)
        if partners
        else nothing,
        provenance=Provenance.record(
            "behavior",
            inputs=[*tables, exclude],
            seed=rng,
            **{name: value for name, value in settings.items() if value},
        ),
        title=_name_report(design.measures) + " (partly simulated)" * sample.is_mixed,
        simulated=sample.simulated == sample.groups,
    )


def _name_report(measures: list[str]) -> str:
    *first, last = measures
    return f"{', '.join(first)}{' and ' * bool(first)}{last}".capitalize()
