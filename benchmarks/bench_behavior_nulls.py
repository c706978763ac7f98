"""How often `behavior` finds an effect that has been destroyed in study 1's real trials.

Each study draws participants from study 1 and relabels them at random: a pair's pre-test and
post-test, its repeated and control objects, the two groups of viewers, or a pair and its yoked
viewers. People keep their own accuracy, speed and learning. A band misses if it leaves out the
mean of all the participants from whom the study was drawn.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from experiments.analyses.behavior import behavior
from experiments.analyses.behavior.curves import measure_changes, trace_curves
from experiments.analyses.behavior.models import COMPARISONS, fit_comparison
from plumbing import InputError, progress

from .measuring import SHARED_DATA, record


def draw(rows: pd.DataFrame, unit: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """`n` units, or all there are, each with a fair `coin`."""
    names = rng.permutation(rows[unit].unique())[:n]
    coins = rows[unit].map(dict(zip(names, rng.permutation(len(names)) % 2, strict=True)))
    return rows.assign(coin=coins).dropna(subset="coin")


def destroy(trials: pd.DataFrame, result: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """A study of `n` participants a group, in which `result` is truly zero."""
    if result == "yoked_vs_shuffled":
        rows = draw(trials.dropna(subset="shuffled"), "participant", 2 * n, rng)
        return rows.assign(shuffled=rows["coin"])
    factor = {"phase": "post", "phase_by_condition": "repeated"}.get(result, "yoked")
    rows = trials.dropna(subset="yoked" if factor == "yoked" else "post")
    rows = draw(rows, "pair", n, rng)
    # An independent coin for each pair, since an even split would cancel the effect exactly.
    pair, names = pd.factorize(rows["pair"])
    other = (factor == "yoked") - rows[factor]
    return rows.assign(**{factor: rows[factor].mask(rng.random(len(names))[pair] < 0.5, other)})


def judge_models(
    trials: pd.DataFrame, n: int, rng: np.random.Generator
) -> Iterator[tuple[str, bool]]:
    for comparison in COMPARISONS:
        for result, term in comparison.terms.items():
            rows = destroy(trials, result, n, rng)
            for measure in comparison.formulas:
                try:
                    fit = fit_comparison(rows, comparison, measure)
                except InputError:
                    continue
                yield f"{result}, {measure}", fit.effect(term)["p"] < 0.05


def judge_intervals(
    games: pd.DataFrame, truth: list[pd.DataFrame], n: int, rng: np.random.Generator
) -> Iterator[tuple[str, bool]]:
    own = games.groupby("participant").indices
    drawn = [own[name] for name in rng.choice(list(own), n)]
    rows = games.iloc[np.concatenate(drawn)].assign(
        game=np.repeat(np.arange(n), [len(part) for part in drawn])
    )
    found = {"mean": trace_curves(rows, rng), "change": measure_changes(rows, rng)}
    for (column, table), whole in zip(found.items(), truth, strict=True):
        missed = (whole[column] < table["low"] - 1e-9) | (whole[column] > table["high"] + 1e-9)
        counts = table["low"].notna() & (
            (table["measure"] != "bis_gain") | (whole[column].abs() > 1e-9)
        )
        yield from zip(f"{column} of " + table["measure"][counts], missed[counts], strict=True)


def count_rejections(
    trials: pd.DataFrame, n: int, studies: int, rng: np.random.Generator
) -> dict[str, float]:
    """The share of studies in which each test rejects, and each interval misses."""
    games = trials[trials["group"] == "communication"]
    truth = [trace_curves(games, rng), measure_changes(games, rng)]
    verdicts = defaultdict(list)
    for _ in progress(range(studies), f"{n} a group", unit="studies"):
        for name, rejects in [
            *judge_models(trials, n, rng),
            *judge_intervals(games, truth, n, rng),
        ]:
            verdicts[name].append(rejects)
    return {name: round(float(np.mean(found)), 3) for name, found in verdicts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    studies = parser.parse_args().studies
    trials = behavior(SHARED_DATA / "study1" / "trials.csv").sample.trials
    shares = {
        f"{n}_a_group": count_rejections(trials, n, studies, np.random.default_rng(n))
        for n in (12, 67)
    }
    record("behavior_nulls", studies=studies, **shares)


if __name__ == "__main__":
    main()
