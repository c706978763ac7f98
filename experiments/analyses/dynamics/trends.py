"""One trend: its permutation test, its curve, and the published model and scrambles."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from experiments.stats.bootstrap import N_RESAMPLES, Measure, bootstrap_curve
from experiments.stats.mixed import MixedFit, MixedModel
from experiments.stats.permutation import Scores, Verdict, chunk_sizes, flip_test, scramble
from experiments.stats.trends import Series
from plumbing import InputError, count_cores, progress, run_tasks

LINEAR_TERM = "poly(repetition, 2)1"
FEWEST_POINTS = 3  # for a quadratic
# Tasks are sized by the data and have a generator each, so the workers cannot change a result.
_PERMUTATIONS_PER_TASK = (50, 500)
_VALUES_PER_TASK = 50_000_000
_MOST_THREADS = 4  # each holds a batch of refits


@dataclass(frozen=True)
class Null:
    """The linear term's `t` and `b`, (n,), and the means, (n, n_repetitions), by scramble."""

    t: np.ndarray
    b: np.ndarray
    curves: np.ndarray


@dataclass(frozen=True)
class Trend:
    """One measure over repetitions.

    scores, change : each pair's part in the change per repetition, and the test of that change
    fit, null : the published model of `rows`, and its refits to the published scrambles
    """

    name: str
    rows: pd.DataFrame
    measure: Measure
    curve: pd.DataFrame
    scores: Scores
    change: Verdict
    fit: MixedFit
    null: Null | None = None

    @property
    def effect(self) -> dict[str, Any]:
        """The model's linear term: b, se, t, df and p."""
        return self.fit.effect("repetition" if self.null is None else LINEAR_TERM)

    @property
    def permutation(self) -> dict[str, Any] | None:
        """The test's `p` and `side`, and the central 95% of the published scrambles."""
        if self.null is None:
            return None
        bands = {f"null_{name}": _central_95(getattr(self.null, name)).tolist() for name in "tb"}
        return {"n": len(self.null.t), "p": self.change.p, "side": self.change.side, **bands}

    def results(self) -> dict[str, Any]:
        fields = {"n": len(self.rows), **self.effect}
        fields |= {"formula": self.fit.formula, "singular": self.fit.singular}
        fields["change"] = asdict(self.change) | {"side": self.change.side}
        return fields if self.null is None else fields | {"permutation": self.permutation}


@dataclass(frozen=True)
class Comparisons:
    """The rows of a similarity test.

    first, second : (n_rows,) positions of the two messages compared
    cells : (n_messages,) the published scramble moves messages among places with the same cell
    """

    name: str
    formula: str
    rows: pd.DataFrame
    first: np.ndarray
    second: np.ndarray
    cells: np.ndarray

    @classmethod
    def of(cls, name: str, series: Series) -> "Comparisons":
        first, second = series.compared(name)
        rows = series.labels[["pair", "target", "repetition"]]
        rows = rows.astype({"pair": "category", "target": "category"}).take(second)
        unit, effects, cells = "pair", "1", series.target * (series.step.max() + 1) + series.step
        if name == "divergence":
            unit, effects = "pair_of_pairs", "1 + repetition"
            cells = series.game * (series.series.max() + 1) + series.series
            rows = rows.assign(pair=_couples(series, first, second)).rename(columns={"pair": unit})
        rows = rows.assign(**{n: rows[n].cat.remove_unused_categories() for n in (unit, "target")})
        rows = rows.reset_index(drop=True)
        _check_enough(name, rows, series.repetition.min())
        rows["similarity"] = series.similarity(first, second).astype(float)
        # One target alone has no variance to estimate.
        groups = [unit, "target"] if rows["target"].nunique() > 1 else [unit]
        random = " + ".join(f"({effects} | {group})" for group in groups)
        return cls(name, f"similarity ~ poly(repetition, 2) + {random}", rows, first, second, cells)


