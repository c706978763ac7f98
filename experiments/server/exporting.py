"""From a study's database to the files that the analyses read."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson
import pandas as pd

from experiments.designs.design import name_drawings
from experiments.study.trials import COLUMNS, fill_optional, read_trials
from plumbing import (
    InputError,
    check_choice,
    check_destination,
    name_some,
    progress,
    read_table,
    whole_folder,
    write_table,
)
from sketches import Sketch, Stroke, write_ndjson
from utterances.folders import read_chat
from utterances.refbank import write_refbank

from .database import open_snapshot, read_parts, read_study
from .messages import Message
from .people import Person, bulk_bonuses, find_try_outs, payable, warn_of_code
from .plans import assign_seats, set_aside_rules
from .settings import Settings

_TRIALS = """
SELECT game AS _game, name AS participant, plan, trial, sender AS _sender, receiver AS _receiver,
    correct, rt, choice, ROUND(bonus, 9) AS bonus, interrupted,
    ROUND(began - shown, 3) AS planning_time
FROM trials NATURAL LEFT JOIN answers JOIN games ON game = number
WHERE ended IS NOT NULL ORDER BY game, trial, sender, receiver
"""
_KEY = ["_game", "trial", "_sender"]
_OUTCOMES = ["correct", "rt", "choice", "plan", "bonus", "interrupted", "model_role"]
_TIMES = ["planning_time", "drawing_time", "decision_time"]
_LABELS = ["pair", "target", "repetition", "condition", "trial"]
_CHAT = ["stage", "repetition", "target", "sender", "receiver"]
_LINES = ["pair", "trial", *_CHAT, "player", "role", "time", "text"]
_WHO = ["person", "participant", "role", "status"]
# What never changes in a row, once it has been exported.
_WRITING_SECONDS = 0.5
_LASTING = {
    "trials.csv": ["participant", "trial", "target", "choice", "rt"],
    "private/payments.csv": ["id", "person", "consented_at"],
}
_NEWER_FILES = ("messages.csv", "as_drawn.ndjson", "private/survey.csv")
_FILES = (*_LASTING, "sketches.ndjson", "private/bonuses.txt", "private/.gitignore", *_NEWER_FILES)


@dataclass(frozen=True, repr=False)
class Export:
    """What was written.

    out : the folder
    trials : the table in its trials.csv
    n_sketches : the number of drawings in its sketches.ndjson
    unfinished : a row for each game that is under way, or that someone left
    notes : what the researcher should know
    layout : "sketchcomm", or "refbank", whose folder holds these trials in five linked files
    """

    out: Path
    trials: pd.DataFrame
    n_sketches: int
    unfinished: pd.DataFrame
    notes: list[str]
    layout: str = "sketchcomm"

    @property
    def sketches(self) -> Path:
        return self.out / "sketches.ndjson"

    def __repr__(self) -> str:
        n_played = self.trials["participant"].nunique()
        unit = "games" if (self.trials["group"] == "communication").all() else "viewers"
        wrote = (
            f"Wrote {self.out}: trials.csv ({unit}: {n_played:,}, trials: {len(self.trials):,})"
            f" and sketches.ndjson (drawings: {self.n_sketches:,})."
        )
        if self.layout == "refbank":
            wrote = f"Wrote {self.out} in RefBank's layout (games: {n_played:,})."
        return "\n".join([wrote, *self.notes])


def export(
    db: str | Path,
    out: str | Path,
    *,
    to: str = "sketchcomm",
    unfinished: bool = False,
    overwrite: bool = False,
) -> Export:
    """Write a study's trials, messages, payments and survey, also while a server runs.

    db : the database that `serve` wrote, which is only read
    out : the folder. Its files are replaced only if all that they hold is in this database
    to : "refbank" writes a chat study in that collection's layout, with nothing private
    unfinished : include the answered trials of abandoned and running games
    overwrite : replace files whatever they hold
    """
    db, out = Path(db), Path(out)
    check_choice("to", to, ("sketchcomm", "refbank"))
    if to == "refbank":
        return _export_to_refbank(db, out, unfinished, overwrite)
    with open_snapshot(db) as saved:
        study = read_study(saved)
        if not study:
            raise InputError(f"{db} holds no study yet.")
        design, settings = pd.DataFrame(study["design"]), Settings(**study["settings"])
        if study.get("ignores_rules"):
            design = set_aside_rules(design)
        games, played = _read(saved, "SELECT * FROM games"), _read(saved, _TRIALS)
        people = [Person(**row) for row in saved.execute("SELECT * FROM people WHERE number > 0")]
        roll, trials = _list_people(people, games), _join_design(played, design)
        if study.get("partner"):
            trials = _mark_model(saved, trials, study["partner"][0])
        payments = roll[["id", *_WHO, "consented_at", "bonus"]]
        overwrite = overwrite or _check_folder(out, db, trials, payments)
        check_destination(out, "export", holds=_FILES, inputs=[db], overwrite=overwrite)
        kept = games["number"][unfinished | games["status"].isin(["finished", "reduced"])]
        with whole_folder(out, "export", inputs=[db], overwrite=overwrite) as folder:
            ended = played[played["_game"].isin(kept)]
            n_lines = _write_lines(saved, ended, design, folder / "messages.csv")
            trials = trials[trials["_game"].isin(kept)].reset_index(drop=True)
            trials, n_sketches = _write_messages(saved, trials, design, settings, folder)
            write_table(trials, folder / "trials.csv")
            _write_private(payments, roll, people, folder / "private")
    answered = played.dropna(subset="rt").drop_duplicates(_KEY)["_game"].value_counts()
    games["answered"] = answered.reindex(games["number"], fill_value=0).array
    others = games[games["status"] != "finished"].rename(columns={"name": "participant"})
    others = others[["participant", "status", "answered"]]
    notes = [f"Chat messages: {n_lines:,}, in messages.csv."] * bool(n_lines)
    notes += _note_games(others, trials, unfinished)
    return Export(out, trials, n_sketches, others, [*notes, *_note_pay(people, settings, out)])


def _export_to_refbank(db: Path, out: Path, unfinished: bool, overwrite: bool) -> Export:
    with TemporaryDirectory() as scratch:
        whole = export(db, scratch, unfinished=unfinished)
        chat = read_chat(scratch)
        if chat is None or whole.trials.empty:
            raise InputError(f"RefBank holds games played in writing, and {db} has none to export.")
        trials = fill_optional(read_trials(scratch, required=()))
    written = trials[trials["medium"] == "text"]
    if "interrupted" in written:
        written["rt"] = written["rt"].mask(written["interrupted"] == "1")
    cut = whole.unfinished.query("status != 'reduced'")["participant"]
    with whole_folder(out, "export to RefBank", inputs=[db], overwrite=overwrite) as folder:
        write_refbank(written, chat, folder, out.resolve().name, set(cut))
    notes = [f"Left out, as drawn: {len(trials) - len(written):,} trials."] * (
        len(written) < len(trials)
    )
    notes += _note_games(whole.unfinished, whole.trials.iloc[:0], unfinished)
    notes.append(
        "Fill in conditions.csv, and read messages.csv for anything personal, before you share it."
    )
    return replace(whole, out=out, trials=written, n_sketches=0, notes=notes, layout="refbank")


def _read(saved: sqlite3.Connection, query: str) -> pd.DataFrame:
    cursor = saved.execute(query)
    return pd.DataFrame(map(tuple, cursor), columns=[name for name, *_ in cursor.description])


def _join_design(played: pd.DataFrame, design: pd.DataFrame) -> pd.DataFrame:
    """A row for each answer, with the design's columns."""
    seated = assign_seats(design)
    # A design made from an earlier export has that study's outcomes in columns of these names.
    planned = design.drop(columns=["participant", "survey", *_OUTCOMES, *_TIMES], errors="ignore")
    keys = {"plan": design["participant"], "_sender": seated["sender"]}
    planned = planned.assign(**keys, _receiver=seated["receiver"])
    is_game = (design["group"] == "communication").all()
    if is_game:
        planned = planned.assign(**seated[["sender", "receiver", "medium"]])
        planned["sketch"] = name_drawings(seated)
    trials = played.dropna(subset="rt").merge(planned, on=[*keys, "trial", "_receiver"])
    if is_game:
        trials["pair"] = trials["participant"]
        names = zip(trials["pair"], trials["plan"], trials["sketch"], strict=True)
        trials["sketch"] = [one and pair + one.removeprefix(plan) for pair, plan, one in names]
    trials["correct"] = trials["correct"].astype("Int64" if trials["correct"].hasnans else int)
    trials = trials.assign(choice=trials["choice"].fillna(""))
    own = planned.columns.difference([*COLUMNS, *keys, "_receiver"], sort=False)
    return trials[
        [*COLUMNS, "plan", "bonus", "interrupted", *own, "planning_time", "_game", "_sender"]
    ]


