"""RefBank, the field's collection of written reference games: a folder of linked tables."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from plumbing import InputError, Table, name_some, read_table, say, write_table

from .detecting import CHOICES

CHAT = ("pair", "trial", "repetition", "target", "sender", "player", "role", "time", "text")
_NEWER_NAMES = {  # later releases of the collection use these
    "image_options": "option_set",
    "target_image": "target",
    "round_num": "rep_num",
    "message_num": "message_number",
    "selected_image": "choice_id",
}
_OURS = {
    "game_id": "pair",
    "trial_num": "trial",
    "rep_num": "repetition",
    "target": "target",
    "describer": "sender",
    "stage_num": "stage",
    "room_num": "room",
}
_TRIAL_FILE = (
    *("room_num", "option_set", "target", "stage_num", "trial_num", "rep_num", "exclude"),
    *("exclusion_reason", "condition_id", "describer", "matchers", "trial_id", "game_id"),
)
_NO_OBJECT = ("timed_out", "unk")  # wrong answers that name nothing
_CITATION = ("condition_id", "condition_label", "dataset_id", "full_cite", "short_cite")


@dataclass(frozen=True)
class RefBank:
    """One data set, without the trials that its authors excluded and without off-task messages.

    trials : our trial table, as unchecked text: a row for each trial and matcher
    chat : a row for each message, in order, with the columns `CHAT`
    left_out : the excluded trials, counted by `pair` and `reason` in `trials`
    n_off_task : the number of messages that were marked as off the task
    """

    trials: Table
    chat: pd.DataFrame
    left_out: pd.DataFrame
    n_off_task: int


def read_refbank(folder: str | Path) -> RefBank:
    """Join a data set's trials, messages, choices and conditions."""
    folder = Path(folder)
    needed = ["trial_id", "game_id", "trial_num", "rep_num", "target", "option_set", "describer"]
    usual = ["stage_num", "room_num", "matchers", "condition_id", "exclude", "exclusion_reason"]
    table = _open(folder / "trials.csv", needed, usual)
    ids = table.text("trial_id")
    table.check(ids.duplicated(), lambda row: f"trial_id {row.trial_id} is on an earlier line too.")
    is_out = table.numbers("exclude", optional=True) == 1
    if is_out.all():
        raise InputError(f"{table.name} has no trial that is not excluded.")
    reasons = table.text("exclusion_reason", optional=True).replace("", "no reason given")
    left_out = pd.DataFrame({"pair": table.cells["game_id"], "reason": reasons})[is_out]

    table = replace(table, cells=table.cells[~is_out])
    trials = pd.DataFrame(
        {
            ours: table.text(theirs, optional=theirs in usual).replace("", "1")
            for theirs, ours in _OURS.items()
        }
    ).assign(
        context=table.text("option_set", optional=True).str.replace(";", "|"),
        medium="text",
        **table.cells.filter(["simulated"]),
        **_read_conditions(folder / "conditions.csv", table),
        receiver=table.text("matchers", optional=True),
        trial_id=ids[~is_out],
        line=table.cells.index.astype(str),
    )
    said, n_off_task = _read_messages(folder / "messages.csv", ids, trials)
    numbers = pd.DataFrame(
        {_OURS[name]: table.numbers(name, whole=True) for name in ("trial_num", "rep_num")}
    )
    chat = trials.assign(**numbers).merge(said, on="trial_id")
    is_sender = chat["player"] == chat["sender"]
    chat["role"] = is_sender.map({True: "sender", False: "receiver"})
    texts = chat[is_sender].groupby("trial_id")["text"].agg(", ".join)
    trials["text"] = trials["trial_id"].map(texts).fillna("")
    rows = _add_answers(trials, _read_choices(folder, ids))
    return RefBank(
        replace(table, cells=rows.astype(str), na_is_text=True),
        chat[list(CHAT)],
        left_out.value_counts(sort=False).reset_index(name="trials"),
        n_off_task,
    )


def _open(file: Path, required: Collection[str], optional: Collection[str] = ()) -> Table:
    """A table with all these columns. One that is missing altogether has no rows."""
    if not file.is_file():
        return Table(str(file), pd.DataFrame(columns=[*required, *optional], dtype=str))
    table = read_table(file, optional=[*required, *optional, *_NEWER_NAMES], totals=False)
    cells = table.cells.rename(columns={a: b for a, b in _NEWER_NAMES.items() if b not in table})
    cells = cells.assign(**{column: "" for column in optional if column not in cells})
    # pandas saves a column of whole numbers as 124.0 once a cell is empty, which would break joins.
    for column in cells.filter(regex="_id$|^(describer|matchers|target|stage_num|room_num)$"):
        cells[column] = cells[column].str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return read_table(replace(table, cells=cells), required=required)


