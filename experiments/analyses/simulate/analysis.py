"""`simulate`: a model of convention formation, run by name."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from experiments.reporting import Analysis, Provenance, Section
from plumbing import InputError, check_choice

from . import models
from .models import Outcome
from .report import write_sections

MODELS: dict[str, Callable[..., Outcome]] = {
    "coordination": models.coordination,
    "reduction": models.reduction,
    "partners": models.partners,
    "implicature": models.implicature,
    "emergence": models.emergence,
}


class Simulation(Analysis):
    """`by_round` is the model's main curve, and `rounds` the table of all its curves."""

    simulated = True

    def __init__(self, outcome: Outcome, provenance: Provenance) -> None:
        self._outcome, self.provenance = outcome, provenance
        self.title = provenance.settings["model"].capitalize()
        self.rounds = outcome.rounds
        self.by_round: list[float] = outcome.rounds[outcome.curve].tolist()
        self.exact = not provenance.settings.get("particles") and all(
            run.exact for run in outcome.runs.values()
        )

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(self._outcome.results.get("phenomena", self.rounds))

    def results(self) -> dict[str, Any]:
        return {
            "model": self.provenance.settings["model"],
            "measure": self._outcome.measure,
            "exact": self.exact,
            "by_round": self.by_round,
            **self._outcome.results,
        }

    def sections(self) -> list[Section]:
        return write_sections(self._outcome, self.provenance.settings)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"rounds": self.rounds, **self._outcome.tables}


def simulate(model: str, *, rng: int | np.random.Generator = 0, **settings: Any) -> Simulation:
    """Simulate how conventions form: exactly where that can be enumerated, or else by sampling.

    Parameters
    ----------
    model : "coordination", "reduction", "partners", "implicature" or "emergence"
    rng : the seed of whatever is sampled
    **settings : each defaults to the model's reference value
        rounds : how many rounds to report
        alpha : the speaker's rationality (not in partners)
        games : sample this many games (coordination, reduction, emergence)
        particles : sample this many lexicons (coordination, implicature, emergence)
        feedback : whether the listener learns from its "choice" or the "target" (as for `games`)
        objects, words : how many (coordination, emergence)
        cost_weight : the cost of a word (reduction)
        community_sd, partner_sd : the SD of the community's lexicon, and of a partner's around it
        trials_per_partner : how often the partner changes (partners)
    """
    check_choice("The model", model, MODELS)
    parameters = inspect.signature(MODELS[model]).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items() if name != "rng"}
    for name in settings.keys() - defaults.keys():
        known = ", ".join(f"`{other}=`" for other in defaults)
        raise InputError(f"{model} has no setting `{name}=`. Its settings are: {known}.")
    settings = defaults | settings
    outcome = MODELS[model](np.random.default_rng(rng), **settings)
    return Simulation(outcome, Provenance.record("simulate", seed=rng, model=model, **settings))