def _mark_model(saved: sqlite3.Connection, trials: pd.DataFrame, name: str) -> pd.DataFrame:
    seats = dict(map(tuple, saved.execute("SELECT game, role FROM people WHERE number < 0")))
    seat = trials["_game"].map(seats)
    role = np.select(
        [trials["sender"] == seat, trials["receiver"] == seat], ["sender", "receiver"], ""
    )
    return trials.assign(
        simulated=role != "", model=np.where(role != "", name, ""), model_role=role
    )


def _write_messages(
    saved: sqlite3.Connection,
    trials: pd.DataFrame,
    design: pd.DataFrame,
    settings: Settings,
    folder: Path,
) -> tuple[pd.DataFrame, int]:
    """Write the drawings. Return the table, with the messages' times and text, and their count."""
    labels = _LABELS + [column for column in ("sender", "stage") if column in design]
    sent = trials[trials["_sender"] != ""]
    rows, groups = sent.to_dict("index"), sent.groupby(_KEY, sort=False).groups
    sending, texts = np.full(len(trials), np.nan), [""] * len(trials)
    has_undo = "undo" in design and (design["undo"] == "true").any()

    def read_drawings(undone: bool) -> Iterator[Sketch]:
        for indices in progress(groups.values(), "Exporting", unit="messages"):
            row = rows[indices[0]]
            message = Message(read_parts(saved, *(row[column] for column in _KEY)))
            for index in indices:
                sending[index] = message.measure_sending(row["_sender"], rows[index]["rt"])
                texts[index] = message.text_by(row["_sender"])
            if row["sketch"]:
                own: dict[str, Any] = {label: row[label] for label in labels}
                if "sender" in own:
                    own["receiver"] = "|".join(sorted(rows[index]["receiver"] for index in indices))
                own |= {"undone": "|".join(map(str, message.find_undone()))} if undone else {}
                own |= {"simulated": True} if row.get("model_role") == "sender" else {}
                arrays = map(np.array, message.strokes(undone=undone))
                strokes = tuple(Stroke(one[:, :2], settings.pen_width, one[:, 2]) for one in arrays)
                yield Sketch(row["sketch"], strokes, (settings.canvas, settings.canvas), own)

    n_sketches = write_ndjson(read_drawings(False), folder / "sketches.ndjson")
    if has_undo:
        write_ndjson(read_drawings(True), folder / "as_drawn.ndjson")
    table = trials.drop(columns=["_game", "_sender"])
    if (design["group"] != "communication").all():
        return table.drop(columns="planning_time").assign(decision_time=table["rt"]), n_sketches
    deciding = (table["rt"] - sending).astype(float).round(3).where(table["receiver"] != "")
    table = table.assign(drawing_time=sending, decision_time=deciding)
    return (table.assign(text=texts) if (table["medium"] == "text").any() else table), n_sketches