def _read_links(table: Table, ids: "pd.Series[str]") -> pd.DataFrame:
    """Which trial each row belongs to, whose it is, and its seconds into the trial."""
    table.check(
        ~table.cells["trial_id"].isin(ids),
        lambda row: f"trial_id {row.trial_id!r} is not in trials.csv.",
    )
    return table.cells[["trial_id"]].assign(
        player=table.text("player_id"), time=table.numbers("time_stamp", optional=True)
    )


def _read_conditions(file: Path, trials: Table) -> dict[str, "pd.Series[str] | str"]:
    """Each trial's `condition`, and the properties of it that the data set lists."""
    table = _open(file, ["condition_id"], ["condition_label", "structure"])
    ids = trials.cells["condition_id"]
    if table.cells.empty:
        return {"condition": ids.replace("", "1")}
    trials.check(
        ~ids.isin(table.cells["condition_id"]),
        lambda row: f"condition_id {row.condition_id!r} is not in {file.name}.",
    )
    listed = table.cells.drop_duplicates("condition_id").set_index("condition_id", drop=False)
    features = listed.drop(columns=list(_CITATION), errors="ignore")
    features = features.loc[:, ~features.isin(["", "NA"]).all()].rename(
        columns={"feedback": "feedback_kind"}
    )
    varying = features.loc[:, features.nunique() > 1]
    described = varying if len(listed) > 1 else features.filter(["structure"])
    labels = next(
        names
        for names in (
            listed["condition_label"],
            pd.Series([" ".join(row) for row in described.to_numpy()], listed.index),
            listed["condition_id"],
        )
        if names.is_unique and not names.isin(["", "NA"]).any()
    )
    return {str(name): ids.map(by) for name, by in features.assign(condition=labels).items()}


def _read_messages(
    file: Path, ids: "pd.Series[str]", kept: pd.DataFrame
) -> tuple[pd.DataFrame, int]:
    usual = ["message_number", "message_irrelevant", "time_stamp"]
    table = _open(file, ["trial_id", "player_id", "text"], usual)
    said = _read_links(table, ids).assign(
        text=table.cells["text"], number=table.numbers("message_number", optional=True)
    )
    is_kept = said["trial_id"].isin(kept["trial_id"]) & (said["text"] != "")
    is_off = table.numbers("message_irrelevant", optional=True) == 1
    return said[is_kept & ~is_off].sort_values("number", kind="stable"), (is_kept & is_off).sum()


def _read_choices(folder: Path, ids: "pd.Series[str]") -> pd.DataFrame:
    file = max((folder / name for name in CHOICES), key=Path.is_file)
    table = _open(file, ["trial_id", "player_id", "choice_id"], ["time_stamp"])
    choices = _read_links(table, ids).assign(choice=table.text("choice_id", optional=True))
    if (is_changed := choices.duplicated(["trial_id", "player"], keep="last")).any():
        say(f"{file}: {is_changed.sum():,} answers were changed later. The last one counts.")
    return choices[~is_changed].rename(columns={"player": "receiver"})


def _add_answers(trials: pd.DataFrame, choices: pd.DataFrame) -> pd.DataFrame:
    """A row for each matcher who is listed or who answered, named by its line of trials.csv."""
    listed = trials[["trial_id"]].assign(receiver=trials["receiver"].str.split(r"\s*;\s*"))
    seats = pd.concat([listed.explode("receiver"), choices[["trial_id", "receiver"]]]).astype(str)
    rows = trials.drop(columns="receiver").merge(seats.drop_duplicates(), on="trial_id")
    rows = rows[(rows["receiver"] != "") | ~rows.duplicated("trial_id", keep=False)]
    rows = _reseat_describers(rows.merge(choices, on=["trial_id", "receiver"], how="left"))
    choice = rows["choice"].fillna("")
    is_timed = (rows["time"] > 0) & (choice != "timed_out")
    rows = rows.assign(
        choice=choice.mask(choice.isin(_NO_OBJECT), ""),
        correct=(choice == rows["target"]).map({True: "1", False: "0"}).mask(choice == "", ""),
        rt=rows["time"].astype(str).where(is_timed, ""),
    )
    is_shared = rows.duplicated("trial_id", keep=False)
    places = rows["line"].mask(is_shared, rows["line"] + " (matcher " + rows["receiver"] + ")")
    return rows.drop(columns=["trial_id", "line", "time"]).set_axis(places.tolist())


