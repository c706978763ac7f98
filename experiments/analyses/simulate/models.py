"""The models by name."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from experiments.agents.model_errors import as_input_errors
from experiments.reporting import Provenance
from plumbing import InputError, check_choice

from .coordination import coordination
from .emergence import emergence
from .implicature import implicature
from .partners import partners
from .reduction import reduction
from .result import Findings, Simulation

MODELS: dict[str, Callable[..., Findings]] = {
    model.__name__: model for model in (coordination, reduction, partners, implicature, emergence)
}


@as_input_errors()
def simulate(model: str, *, rng: int | np.random.Generator = 0, **settings: Any) -> Simulation:
    """Run `coordination`, `reduction`, `partners`, `implicature` or `emergence`.

    Settings default to the reference ones. Results are exact where they can be enumerated;
    otherwise, or if `games` or `particles` is given, they are sampled.
    """
    check_choice("The model", model, MODELS)
    parameters = inspect.signature(MODELS[model]).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items() if name != "rng"}
    for name in settings.keys() - defaults.keys():
        raise InputError(f"{model} has no setting {name}. Its settings are: {', '.join(defaults)}.")
    settings = defaults | settings
    randomness = {"rng": np.random.default_rng(rng)} if "rng" in parameters else {}
    findings = MODELS[model](**settings, **randomness)
    return Simulation(findings, Provenance.record("simulate", seed=rng, model=model, **settings))