def _write_lines(
    saved: sqlite3.Connection, played: pd.DataFrame, design: pd.DataFrame, file: Path
) -> int:
    """Every line of every chat, including those of a trial that ended because someone left."""
    seated = assign_seats(design).rename(columns={"participant": "plan"})
    typed = seated[(seated["medium"] == "text") & (seated["sender"] != "")]
    if typed.empty:
        return 0
    key = ["plan", "trial", "sender"]
    ended = played.drop_duplicates(_KEY).rename(columns={"_sender": "sender"})
    heard_by = typed.groupby(key)["receiver"].transform(lambda seats: "|".join(sorted(seats)))
    labels = typed.assign(receiver=heard_by)[["plan", "trial", *_CHAT]].drop_duplicates(key)
    chats = ended.merge(labels, on=key)
    lines = [
        {**chat, **line, "pair": chat["participant"], "player": line["by"]}
        | {"role": "sender" if line["by"] == chat["sender"] else "receiver"}
        for chat in chats.to_dict("records")
        for line in Message(read_parts(saved, chat["_game"], chat["trial"], chat["sender"])).lines()
    ]
    write_table(pd.DataFrame(lines, columns=_LINES), file)
    return len(lines)


def _check_folder(out: Path, db: Path, trials: pd.DataFrame, payments: pd.DataFrame) -> bool:
    """Refuse another study's export, and say whether this is one that release 0.1 wrote.

    That release kept no record of its files, so only their rows can show that they are ours.
    """
    files = {name: out / name for name in _LASTING if (out / name).is_file()}
    if not files:
        return False
    is_unrecorded = "trials.csv" not in check_destination(out, "export", holds=_NEWER_FILES).record
    for name, file in files.items():
        ours = read_table(trials if name == "trials.csv" else payments).cells
        theirs, columns = read_table(file).cells, _LASTING[name]
        if is_unrecorded:
            changing = [] if name == "trials.csv" else ["participant", "role", "status", "bonus"]
            columns = [column for column in theirs.columns if column not in changing]
        is_known = set(columns) <= set(ours.columns) & set(theirs.columns)
        if not (is_known and _list_rows(theirs[columns]) <= _list_rows(ours[columns])):
            raise InputError(
                f"{file} holds data that {db} does not, from another study or from editing."
                " Give another `out=`, or move that folder away."
            )
    if not is_unrecorded or "trials.csv" not in files:
        return False
    # The other files have no rows to compare, but an edit would have made them later.
    latest = max(file.stat().st_mtime for file in files.values()) + _WRITING_SECONDS
    return all(file.stat().st_mtime <= latest for name in _FILES for file in out.glob(name))


