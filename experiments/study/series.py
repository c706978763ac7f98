"""Which drawings belong to a repeated series: one pair drawing one target again and again."""

from dataclasses import dataclass

import pandas as pd

from plumbing import InputError, name_some

from .exclusions import Exclude, mark_excluded, read_exclusions

SERIES_LABELS = ("pair", "target", "repetition")
_CONDITIONS = ("repeated", "control", "attention")
_LONGEST_CONTROL = 2


@dataclass(frozen=True)
class Selection:
    """`labels` has the kept rows, under their original index; `left_out` has `id` and `reason`."""

    labels: pd.DataFrame
    left_out: pd.DataFrame


def select_repeated(labels: pd.DataFrame, exclude: Exclude = None) -> Selection:
    """Keep the repeated series of a label table, less any excluded pairs."""
    labels = _typed(labels)
    excluded = mark_excluded(labels[["pair"]], read_exclusions(exclude))
    reason = _reasons_from_condition(labels).mask(excluded != "", excluded)
    kept = labels[reason == ""]
    _refuse_duplicates(kept)
    left_out = pd.DataFrame({"id": labels["id"], "reason": reason})[reason != ""]
    return Selection(kept, left_out)


def _typed(labels: pd.DataFrame) -> pd.DataFrame:
    for name in SERIES_LABELS:
        if name not in labels:
            raise InputError(
                f"The drawings have no {name} label. Give it with --names, --columns or --trials."
            )
        absent = labels[name].isna() | (labels[name] == "")
        if absent.any():
            raise InputError(f"No {name} label on {name_some(labels['id'][absent])}.")
    repetition = pd.to_numeric(labels["repetition"], errors="coerce")
    wrong = repetition % 1 != 0
    if wrong.any():
        first = labels[wrong].iloc[0]
        raise InputError(f"{first['id']}: repetition {first['repetition']!r} is no whole number.")
    return labels.astype({"pair": str, "target": str}).assign(repetition=repetition.astype(int))


def _reasons_from_condition(labels: pd.DataFrame) -> "pd.Series[str]":
    """Why each drawing is outside the repeated series, or "" where it is inside."""
    reason = pd.Series("", index=labels.index, dtype=object)
    condition = labels.get("condition", reason).fillna("").astype(str).str.strip().str.casefold()
    known = condition.isin(_CONDITIONS)
    # Words such as close and far, or whole pairs' arms such as control and feedback, are about
    # something else.
    are_arms = (condition.groupby(labels["pair"]).nunique() == 1).all()
    if not known.any() or (are_arms and not known.all() and "repeated" not in set(condition)):
        lengths = labels.groupby(["pair", "target"])["repetition"].transform("nunique")
        short = (lengths <= _LONGEST_CONTROL) & (lengths.max() > _LONGEST_CONTROL)
        return reason.mask(short, "control series")
    if not known.all():
        first, given = labels[~known].iloc[0], condition[~known].iloc[0]
        raise InputError(
            f"{first['id']}: condition is {repr(first['condition']) if given else 'missing'};"
            f" expected {name_some(_CONDITIONS)}, as other drawings have."
        )
    return reason.mask(condition != "repeated", condition + " condition")


def _refuse_duplicates(labels: pd.DataFrame) -> None:
    twins = labels[labels.duplicated(list(SERIES_LABELS), keep=False)]
    for (pair, target, repetition), rows in twins.groupby(list(SERIES_LABELS)):
        raise InputError(
            f"Duplicate labels: {name_some(rows['id'])} are all pair {pair}, target {target},"
            f" repetition {repetition}. Remove or relabel all but one."
        )
