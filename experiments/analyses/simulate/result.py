"""What a simulation gives."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from experiments.reporting import Analysis, Provenance, Section


@dataclass
class Findings:
    """One model's part of a `Simulation`."""

    title: str
    by_round: list[float]
    measure: str
    rounds: pd.DataFrame
    sections: list[Section]
    exact: bool = True
    summary: pd.DataFrame | None = None
    results: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


class Simulation(Analysis):
    """`by_round` is the model's main curve, and `rounds` the table of all its curves."""

    simulated = True

    def __init__(self, findings: Findings, provenance: Provenance) -> None:
        self._findings, self.provenance = findings, provenance
        self.title, self.exact = findings.title, findings.exact
        self.by_round, self.rounds = findings.by_round, findings.rounds

    def summary(self) -> pd.DataFrame:
        return self.rounds if self._findings.summary is None else self._findings.summary

    def results(self) -> dict[str, Any]:
        return {
            "model": self.provenance.settings["model"],
            "measure": self._findings.measure,
            "exact": self.exact,
            "by_round": self.by_round,
            **self._findings.results,
        }

    def sections(self) -> list[Section]:
        return self._findings.sections

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"rounds": self.rounds, **self._findings.tables}
