"""How often `lesion` and `match` find an effect in real data from which it has been removed.

The network runs once, and its tables are resampled.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import t

from experiments.analyses.lesion.survival import fit_survival
from experiments.analyses.match.analysis import score_drawings, tally_by_repetition
from sketchcomm import Encoder, lesion, match

from .measuring import SHARED_DATA, record

NULLS = ("shuffled in each drawing", "reversed for some pairs")


def destroy(rows: pd.DataFrame, null: str, rng: np.random.Generator) -> pd.DataFrame:
    """The rows of a survival model, with no effect left of any predictor.

    Reversing a whole pair keeps the real differences between pairs' slopes; shuffling does not.
    """
    importance, drawing = rows["importance"].to_numpy(), pd.factorize(rows["id"])[0]
    if null == NULLS[0]:
        order = np.lexsort([rng.random(len(rows)), drawing])
        return rows.assign(importance=importance[order])
    pair = pd.factorize(rows["pair"])[0]
    sign = rng.choice([-1, 1], pair.max() + 1)[pair]
    return rows.assign(importance=importance + (sign - 1) * rows["residual"])


def remove_effects(strokes: pd.DataFrame, length: str) -> pd.DataFrame:
    """The strokes less the fitted effects, with the `residual` from each drawing's mean."""
    survival = fit_survival(strokes, length)
    rows, names = survival.rows, survival.predictors
    left = rows["importance"] - rows[names] @ [survival.model.effect(n)["b"] for n in names]
    residual = left - left.groupby(rows["id"]).transform("mean")
    return strokes.loc[rows.index].assign(importance=left, residual=residual)


def count_survival(
    strokes: pd.DataFrame, null: str, n_pairs: int, n_studies: int, rng: np.random.Generator
) -> dict[str, int]:
    """For each predictor, the studies in which p is under .05, and so its interval misses 0."""
    length = "weight" if "weight" in strokes else "ink_length"
    rows, found = remove_effects(strokes, length), []
    for _ in range(n_studies):
        chosen = rng.choice(rows["pair"].unique(), n_pairs, replace=False)
        survival = fit_survival(destroy(rows[rows["pair"].isin(chosen)], null, rng), length)
        found.append({n: survival.model.effect(n)["p"] < 0.05 for n in survival.predictors})
    return pd.DataFrame(found).sum().to_dict()


def count_match(
    labels: pd.DataFrame, similarity: pd.DataFrame, n_studies: int, rng: np.random.Generator
) -> dict[str, int]:
    """The studies in which mean ± t standard errors misses chance, once targets are at random."""
    names, values, found = list(similarity), similarity.to_numpy(), []
    chance = {
        "similarity": values.mean(),
        "correct": 1 / len(names),
        "margin": 0,
        "correct_in_context": 1 / 4,
    }
    critical = t.ppf(0.975, labels["pair"].nunique() - 1)
    for _ in range(n_studies):
        contexts = rng.permuted(np.tile(names, (len(labels), 1)), axis=1)[:, :4].tolist()
        random = labels.assign(target=[c[0] for c in contexts], context=[*map("|".join, contexts)])
        tally = tally_by_repetition(score_drawings(random, values, names)).iloc[0]
        found.append(
            {n: abs(tally[n] - c) > critical * tally[f"{n}_se"] for n, c in chance.items()}
        )
    return pd.DataFrame(found).sum().to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    n_studies, encoder = parser.parse_args().studies, Encoder("vgg16")
    strokes = lesion(SHARED_DATA / "study1" / "svg", encoder).strokes
    words = lesion(SHARED_DATA / "refbank" / "hawkins2020_characterizing_cued").strokes
    survival = {
        f"{name}, {n} pairs, {null}": count_survival(
            parts, null, n, n_studies, np.random.default_rng(n)
        )
        for name, parts in {"strokes": strokes, "words": words}.items()
        for n in (4, 16, 65)
        for null in NULLS
    }
    found = match(SHARED_DATA / "objects" / "sketches", SHARED_DATA / "objects" / "images", encoder)
    misses = count_match(
        found.scores[["id", "pair", "repetition"]],
        found.similarity,
        n_studies,
        np.random.default_rng(0),
    )
    record("survival", studies=n_studies, survival=survival, match=misses)


if __name__ == "__main__":
    main()
