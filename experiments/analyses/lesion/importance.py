"""Similarity to a reference, with and without each part of a message."""

from collections.abc import Iterator
from itertools import chain, tee
from typing import Any

import numpy as np
import pandas as pd

from experiments.study.caching import compute_once, fingerprint
from experiments.study.medium import Medium
from experiments.study.objects import list_distractors, target_margin
from experiments.study.resemblance import Bridge
from experiments.study.series import SERIES_LABELS, number_series
from plumbing import InputError

# The references that are later messages, which the last of a series does not have.
LATER = ("next", "last")


def plan_lesions(labels: pd.DataFrame, against: str) -> pd.DataFrame:
    """The labels in order of `series`, with each message's `reference` if it has one.

    A message with no pair or no target is a series by itself.
    """
    keys = labels.reindex(columns=list(SERIES_LABELS))
    names = keys[["pair", "target"]].astype(object)
    alone = labels["id"].where(names.isna().any(axis=1), "")
    names = names.fillna("")
    series = number_series(labels.assign(pair=names["pair"], target=names["target"] + alone))
    order = keys.assign(series=series, id=labels["id"]).sort_values(["series", "repetition", "id"])
    plan = labels.assign(series=series).loc[order.index].reset_index(drop=True)
    if against not in LATER:
        return plan.assign(reference=plan["target" if against == "object" else "id"])
    ids = plan.groupby("series")["id"]
    later = ids.shift(-1)
    if against == "last":
        later = ids.transform("last").where(later.notna())
    return plan.assign(reference=later)


def measure_importance(
    plan: pd.DataFrame,
    messages: dict[str, Any],
    medium: Medium,
    bridge: Bridge | None,
    against: str,
) -> pd.DataFrame:
    """A row for each part of each message that has a reference: importance and its predictors."""
    lesioned = plan.dropna(subset="reference")
    rows = lesioned.to_dict("records")
    resemblances, column = {}, {}
    if bridge is not None:
        shown = [messages[r["id"]] for r in rows if against == "object" or list_distractors(r)]
        resemblances = bridge.compare_sketches(shown, lesioned=True, total=len(shown))
        column = {name: place for place, name in enumerate(bridge.names)}
    if against == "object":
        similarities = [resemblances[row["id"]][:, column[row["target"]]] for row in rows]
    else:
        series = plan.groupby("series" if against in LATER else "id", sort=False)["id"]
        found = _compare([[messages[name] for name in ids] for _, ids in series], medium, against)
        similarities = np.split(found, np.cumsum(lesioned[medium.size_label] + 1)[:-1])

    counts = lesioned[medium.size_label].to_numpy()
    labels = lesioned.filter(["id", *SERIES_LABELS, "reference", medium.size_label])
    labels = labels.convert_dtypes().take(np.arange(len(rows)).repeat(counts))
    table = pd.DataFrame(
        {
            "id": labels["id"].to_numpy(),
            medium.part: np.concatenate([np.arange(count) for count in counts]),
            "intact": np.repeat([values[0] for values in similarities], counts),
            "lesioned": np.concatenate([values[1:] for values in similarities]),
        }
    )
    table["importance"] = table["intact"] - table["lesioned"]
    table = table.join(labels.drop(columns="id").reset_index(drop=True))
    table["recency"] = table[medium.part] / pd.Series((counts - 1).repeat(counts))
    table = table.join(medium.measure_parts([messages[name] for name in lesioned["id"]]))
    margins = {
        row["id"]: target_margin(resemblances[row["id"]], column[row["target"]], others)
        for row in rows
        if resemblances and (others := [column[name] for name in list_distractors(row)])
    }
    if margins:
        falls = np.concatenate([margin[0] - margin[1:] for margin in margins.values()])
        table.loc[table["id"].isin(margins), "diagnosticity"] = falls
    return table


def _compare(series: list[list[Any]], medium: Medium, against: str) -> np.ndarray:
    """Each lesioned message's similarity, intact and then without each part, end to end.

    A series is taken from its end, so each message's reference has just been embedded, and one
    vector is all that need be kept.
    """
    backwards = [one[::-1] for one in series if len(one) > 1 or against not in LATER]

    def follow(one: list[Any], groups: Iterator[np.ndarray]) -> np.ndarray:
        reference, similarities = None, []
        for message in one:
            rows = next(groups).astype(float)  # NaN where no word with a vector is left
            vectors = medium.normalise(rows)
            if (np.isnan(vectors[:, 0]) & ~np.isnan(rows[:, 0])).any():
                raise InputError(
                    f"The features of {message.id}, or of a lesion of it, are all equal, so they"
                    " have no similarity to anything. Choose another layer."
                )
            if against == "intact":
                reference = vectors[0]
            if reference is not None:
                similarities.append((vectors * reference).sum(axis=1))
            if reference is None or against == "next":
                reference = vectors[0]
        return np.concatenate(similarities[::-1])

    def compute(missing: Iterator[list[Any]]) -> Iterator[np.ndarray]:
        ahead, behind = tee(missing)
        groups = medium.embed_lesions(
            (message, place > 0 or against not in LATER)
            for one in ahead
            for place, message in enumerate(one)
        )
        return (follow(one, groups) for one in behind)

    salt = [against, medium.provenance]
    found = compute_once(
        backwards,
        lambda one: fingerprint(salt, chain.from_iterable(map(medium.contents, one))),
        compute,
        cached=medium.cached,
        label="Lesioning",
        unit="series" if against in LATER else f"{medium.noun}s",
        total=len(backwards),
    )
    return np.concatenate(found)
