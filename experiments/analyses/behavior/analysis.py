"""`behavior`: from trial tables to the results section."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section
from experiments.reporting.formats import format_table
from experiments.stats.bootstrap import Measure, bootstrap_curve
from experiments.study.exclusions import Exclude, read_exclusions
from experiments.study.trials import GROUPS, TrialSource, list_tables, read_trials

from .models import Model, fit_models, score_trials
from .prose import list_notes
from .report import report_sections, tabulate_changes, tabulate_effects
from .screening import Sample, screen

_KEYS = ["group", "condition", "measure"]
_BAND = ["mean", "low", "high"]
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
    """What `behavior` found.

    sample : the analysed `.trials`, and who was `.excluded` or is among the `.outliers`
    curves : means by group, condition, measure and repetition, with 95% bands
    tests : the same for games, with the pre-test as repetition 0 and the post-test as 1
    changes : pre-test and post-test means, and their difference (for time, their ratio)
    models : each comparison's `.fit`, or the `.reason` that it has none
    """

    sample: Sample
    curves: pd.DataFrame
    tests: pd.DataFrame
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
        return report_sections(self.sample, self.curves, self.tests, self.changes, self.models)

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

    Dropouts and inattentive viewers are left out and listed. Outlying pairs are only named.

    trials : a trial table, as a file, a data frame or a played design; or a list of them
    exclude : pairs or participants to leave out, as names or a file such as `outliers.csv`
    rng : a seed or generator for the bootstrap bands. The models do not depend on it
    """
    tables = list_tables(trials)
    sample = screen(read_trials(tables, played=False), read_exclusions(exclude))
    sample = replace(sample, trials=score_trials(sample.trials))
    generator = np.random.default_rng(rng)
    # Games may differ in length, so their post-tests need not share a repetition.
    tests = sample.trials.dropna(subset="post").assign(
        repetition=lambda rows: (rows["post"] > 0) * 1
    )
    return Behavior(
        sample=sample,
        curves=trace_curves(sample.trials, generator),
        changes=measure_changes(sample.trials, generator),
        tests=trace_curves(tests, generator) if len(tests) else pd.DataFrame(),
        models=fit_models(sample.trials),
        provenance=Provenance.record("behavior", inputs=[*tables, exclude], seed=rng),
        title="Accuracy, time and efficiency" + " (partly simulated)" * sample.is_mixed,
        simulated=sample.simulated == sample.groups,
    )


def trace_curves(trials: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each group, condition, measure and repetition: `n`, `mean`, `low` and `high`.

    The measures are `accuracy`, `time` (a geometric mean, in seconds), `bis` and `bis_gain`.
    """
    curves = [
        _bootstrap(values, rng).assign(**dict(zip(_KEYS, key, strict=True)))
        for key, values in _split(trials).items()
    ]
    joined = pd.concat(curves, ignore_index=True)
    is_time = joined["measure"] == "time"
    joined.loc[is_time, _BAND] = np.exp(joined.loc[is_time, _BAND])
    # Where nearly every answer is right, resamples hardly vary. Wilson's interval is the floor.
    shares = joined[joined["measure"] == "accuracy"]
    share, pull = shares["mean"], 1.96**2 / shares["n"]
    middle, margin = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    joined.loc[shares.index, "low"] = np.clip(shares["low"], 0, (middle - margin) / (1 + pull))
    joined.loc[shares.index, "high"] = np.clip(shares["high"], (middle + margin) / (1 + pull), 1)
    return joined[[*_KEYS, "repetition", "n", *_BAND]]


def measure_changes(trials: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """`first` and `last` means, and their `change` with its `low` and `high`; a ratio for time.

    Only participants with both a pre-test and a post-test enter, `n` of them.
    """
    rows = []
    for key, values in _split(trials).items():
        means = values.groupby(["participant", "phase"])["value"].mean().unstack()
        ends = means.reindex(columns=["pre", "post"]).dropna()
        if len(ends):
            changes = (ends["post"] - ends["pre"]).rename("value").reset_index()
            band = _bootstrap(changes.assign(repetition=0), rng).loc[0, _BAND]
            numbers = np.array([*ends.mean(), *band], float)
            rows.append((*key, len(ends), *(np.exp(numbers) if key[2] == "time" else numbers)))
    return pd.DataFrame(rows, columns=[*_KEYS, "n", "first", "last", "change", "low", "high"])


def _split(trials: pd.DataFrame) -> dict[tuple[str, str, str], pd.DataFrame]:
    trials = trials.assign(
        participant=pd.factorize(trials["participant"])[0],
        accuracy=trials["correct"].astype(float),
        time=np.log(trials["rt"]),
    )
    cells = trials.groupby(["group", "condition"]).indices
    parts = {}
    for cell in sorted(
        cells, key=lambda cell: (GROUPS.index(cell[0]), cell[1] != "repeated", cell[1])
    ):
        rows = trials.iloc[cells[cell]]
        for measure in ("accuracy", "time", "bis", "bis_gain"):
            values = rows[["participant", "repetition", "phase"]].assign(value=rows[measure])
            if values["value"].notna().any():
                parts[cell[0], cell[1], measure] = values.dropna(subset="value")
    return parts


def _bootstrap(values: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    participant, names = pd.factorize(values["participant"])
    measure = Measure(values["value"].to_numpy(), values["repetition"].to_numpy(), pair=participant)
    return bootstrap_curve(measure, np.ones(len(names), bool), rng)
