"""The `power` analysis: from a pilot to each test's power by number of pairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from experiments.reporting import Analysis, Provenance, Section
from experiments.stats.permutation import (
    FEWEST_GAMES,
    Scores,
    flipped_effects,
    permutation_p,
    ratio,
)
from experiments.stats.trends import SIMILARITY_TESTS, Series
from experiments.study.exclusions import Exclude
from experiments.study.messages import load_messages
from experiments.study.sample import Sample
from plumbing import InputError, check_count, check_number, progress
from sketches import Labelling
from utterances import TextEncoder
from vision import Encoder

from .report import INTERVAL, report_sections, summarise

MAX_SIZES = 100
_POOL = 1000  # scores that the simulated studies of one size draw on
_MOST_SIMULATED = 200  # pairs; a larger study is one of this size with less noise
_STUDIES_PER_CHUNK = 50  # they share their permutations


@dataclass(repr=False, eq=False)
class Power(Analysis):
    """Power by number of pairs.

    table : test, pairs, power, low, high, face_value, too_small, extrapolated
    effects : by test, the pilot's `n_pairs`, `change`, `se` and `score`, and the score `assumed`
    not_tested : by name, why the pilot cannot support a test
    """

    table: pd.DataFrame
    effects: dict[str, dict[str, float]]
    not_tested: dict[str, str]
    sample: Sample
    provenance: Provenance

    def __post_init__(self) -> None:
        self.simulated = self.sample.messages.simulated
        self.title = f"Power by number of {self.sample.unit}s"

    def summary(self) -> pd.DataFrame:
        return summarise(self.table, self.sample.unit)

    def results(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"pilot_pairs": len(self.sample.whole.games)}
        fields |= dict.fromkeys(self.not_tested) | {"not_tested": self.not_tested}
        for name, effect in self.effects.items():
            rows = self.table[self.table["test"] == name].drop(columns="test")
            fields[name] = {**rows.to_dict("list"), "pilot": effect}
        return fields

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"power": self.table.round(4), "left_out": self.sample.messages.left_out}

    def sections(self) -> list[Section]:
        notes = list(self.not_tested.values())
        return report_sections(self.table, self.effects, notes, self.sample, self.provenance)

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *self.not_tested.values()])


def power(
    source: Any,
    pairs: int | Iterable[int],
    encoder: Encoder | TextEncoder | None = None,
    labelling: Labelling | None = None,
    *,
    simulations: int = 1000,
    alpha: float = 0.05,
    exclude: Exclude = None,
    rng: int | np.random.Generator = 0,
    cluster: str | None = None,
) -> Power:
    """The chance that each permutation test of `dynamics` gives p < `alpha` in a new study.

    source : a pilot's sketches or text, their `Features`, or a features file
    pairs : the sizes of study to consider, in games
    encoder : the network and layer that embed sketches, or a `TextEncoder`
    labelling : where the labels `pair`, `target` and `repetition` come from
    simulations : simulated studies for each size
    alpha : the two-sided significance level
    exclude : games to leave out, as names or a file
    rng : the seed, or a generator
    cluster : a Dask scheduler's address, or "local", to share the embedding
    """
    sizes = list(pairs) if isinstance(pairs, Iterable) else [pairs]
    if not 0 < len(sizes) <= MAX_SIZES:
        raise InputError(f"Give from 1 to {MAX_SIZES} numbers of pairs, not {len(sizes):,}.")
    for size in sizes:
        check_count("pairs", size, 3, 1_000_000)
    check_count("simulations", simulations, 100, 100_000)
    check_number("alpha", alpha, 0.00005, 0.5)
    messages = load_messages(
        source, encoder, labelling, repeated=True, exclude=exclude, cluster=cluster
    )
    if (n_pairs := messages.labels["pair"].nunique()) < FEWEST_GAMES:
        problem = f"Too few games: a pilot needs {FEWEST_GAMES}, and the series have {n_pairs}."
        raise InputError(" ".join([problem, *messages.describe_left_out()]))
    sample = Sample.of(source, messages)
    series, n_pairs = sample.series, len(sample.series.games)
    pilot = series.similarity_scores(np.ones(len(series.labels), bool))
    effects = {name: effect for name, scores in pilot.items() if (effect := _describe(scores))}
    not_tested = {
        name: f"The pilot cannot support the {name} test: three games must share a target and"
        " enough repetitions with another, and their changes must differ."
        for name in pilot
        if name not in effects
    }
    if not effects:
        raise InputError(not_tested["divergence"])

    entropy, rows = int(np.random.default_rng(rng).integers(2**63)), []
    for size in progress(sorted(set(map(int, sizes))), "Simulating studies", unit="sizes"):
        # Seeded by size, so that asking for other sizes too changes nothing.
        stream = np.random.default_rng([entropy, size])
        pools = pilot if size >= n_pairs else _score_samples(series, size, stream)
        for name, effect in effects.items():
            estimate = _estimate(effect, pools[name], size, simulations, alpha, stream)
            rows.append({"test": name, "pairs": size, **estimate, "extrapolated": size > n_pairs})
    table = pd.DataFrame([row for name in pilot for row in rows if row["test"] == name])
    provenance = Provenance.record(
        "power",
        drawings=source,
        inputs=[exclude, labelling and labelling.trials],
        seed=rng,
        simulations=simulations,
        alpha=alpha,
        features=sample.embedding,
    )
    return Power(table, effects, not_tested, sample, provenance)


def _describe(scores: Scores) -> dict[str, float] | None:
    scores = scores.usable()
    n_pairs, (change, se) = len(scores.total), map(float, ratio(scores.total, scores.weight))
    if n_pairs < 3 or not se > 0:
        return None
    # At face value, a pilot with no true effect would show 17% power on average. So its effect
    # counts for nothing while its interval holds zero, and in full once it is significant.
    doubtful, clear = stdtrit(n_pairs - 1, [(1 + INTERVAL) / 2, 0.975])
    score = change / se
    assumed = score * float(np.interp(abs(score), [doubtful, clear], [0, 1]))
    return {"n_pairs": n_pairs, "change": change, "se": se, "score": score, "assumed": assumed}


def _score_samples(series: Series, size: int, rng: np.random.Generator) -> dict[str, Scores]:
    """Pairs' scores within samples of this size, where each has fewer others to compare with."""
    parts: dict[str, list[np.ndarray]] = {name: [] for name in SIMILARITY_TESTS}
    for _ in range(-(-_POOL // max(size, 10))):
        chosen = rng.choice(len(series.games), size, replace=False)
        for name, scores in series.similarity_scores(np.isin(series.game, chosen)).items():
            parts[name].append(np.array([scores.total[chosen], scores.weight[chosen]]))
    return {name: Scores(*np.hstack(part)) for name, part in parts.items()}


def _estimate(
    effect: dict[str, float],
    pool: Scores,
    size: int,
    simulations: int,
    alpha: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Run the test on studies whose pairs scatter as the pool's do, about each possible effect."""
    n_pairs, score, n_drawn = effect["n_pairs"], abs(effect["score"]), min(size, _MOST_SIMULATED)
    # The pilot's standard error is uncertain too, which widens the interval of a large score.
    margin = stdtrit(np.inf, (1 + INTERVAL) / 2) * np.sqrt(1 + score**2 / (2 * n_pairs - 2))
    scores = np.array([abs(effect["assumed"]), score, max(0, score - margin), score + margin])
    changes = scores * np.sign(effect["score"]) * effect["se"] * np.sqrt(size / n_drawn)
    centre = np.nan_to_num(ratio(pool.total, pool.weight)[0])
    scatter = (pool.total - centre * pool.weight) * np.sqrt(n_pairs / (n_pairs - 1))
    found, too_small = np.zeros(len(changes)), 0
    for start in range(0, simulations, _STUDIES_PER_CHUNK):
        count = min(_STUDIES_PER_CHUNK, simulations - start)
        drawn = rng.integers(len(scatter), size=(n_drawn, count))
        studies = Scores(scatter[drawn], pool.weight[drawn])
        null = flipped_effects(studies, max(1000, int(20 / alpha)), rng)
        possible = 2 * 0.5 ** (studies.weight > 0).sum(axis=0) < alpha
        found += [(possible & (permutation_p(-change, null) < alpha)).sum() for change in changes]
        too_small += int((~possible).sum())
    shares = found / simulations
    return {
        "power": shares[0],
        "low": shares.min(),
        "high": shares.max(),
        "face_value": shares[1],
        "too_small": too_small / simulations,
    }
