"""One trend: its permutation test, its curve, and the published model and scrambles."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from experiments.stats.bootstrap import N_RESAMPLES, PLUS_MINUS_ONE, SIZE, Measure, bootstrap_curve
from experiments.stats.mixed import MixedFit, MixedModel
from experiments.stats.permutation import Scores, Verdict, chunk_sizes, flip_test, scramble
from experiments.stats.trends import SIMILARITY_TESTS, Series
from plumbing import InputError, count_cores, progress, run_tasks

# Tasks are sized by the data and have a generator each, so the workers cannot change a result.
_PERMUTATIONS_PER_TASK = (50, 500)
_VALUES_PER_TASK = 50_000_000
_MOST_THREADS = 4  # each holds a batch of refits


class Unsupported(Exception):
    """A study cannot have one of the tests. The message, a clause, says why."""


@dataclass(frozen=True)
class Null:
    """The linear term's `t` and `b`, (n,), and the means, (n, n_repetitions), by scramble."""

    t: np.ndarray
    b: np.ndarray
    curves: np.ndarray


@dataclass(frozen=True)
class Trend:
    """One measure over repetitions.

    rows, ends : its values in the last column; and (2, n_rows) their messages' places in `series`
    scores, change : each game's part in the change per repetition, and the test of that change
    fit, null : the published model of `rows`, and its refits to the published scrambles
    """

    name: str
    rows: pd.DataFrame
    series: Series
    ends: np.ndarray
    curve: pd.DataFrame
    scores: Scores
    change: Verdict
    fit: MixedFit
    null: Null | None = None

    @property
    def effect(self) -> dict[str, Any]:
        """The model's linear term: b, se, t, df and p."""
        return self.fit.effect(self.fit.fixed["term"].iloc[1])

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
        fields["change"] = self.change.results()
        return fields if self.null is None else fields | {"permutation": self.permutation}


@dataclass(frozen=True)
class Comparisons:
    """The rows of a similarity test.

    first, second : (n_rows,) positions of the two messages compared
    """

    name: str
    formula: str
    rows: pd.DataFrame
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, name: str, series: Series) -> Comparisons:
        first, second = series.compared(name)
        rows, unit, effects = _label_rows(series).take(second), "pair", "1"
        if name == "divergence":
            unit, effects = "pair_of_pairs", "1 + repetition"
            rows = rows.assign(pair=_couples(series, first, second)).rename(columns={"pair": unit})
            rows = rows.drop(columns="players", errors="ignore")
        rows = rows.assign(**{n: rows[n].cat.remove_unused_categories() for n in (unit, "target")})
        rows = rows.reset_index(drop=True)
        if rows[unit].nunique() < 2:
            need = {
                "drift": f"a series that goes on from repetition {series.repetition.min()}",
                "convergence": "a series with successive repetitions",
                "divergence": "series of the same target with the same repetition",
            }
            raise Unsupported(f"too few games have {need[name]}")
        if (degree := min(2, rows["repetition"].nunique() - 1)) < 1:
            raise Unsupported("the series are so short that it is measured at one repetition only")
        rows["similarity"] = series.similarity(first, second).astype(float)
        # One target alone has no variance to estimate.
        groups = [unit, "target"] if rows["target"].nunique() > 1 else [unit]
        random = " + ".join(f"({effects} | {group})" for group in groups)
        return cls(name, f"similarity ~ poly(repetition, {degree}) + {random}", rows, first, second)


def _label_rows(series: Series) -> pd.DataFrame:
    """The labels that tell messages apart: with `stage` and `players` only if a game needs them."""
    labels = series.labels
    rows = labels[["pair", "target"]].astype("category")
    if labels.duplicated(["pair", "target", "repetition"]).any():
        rows = rows.assign(stage=labels["stage_number"], players=labels["players"])
    return rows.assign(repetition=labels["repetition"])


def _couples(series: Series, first: np.ndarray, second: np.ndarray) -> pd.Categorical:
    one, other = np.sort([series.game[first], series.game[second]], axis=0)
    count = len(series.games)
    couples, codes = np.unique(one * count + other, return_inverse=True)
    # Doubling a pair's own plus signs keeps a+b with c apart from a with b+c.
    safe = np.array([name.replace("+", "++") for name in series.games], dtype=object)
    names = safe[couples // count] + "+" + safe[couples % count]
    return pd.Categorical.from_codes(codes, pd.Index(names))


def similarity_trend(
    name: str,
    series: Series,
    scores: Scores,
    permutations: int,
    rng: np.random.Generator,
    cluster: str | None = None,
) -> Trend:
    """Drift, convergence or divergence."""
    test = Comparisons.of(name, series)
    try:
        model = MixedModel(test.formula, test.rows)
        fit = model.fit()
    except InputError as error:
        raise Unsupported(f"its model cannot be fitted. {str(error).rstrip('.')}") from error
    null = refit_scrambles(test, series, model, permutations, rng, cluster)
    ends = np.array([test.first, test.second])
    curve = estimate_curve(name, series, ends, test.rows["similarity"].to_numpy(), rng)
    curve, change = _with_baseline(curve, null.curves), flip_test(scores, permutations, rng)
    return Trend(name, test.rows, series, ends, curve, scores, change, fit, null)


def size_trend(
    name: str, series: Series, label: str, permutations: int, rng: np.random.Generator
) -> Trend:
    """The number of strokes or words. Its baseline, scrambled repetitions, only guides the eye."""
    sizes = series.labels.reindex(columns=[label])[label].astype(float).to_numpy()
    if unknown := int((~(sizes >= 0)).sum()):
        raise Unsupported(f"their number is unknown for {unknown:,} messages, as in pictures")
    rows = _label_rows(series).assign(**{name: sizes.astype(int)})
    try:
        fit = MixedModel(f"{name} ~ repetition + (1 + repetition | pair)", rows).fit()
    except InputError as error:
        raise Unsupported("their number varies too little within games to fit") from error
    chunks = (scramble(series.series, n, rng) for n in chunk_sizes(N_RESAMPLES, len(sizes)))
    scrambled = np.concatenate([sizes[orders] @ _to_means(series.step) for orders in chunks])
    scores = series.value_scores(sizes, np.ones(len(sizes), bool))
    ends = np.tile(np.arange(len(sizes)), (2, 1))
    curve = _with_baseline(estimate_curve(name, series, ends, sizes, rng), scrambled)
    return Trend(name, rows, series, ends, curve, scores, flip_test(scores, permutations, rng), fit)


def estimate_curve(
    name: str, series: Series, ends: np.ndarray, values: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """The means and bands, by repetition, of values that compare the messages at `ends`."""
    other = series.game[ends[0]] if name == "divergence" else None
    bounds = PLUS_MINUS_ONE if name in SIMILARITY_TESTS else SIZE
    measure = Measure(values, series.repetition[ends[1]], series.game[ends[1]], other, bounds)
    return bootstrap_curve(measure, rng)


def _with_baseline(curve: pd.DataFrame, scrambled: np.ndarray) -> pd.DataFrame:
    low, high = _central_95(scrambled)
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
            orders = series.scrambled(test.name, size, rng)
            chunk = np.stack([series.similarity(test.first, test.second, o) for o in orders])
            curves.append(chunk @ to_means)
            yield chunk

    refits = model.refit(responses())
    return Null(refits.t[:, 1], refits.b[:, 1], np.concatenate(curves))
