"""What resemblance says of each drawing's target, and its tallies."""

import numpy as np
import pandas as pd

from experiments.study.objects import list_distractors, target_margin
from experiments.study.series import mark_unrepeated

MEASURES = ("similarity", "correct", "margin", "correct_in_context")

_LABELS = ("id", "pair", "target", "repetition", "condition", "context")


def score_drawings(labels: pd.DataFrame, values: np.ndarray, names: list[str]) -> pd.DataFrame:
    """A row a drawing: its labels, its best match and, where they can be known, `MEASURES`.

    `similarity` is to the target. A tie with another object counts against the target.
    """
    column = {name: place for place, name in enumerate(names)}
    rows = []
    for drawing, row in zip(labels.to_dict("records"), values, strict=True):
        score = {"best": names[row.argmax()], "best_similarity": row.max()}
        if (target := column.get(drawing.get("target", ""))) is not None:
            rank = int((row >= row[target]).sum())
            score |= {"similarity": row[target], "rank": rank, "correct": rank == 1}
            others = list_distractors(drawing)
            if others and all(name in column for name in others):
                distractors = [column[name] for name in others]
                score["margin"] = target_margin(row, target, distractors)
                score["correct_in_context"] = row[target] > row[distractors].max()
        rows.append(score)
    scores = pd.concat([labels.filter(_LABELS), pd.DataFrame(rows)], axis=1)
    whole = scores.columns.intersection(["repetition", "rank", "correct", "correct_in_context"])
    return scores.astype(dict.fromkeys(whole, "Int64"))


def count_confusions(scores: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Counts of best matches, with a row for each target that was drawn and a column an object."""
    scored = scores.dropna(subset="correct")
    counts = pd.crosstab(scored["target"], scored["best"])
    drawn = [name for name in names if name in counts.index]
    return counts.reindex(index=drawn, columns=names, fill_value=0).rename_axis(columns=None)


def tally_by_repetition(scores: pd.DataFrame) -> pd.DataFrame:
    """Each measure's mean at each repetition, with its standard error over pairs.

    Control drawings are left out, since they have had no repetitions.
    """
    scored = scores.dropna(subset=["correct", "repetition"])
    maker = scored.get("pair", scored["id"]).fillna(scored["id"])
    scored = scored[mark_unrepeated(scored.assign(pair=maker)) == ""]
    measures = [name for name in MEASURES if name in scored]
    numbers = scored[measures].astype(float)
    by_maker = numbers.groupby([scored["repetition"], maker]).mean().groupby(level=0)
    counts = scored.groupby("repetition").size().rename("n")
    return pd.concat(
        [counts, by_maker.mean(), by_maker.sem().add_suffix("_se")], axis=1
    ).reset_index()
