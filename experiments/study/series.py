"""Series: one sender's messages about one target in one game, which is labelled `pair`."""

import numpy as np
import pandas as pd

from plumbing import InputError, name_some

SERIES_LABELS = ("pair", "target", "repetition")
_LONGEST_CONTROL = 2


def number_series(labels: pd.DataFrame) -> np.ndarray:
    """For each message, the number of its series, in order of game, target and sender.

    A series runs on through a game's stages, unless they count their repetitions afresh.
    """
    keys = list(labels.filter(["pair", "target", "sender"]))
    if "stage" in labels and labels.duplicated(list(labels.filter([*keys, "repetition"]))).any():
        keys.append("stage")
    return labels.groupby(keys, dropna=False).ngroup().to_numpy()


def check_series_labels(labels: pd.DataFrame) -> pd.DataFrame:
    """The same table, with a pair's and a target's name and a whole repetition in every row."""
    for name in SERIES_LABELS:
        given = labels.get(name, pd.Series(index=labels.index))
        if (absent := given.isna() | (given == "")).any():
            raise InputError(
                f"No {name} label on {name_some(labels['id'][absent])}. Give it with `names=`,"
                " `columns=` or `trials=`."
            )
    repetition = pd.to_numeric(labels["repetition"], errors="coerce")
    wrong = repetition % 1 != 0
    if wrong.any():
        first = labels[wrong].iloc[0]
        raise InputError(f"{first['id']}: repetition {first['repetition']!r} is no whole number.")
    return labels.astype({"pair": str, "target": str}).assign(repetition=repetition.astype(int))


def mark_unrepeated(labels: pd.DataFrame) -> "pd.Series[str]":
    """Why each message is outside the repeated series, or "" where it is inside.

    Conditions are the researcher's own words. Only `attention`, `repeated`, and `control` beside
    `repeated` have a meaning here. Under any other, a target that a game met once or twice while
    others came more often is a control.
    """
    reason = pd.Series("", index=labels.index, dtype=object)
    condition = labels.get("condition", reason).fillna("").astype(str).str.strip().str.casefold()
    is_repeated = condition == "repeated"
    named = (condition == "attention") | ((condition == "control") & is_repeated.any())
    lengths = labels[~named].groupby(["pair", "target"])["repetition"].transform("nunique")
    short = (lengths <= _LONGEST_CONTROL) & (lengths.max() > _LONGEST_CONTROL)
    short = short.reindex(labels.index, fill_value=False) & ~is_repeated
    return reason.mask(short, "control series").mask(named, condition + " condition")


def refuse_twins(labels: pd.DataFrame) -> None:
    """A series has one message at each repetition."""
    places = labels.assign(place=number_series(labels))
    twins = places[places.duplicated(["place", "repetition"], keep=False)]
    for _, rows in twins.groupby(["place", "repetition"]):
        pair, target, repetition = rows[list(SERIES_LABELS)].iloc[0]
        raise InputError(
            f"Duplicate labels: {name_some(rows['id'])} are all pair {pair}, target {target},"
            f" repetition {repetition}. Remove or relabel all but one."
        )


def find_gaps(labels: pd.DataFrame) -> pd.DataFrame:
    """The repetitions at which a game has no message about one of its targets."""
    met = labels[["pair", "target"]].drop_duplicates()
    full = met.merge(labels[["repetition"]].drop_duplicates(), how="cross")
    found = full.merge(labels[list(SERIES_LABELS)], how="left", indicator=True)
    gaps = found[found["_merge"] == "left_only"].drop(columns="_merge")
    return gaps.sort_values(list(SERIES_LABELS), ignore_index=True)