def _reseat_describers(rows: pd.DataFrame) -> pd.DataFrame:
    """Some data sets file an answer under the describer. It is the other player's in that room."""
    is_own = rows["receiver"] == rows["sender"]
    if not is_own.any():
        return rows
    room = ["pair", "stage", "room"]
    players = rows.melt(room, ["sender", "receiver"]).groupby(room)["value"].agg(set)
    others = [
        players[tuple(place)] - {sender, ""}
        for *place, sender in rows.loc[is_own, [*room, "sender"]].to_numpy()
    ]
    rows.loc[is_own, "receiver"] = [min(ids) if len(ids) == 1 else "unknown" for ids in others]
    say(
        f"In {is_own.sum():,} trials the describer is listed as a matcher. Their answers are given"
        " to the other player in the room."
    )
    answered_first = rows.sort_values("choice", key=pd.isna, kind="stable")
    return answered_first.drop_duplicates(["trial_id", "receiver"]).sort_index()


def write_refbank(
    trials: pd.DataFrame,
    chat: pd.DataFrame,
    folder: Path,
    name: str,
    unfinished: Collection[str] = (),
) -> None:
    """Write text trials and their chat in RefBank's layout, where all counts start at 1.

    trials : our trial table, with `sender`, `receiver` and `stage`
    name : the data set's name
    unfinished : games to mark as excluded
    """
    if joined := [cell for cell in trials["context"].unique() if ";" in cell]:
        raise InputError(f"RefBank joins objects with ;, so cannot hold {name_some(joined, 1)}.")
    seats = trials.melt("pair", ["sender", "receiver"], value_name="player").query("player != ''")
    seats = seats[["pair", "player"]].drop_duplicates().sort_values(["pair", "player"])
    player_ids = {seat: n for n, seat in enumerate(seats.itertuples(index=False, name=None), 1)}

    def number_players(rows: pd.DataFrame, column: str) -> list[str]:
        return [
            str(player_ids.get(seat, "NA")) for seat in zip(rows["pair"], rows[column], strict=True)
        ]

    def count(*columns: str) -> "pd.Series[int]":
        return trials.groupby(list(columns), sort=False).ngroup() + 1

    trials = trials.assign(group_size=trials["pair"].map(seats["pair"].value_counts()))
    answers = trials.assign(
        trial_id=count("pair", "trial", "sender"),
        game_id=count("pair"),
        condition_id=count("condition", "group_size"),
        describer=number_players(trials, "sender"),
        player_id=number_players(trials, "receiver"),
    )
    sent = answers.drop_duplicates("trial_id").set_index("trial_id", drop=False)
    sent["matchers"] = answers.groupby("trial_id")["player_id"].agg(";".join)
    present = (sent["describer"] + ";" + sent["matchers"]).map(lambda ids: min(ids.split(";")))
    is_cut = sent["pair"].isin(unfinished)
    sent = sent.assign(
        room_num=present.groupby([sent["pair"], sent["stage"]]).rank(method="dense").astype(int),
        option_set=sent["context"].str.replace("|", ";"),
        **{
            theirs: sent[ours] - sent[ours].min() + 1
            for theirs, ours in _OURS.items()
            if ours in ("stage", "trial", "repetition")
        },
        exclude=is_cut.map({True: "TRUE", False: "FALSE"}),
        exclusion_reason=is_cut.map({True: "incomplete game", False: "NA"}),
    )
    said = chat.merge(sent[["pair", "trial", "sender", "trial_id"]], on=["pair", "trial", "sender"])
    chosen = answers[answers["correct"].notna()]
    conditions = answers.drop_duplicates("condition_id").reindex(
        columns=["condition_id", "condition", "group_size", "language"]
    )
    tables = {
        "trials": sent[[*_TRIAL_FILE, *["simulated"] * bool(sent["simulated"].any())]],
        "messages": said[["text"]].assign(
            player_id=number_players(said, "player"),
            role=said["role"].map({"sender": "describer", "receiver": "matcher"}),
            message_number=said.groupby("trial_id").cumcount() + 1,
            message_irrelevant="FALSE",
            time_stamp=said["time"],
            trial_id=said["trial_id"],
        ),
        "choices": pd.DataFrame({"choice_id": chosen["choice"].replace("", "timed_out")}).assign(
            player_id=chosen["player_id"], time_stamp=chosen["rt"], trial_id=chosen["trial_id"]
        ),
        "conditions": conditions.rename(columns={"condition": "condition_label"}).assign(
            dataset_id=name, full_cite=None, short_cite=None, structure=None
        ),
        "players": pd.DataFrame({"age": None, "gender": None, "player_id": [*player_ids.values()]}),
    }
    for file, table in tables.items():
        write_table(table.astype(object).fillna("NA"), folder / f"{file}.csv")
