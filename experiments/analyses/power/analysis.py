"""The `power` analysis: from a pilot's drawings to each test's power by number of pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, astuple, dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from experiments.analyses.dynamics.rows import Similarities, build_comparisons
from experiments.reporting import Analysis, Provenance, Section
from experiments.study.exclusions import Exclude
from experiments.study.messages import Messages, load_messages
from plumbing import InputError, count_cores, progress, run_tasks
from sketches import Labelling
from vision import Encoder, Features

from .estimates import Effect, Scores, estimate_power
from .report import report_sections, summarise
from .studies import Pilot, Studies, draw_halves, draw_pairs

FEWEST_PILOT_PAIRS = 6
MAX_SIZES = 100
_SIZES = range(3, 1_000_001)
_SIMULATIONS = range(100, 100_001)
# Fixed, with a generator for each task, so that the result does not depend on the workers.
_STUDIES_PER_TASK = 500
_HALVES = 0


@dataclass(repr=False, eq=False)
class Power(Analysis):
    """Power by number of pairs.

    table : test, pairs, power, low, high, face_value, too_small, extrapolated
    effects : what the pilot says about each test
    """

    table: pd.DataFrame
    effects: dict[str, Effect]
    messages: Messages
    provenance: Provenance
    simulated: bool = False
    title: str = "Power by number of pairs"

    def summary(self) -> pd.DataFrame:
        return summarise(self.table)

    def results(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"pilot_pairs": self.messages.labels["pair"].nunique()}
        for name, effect in self.effects.items():
            rows = self.table[self.table["test"] == name].drop(columns="test")
            pilot = asdict(effect) | {"assumed": effect.assumed}
            fields[name] = {**rows.to_dict("list"), "pilot": pilot}
        return fields

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"power": self.table.round(4), "left_out": self.messages.left_out}

    def sections(self) -> list[Section]:
        return report_sections(self.table, self.effects, self.messages, self.provenance.settings)


def power(
    source: Any,
    pairs: int | Iterable[int],
    encoder: Encoder | None = None,
    labelling: Labelling | None = None,
    *,
    simulations: int = 1000,
    alpha: float = 0.05,
    exclude: Exclude = None,
    rng: int | np.random.Generator = 0,
    cluster: str | None = None,
) -> Power:
    """The chance that each permutation test of `dynamics` gives p < `alpha` in a new study.

    source : a pilot's sketches in any format, `Features`, or a features file
    pairs : the sizes of study to consider
    simulations : studies for each size, and scrambles in that size's null
    """
    sizes = _check_settings(pairs, simulations, alpha)
    messages = load_messages(
        source, encoder, labelling, repeated=True, exclude=exclude, cluster=cluster
    )
    features = messages.embed()
    pilots = _prepare(features)
    n_pairs = messages.labels["pair"].nunique()
    entropy = int(np.random.default_rng(rng).integers(2**63))
    drawn = sorted({_HALVES, n_pairs, *(size for size in sizes if size < n_pairs)})
    scores = _simulate(pilots, n_pairs, drawn, simulations, entropy, cluster)
    effects, rows = {}, []
    for name in pilots:
        if not scores[name, n_pairs].fitted.any():
            raise InputError(f"The pilot's similarities vary too little for the {name} test.")
        effect = effects[name] = Effect.of(n_pairs, scores[name, n_pairs], scores[name, _HALVES])
        for size in sizes:
            nearest = min(size, n_pairs)
            stream = np.random.default_rng([entropy, nearest, 1])
            estimate = estimate_power(effect, size, scores[name, nearest], alpha, stream)
            rows.append(
                {"test": name, "pairs": size, **asdict(estimate), "extrapolated": size > n_pairs}
            )
    provenance = Provenance.record(
        "power",
        drawings=source,
        inputs=[exclude, labelling and labelling.trials],
        seed=rng,
        simulations=simulations,
        alpha=alpha,
        features=features.provenance,
    )
    return Power(pd.DataFrame(rows), effects, messages, provenance, messages.simulated)


def _check_settings(pairs: int | Iterable[int], simulations: int, alpha: float) -> list[int]:
    sizes = list(pairs) if isinstance(pairs, Iterable) else [pairs]
    if not 0 < len(sizes) <= MAX_SIZES:
        raise InputError(f"Give from 1 to {MAX_SIZES} numbers of pairs, not {len(sizes):,}.")
    checks = [*(("pairs", n, _SIZES) for n in sizes), ("simulations", simulations, _SIMULATIONS)]
    for name, value, allowed in checks:
        if not isinstance(value, Integral) or int(value) not in allowed:
            raise InputError(
                f"{name} must be a whole number from {allowed[0]} to {allowed[-1]:,},"
                f" not {value!r}."
            )
    if not 0 < alpha < 1:
        raise InputError(f"alpha must be between 0 and 1, not {alpha}.")
    if alpha * simulations < 5:
        raise InputError(
            f"An alpha of {alpha} needs {np.ceil(5 / alpha):,.0f} simulations or more."
        )
    return sorted(set(map(int, sizes)))


def _prepare(features: Features) -> dict[str, Pilot]:
    labels = features.labels
    if labels["pair"].nunique() < FEWEST_PILOT_PAIRS:
        raise InputError(
            f"Too few pairs: a pilot needs {FEWEST_PILOT_PAIRS} with repeated drawings,"
            f" and there are {labels['pair'].nunique()}."
        )
    similarities = Similarities(features.matrix, labels["target"])
    pilots = {}
    for name, test in build_comparisons(labels).items():
        try:
            pilots[name] = Pilot(test, labels, similarities)
        except InputError as error:
            raise InputError(f"These drawings cannot support the {name} test. {error}") from error
    return pilots


@dataclass(frozen=True)
class _Task:
    test: str
    size: int
    chosen: np.ndarray
    rng: np.random.Generator


def _simulate(
    pilots: dict[str, Pilot],
    n_pairs: int,
    sizes: list[int],
    simulations: int,
    entropy: int,
    cluster: str | None,
) -> dict[tuple[str, int], Scores]:
    """The scores of each test at each size, where the size `_HALVES` means split pilots."""

    def tasks() -> Iterator[_Task]:
        for size in sizes:
            # Seeded by size, so that asking for other sizes too changes nothing.
            rng = np.random.default_rng([entropy, size])
            for start in range(0, simulations, _STUDIES_PER_TASK):
                count = min(_STUDIES_PER_TASK, simulations - start)
                if size == _HALVES:
                    chosen = draw_halves(n_pairs, count // 2, rng)
                else:
                    chosen = draw_pairs(n_pairs, size, count, rng)
                for name, stream in zip(pilots, rng.spawn(len(pilots)), strict=True):
                    if len(chosen):
                        yield _Task(name, size, chosen, stream)

    parts: dict[tuple[str, int], list[Any]] = {}
    total = len(sizes) * len(pilots) * simulations
    bar = progress(None, "Simulating studies", total=total, unit="tests")
    # The matrices are small, so a core is better spent on a task of its own.
    with bar, threadpool_limits(1):
        work = partial(_run, pilots)
        for key, studies in run_tasks(work, tasks(), threads=count_cores(), cluster=cluster):
            parts.setdefault(key, []).append(astuple(studies))
            bar.update(len(studies.observed))
    return {key: Scores.of(Studies(*np.hstack(part))) for key, part in parts.items()}


def _run(pilots: dict[str, Pilot], task: _Task) -> tuple[tuple[str, int], Studies]:
    return (task.test, task.size), pilots[task.test].simulate(task.chosen, task.rng)