def _list_rows(cells: pd.DataFrame) -> set[tuple[str, ...]]:
    return set(map(tuple, cells.to_numpy().tolist()))


def _list_people(people: list[Person], games: pd.DataFrame) -> pd.DataFrame:
    names = dict(zip(games["number"], games["name"], strict=True))
    rows = [
        {
            "id": person.platform_id,
            "person": person.number,
            "participant": names.get(person.game),
            "role": person.role,
            "status": person.status,
            "consented_at": person.consented_at,
            "bonus": payable(person.bonus),
            "device": person.devices,
        }
        for person in people
    ]
    return pd.DataFrame(rows, columns=["id", *_WHO, "consented_at", "bonus", "device"])


def _write_private(
    payments: pd.DataFrame, roll: pd.DataFrame, people: list[Person], folder: Path
) -> None:
    folder.mkdir(mode=0o700)
    write_table(payments, folder / "payments.csv")
    answers = pd.DataFrame([orjson.loads(person.survey or "{}") for person in people], roll.index)
    who = roll[[*_WHO, "device"]]
    survey = who.join(answers.rename(columns={name: f"{name}_answer" for name in who}))
    write_table(survey[roll["participant"].notna()], folder / "survey.csv")
    (folder / "bonuses.txt").write_text(bulk_bonuses(people))
    (folder / ".gitignore").write_text("*\n")
    for file in folder.iterdir():
        file.chmod(0o600)


def _note_games(others: pd.DataFrame, trials: pd.DataFrame, unfinished: bool) -> Iterator[str]:
    def name(games: pd.DataFrame) -> str:
        rows = games.itertuples()
        return name_some(
            f"{one.participant} ({one.status}, {one.answered} answered)" for one in rows
        )

    is_reduced = others["status"] == "reduced"
    if is_reduced.any():
        yield f"Included, though a player left and others played on: {name(others[is_reduced])}."
    if listed := name(others[~is_reduced]):
        left_out = f"left out: {listed}. Give `unfinished=True` to include them"
        yield f"Unfinished games {f'included: {listed}' if unfinished else left_out}."
    if n_marked := trials["interrupted"].sum():
        yield f"Trials on a lost or slow connection: {n_marked:,}. See the column `interrupted`."


def _note_pay(people: list[Person], settings: Settings, out: Path) -> Iterator[str]:
    yield f"Platform ids, bonuses and the survey are in {out / 'private'}. Do not share it."
    if any(person.status == "playing" for person in people):
        yield (
            "People who are still in a game are not in bonuses.txt. If they will not finish,"
            " payments.csv has what they earned."
        )
    if ids := [person.platform_id for person in find_try_outs(people)]:
        yield f"Not Prolific's ids, and so not in bonuses.txt: {name_some(ids)}."
    if warning := warn_of_code(people, settings):
        yield warning
