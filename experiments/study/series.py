"""Series: the successive messages about one target among the same players, whoever sent them.

A game, which is labelled `pair`, has a series for each target, and more if its players split into
rooms or change partners.
"""

import numpy as np
import pandas as pd

from plumbing import InputError, name_some

SERIES_LABELS = ("pair", "target", "repetition")
_LONGEST_CONTROL = 2


def number_series(labels: pd.DataFrame) -> np.ndarray:
    """For each message, the number of its series, in order of game and target."""
    return _find_places(labels)["series"].to_numpy()


def place_in_series(labels: pd.DataFrame) -> pd.DataFrame:
    """The labels with each message's `series`, its `players` (joined by |) and `stage_number`.

    `repetition` is counted afresh in each stage, so that it says how far its series has come.
    """
    places = _find_places(labels)
    games = [places["pair"], places["stage"]]
    number = pd.to_numeric(places["stage"], errors="coerce").astype(float).rank(method="dense")
    if number.isna().any():  # stages that have names are numbered as each game came to them
        order = labels.sort_values(list(labels.filter(["trial", "repetition"]))).index
        is_new = ~places.loc[order].duplicated(["pair", "stage"])
        number = is_new.groupby(places["pair"]).cumsum().groupby(games).transform("first")
    played = labels["repetition"].groupby(games).transform("min") - labels["repetition"].min()
    return labels.assign(
        **places[["series", "players"]],
        stage_number=number.astype(int),
        repetition=labels["repetition"] - played * (number > 1),
    )


def _find_places(labels: pd.DataFrame) -> pd.DataFrame:
    """`series` and `players`, and `stage`, which is emptied if stages do not divide the series."""
    places = labels.reindex(columns=[*SERIES_LABELS, "stage", "sender", "receiver"])
    places = places.astype("string").fillna("")
    places["players"] = _name_rooms(places[["pair", "stage", "sender", "receiver"]])
    turn = [*SERIES_LABELS, "players"]
    again = places.duplicated([*turn, "stage"])
    # Where two senders take the same turn, neither follows the other, and each has a series.
    at_once = (again & ~places.duplicated([*turn, "stage", "sender"])).groupby(places["pair"])
    own = places["sender"].where(at_once.transform("any"), "")
    restarts = (places.duplicated(turn) & ~again).any()
    in_game = places.groupby("pair")["stage"].transform("nunique")
    regroups = (places.groupby(["pair", "players"])["stage"].transform("nunique") < in_game).any()
    if not (restarts or regroups or (own != "").any()):
        places["stage"] = ""
    keys = ["pair", "target", "stage", "players", own]
    return places.assign(series=places.groupby(keys).ngroup())


def _name_rooms(seats: pd.DataFrame) -> list[str]:
    """For each message, all the players whom its stage's messages link with its sender."""
    rows = list(zip(*(seats[name].tolist() for name in seats), strict=True))
    rooms: dict[tuple[str, str, str], set[str]] = {}
    for pair, stage, sender, receivers in set(rows):
        # Senders whose receivers are unknown all write to "", and so share a room.
        names = (sender, *receivers.split("|"))
        room = set().union(*(rooms.get((pair, stage, name), {name}) for name in names))
        rooms |= {(pair, stage, name): room for name in room}
    named = {seat: "|".join(sorted(room - {""})) for seat, room in rooms.items()}
    return [named[row[:3]] for row in rows]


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


def mark_shared(repetition: "pd.Series[int]", level: "pd.Series[str]") -> "pd.Series[bool]":
    """Whether every level has a row's repetition. Only there can levels be compared.

    Change slows with practice, so a longer game has a flatter slope even on the same curve.
    """
    return level.groupby(repetition).transform("nunique") == level.nunique()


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
    """The repetitions that a series lacks, with its `stage` and `players` where they matter."""
    placed = place_in_series(labels)
    placed["played"] = labels["repetition"] - placed["repetition"]
    series = placed.drop_duplicates("series").drop(columns="repetition")
    full = series.merge(placed[["stage_number", "repetition"]].drop_duplicates())
    found = full.merge(placed[["series", "repetition"]], how="left", indicator=True)
    gaps = found[found["_merge"] == "left_only"]
    several = series.duplicated(["pair", "target"]).any()
    gaps = gaps.assign(repetition=gaps["repetition"] + gaps["played"])
    gaps = gaps.filter([*SERIES_LABELS, *["stage", "players"] * bool(several)])
    return gaps.sort_values(list(gaps), ignore_index=True)