def _couples(series: Series, first: np.ndarray, second: np.ndarray) -> pd.Categorical:
    one, other = np.sort([series.game[first], series.game[second]], axis=0)
    count = len(series.games)
    couples, codes = np.unique(one * count + other, return_inverse=True)
    # Doubling a pair's own plus signs keeps a+b with c apart from a with b+c.
    safe = np.array([name.replace("+", "++") for name in series.games], dtype=object)
    names = safe[couples // count] + "+" + safe[couples % count]
    return pd.Categorical.from_codes(codes, pd.Index(names))


def _check_enough(name: str, rows: pd.DataFrame, lowest: int) -> None:
    if rows.iloc[:, 0].nunique() < 2:
        need = {
            "drift": f"a series that starts at repetition {lowest}, the lowest in the study",
            "convergence": "a series with successive repetitions",
            "divergence": "series of the same target with the same repetition",
        }
        raise InputError(f"Too few pairs for the {name} test have {need[name]}.")
    if (found := rows["repetition"].nunique()) < FEWEST_POINTS:
        raise InputError(
            f"Too few repetitions: gaps in the series leave the {name} test {found},"
            f" and its quadratic trend needs {FEWEST_POINTS}."
        )


def similarity_trend(
    test: Comparisons,
    series: Series,
    scores: Scores,
    permutations: int,
    rng: np.random.Generator,
    cluster: str | None = None,
) -> Trend:
    """Drift, convergence or divergence."""
    try:
        model = MixedModel(test.formula, test.rows)
        fit = model.fit()
    except InputError as error:
        raise InputError(f"This study cannot support the {test.name} test. {error}") from error
    null = refit_scrambles(test, series, model, permutations, rng, cluster)
    measure = Measure(
        value=test.rows["similarity"].to_numpy(),
        repetition=series.repetition[test.second],
        pair=series.game[test.second],
        other=series.game[test.first] if test.name == "divergence" else None,
    )
    curve, change = _curve(measure, series, null.curves, rng), flip_test(scores, permutations, rng)
    return Trend(test.name, test.rows, measure, curve, scores, change, fit, null)


def size_trend(
    name: str, sizes: np.ndarray, series: Series, permutations: int, rng: np.random.Generator
) -> Trend:
    """The number of strokes or words. Its baseline, scrambled repetitions, only guides the eye."""
    rows = series.labels[["pair", "target", "repetition"]].assign(**{name: sizes.astype(int)})
    fit = MixedModel(f"{name} ~ repetition + (1 + repetition | pair)", rows).fit()
    measure = Measure(value=sizes, repetition=series.repetition, pair=series.game)
    chunks = (scramble(series.series, n, rng) for n in chunk_sizes(N_RESAMPLES, len(sizes)))
    scrambled = np.concatenate([sizes[orders] @ _to_means(series.step) for orders in chunks])
    scores = series.value_scores(sizes, np.ones(len(sizes), bool))
    curve = _curve(measure, series, scrambled, rng)
    return Trend(name, rows, measure, curve, scores, flip_test(scores, permutations, rng), fit)


def _curve(
    measure: Measure, series: Series, scrambled: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    low, high = _central_95(scrambled)
    curve = bootstrap_curve(measure, np.ones(len(series.games), bool), rng)
    return curve.assign(null_mean=scrambled.mean(axis=0), null_low=low, null_high=high)


def _central_95(values: np.ndarray) -> np.ndarray:
    return np.nanpercentile(values, [2.5, 97.5], axis=0)


def _to_means(steps: np.ndarray) -> np.ndarray:
    """The matrix, (n_rows, n_repetitions), that takes rows to their means by repetition."""
    _, step, counts = np.unique(steps, return_inverse=True, return_counts=True)
    return (np.eye(len(counts)) / counts).astype(np.float32)[step]


def refit_scrambles(
    test: Comparisons,
    series: Series,
    model: MixedModel,
    permutations: int,
    rng: np.random.Generator,
    cluster: str | None = None,
) -> Null:
    """The published null: scramble the messages, rebuild the rows and refit the model."""
    per_task = int(np.clip(_VALUES_PER_TASK // len(test.rows), *_PERMUTATIONS_PER_TASK))
    counts = [min(per_task, permutations - start) for start in range(0, permutations, per_task)]
    tasks = zip(counts, rng.spawn(len(counts)), strict=True)
    parts, threads = [], min(count_cores(), _MOST_THREADS)
    bar = progress(None, f"Permuting {test.name}", total=permutations, unit="refits")
    # The matrices are small, so a core is better spent on a task of its own.
    with bar, threadpool_limits(1):
        work = partial(_refit, test, series, model, _to_means(series.step[test.second]))
        for part in run_tasks(work, tasks, threads=threads, cluster=cluster):
            parts.append(part)
            bar.update(len(part.t))
    return Null(*(np.concatenate([getattr(p, n) for p in parts]) for n in ("t", "b", "curves")))


def _refit(
    test: Comparisons,
    series: Series,
    model: MixedModel,
    to_means: np.ndarray,
    task: tuple[int, np.random.Generator],
) -> Null:
    (count, rng), curves = task, []

    def responses() -> Iterator[np.ndarray]:
        for size in chunk_sizes(count, len(test.rows)):
            orders = scramble(test.cells, size, rng)
            chunk = np.stack([series.similarity(test.first, test.second, o) for o in orders])
            curves.append(chunk @ to_means)
            yield chunk

    refits = model.refit(responses())
    term = list(refits.terms).index(LINEAR_TERM)
    return Null(refits.t[:, term], refits.b[:, term], np.concatenate(curves))
