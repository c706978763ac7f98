"""From a study's database to the files that the analyses read."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

from experiments.study.trials import COLUMNS
from plumbing import (
    InputError,
    name_sketch,
    name_some,
    progress,
    read_table,
    whole_folder,
    write_table,
)
from sketches import Sketch, Stroke, write_ndjson

from .database import open_snapshot, read_study
from .people import Person, bulk_bonuses, payable
from .settings import Settings

_ANSWERS = """
SELECT game AS _game, name, plan, trial, correct, rt, choice,
    bonus / 1000.0 AS bonus, interrupted
FROM trials NATURAL JOIN answers JOIN games ON game = number ORDER BY game, trial
"""
_PAYMENT_COLUMNS = ["id", "person", "participant", "role", "status", "consented_at", "bonus"]
_CHANGING_PAYMENT_COLUMNS = ["participant", "role", "status", "bonus"]


@dataclass(frozen=True, repr=False)
class Export:
    """What was written. `unfinished` has a row for each game that is abandoned or under way."""

    out: Path
    trials: pd.DataFrame
    n_sketches: int
    unfinished: pd.DataFrame
    includes_unfinished: bool

    @property
    def sketches(self) -> Path:
        return self.out / "sketches.ndjson"

    def __repr__(self) -> str:
        n_played = self.trials["participant"].nunique()
        unit = "games" if (self.trials["group"] == "communication").all() else "viewers"
        lines = [
            f"Wrote {self.out}: trials.csv ({unit}: {n_played:,}, trials: {len(self.trials):,})"
            f" and sketches.ndjson (drawings: {self.n_sketches:,})."
        ]
        if len(self.unfinished):
            games = name_some(
                f"{game.participant} ({game.status}, {game.answered} answered)"
                for game in self.unfinished.itertuples()
            )
            lines.append(
                f"Unfinished games included: {games}."
                if self.includes_unfinished
                else f"Unfinished games left out: {games}. Give `unfinished=True` to include them."
            )
        if n_interrupted := self.trials["interrupted"].sum():
            lines.append(
                f"Trials in which a connection was lost: {n_interrupted:,}. Their rt may be too"
                " long; see the column `interrupted`."
            )
        lines.append(f"Platform ids and bonuses are in {self.out / 'private'}. Do not share it.")
        if (self.unfinished["status"] == "playing").any():
            lines.append(
                "People who are still in a game are not in bonuses.txt. If they will not finish,"
                " payments.csv has what they earned."
            )
        return "\n".join(lines)


def export(
    db: str | Path, out: str | Path, *, unfinished: bool = False, overwrite: bool = False
) -> Export:
    """Write trials.csv, sketches.ndjson and private/payments.csv, also while a server runs.

    db : the database that `serve` wrote, which is only read
    out : the folder. Its files are replaced only if all that they hold is in this database
    unfinished : include the answered trials of abandoned and running games
    overwrite : replace files whatever they hold
    """
    db, out = Path(db), Path(out)
    with (
        open_snapshot(db) as saved,
        whole_folder(out, "export", inputs=[db], overwrite=overwrite) as folder,
    ):
        study = read_study(saved)
        if not study:
            raise InputError(f"{db} holds no study yet.")
        games, answers = _read(saved, "SELECT * FROM games"), _read(saved, _ANSWERS)
        people = [Person(**row) for row in saved.execute("SELECT * FROM people")]
        payments = _list_payments(people, games)
        trials = _join_design(answers, pd.DataFrame(study["design"]))
        if not overwrite and (lost := _find_loss(out, trials.drop(columns="_game"), payments)):
            raise InputError(
                f"{lost} holds data that {db} does not, from another study or from editing."
                " Give another `out=`, or move that folder away."
            )
        if not unfinished:
            finished = games.loc[games["status"] == "finished", "number"]
            trials = trials[trials["_game"].isin(finished)].reset_index(drop=True)
        sketches = _read_sketches(saved, trials, Settings(**study["settings"]))
        n_sketches = write_ndjson(sketches, folder / "sketches.ndjson")
        trials = trials.drop(columns="_game")
        write_table(trials, folder / "trials.csv")
        _write_payments(payments, people, folder / "private")
    n_answered = answers["_game"].value_counts()
    games["answered"] = n_answered.reindex(games["number"], fill_value=0).array
    others = games[games["status"] != "finished"].rename(columns={"name": "participant"})
    return Export(
        out, trials, n_sketches, others[["participant", "status", "answered"]], unfinished
    )


def _read(saved: sqlite3.Connection, query: str) -> pd.DataFrame:
    cursor = saved.execute(query)
    return pd.DataFrame(map(tuple, cursor), columns=[name for name, *_ in cursor.description])


def _join_design(answers: pd.DataFrame, design: pd.DataFrame) -> pd.DataFrame:
    answers = answers.rename(columns={"name": "participant"})
    # A design made from an earlier export has that study's outcomes in columns of these names.
    planned = design.drop(columns=answers.columns.difference(["trial"]), errors="ignore")
    trials = answers.merge(planned.assign(plan=design["participant"]), on=["plan", "trial"])
    if (design["group"] == "communication").all():
        trials["pair"] = trials["participant"]
        labels = zip(trials["pair"], trials["target"], trials["repetition"], strict=True)
        trials["sketch"] = [name_sketch(*label) for label in labels]
    return trials[[*COLUMNS, *trials.columns.difference(COLUMNS, sort=False)]]


def _find_loss(out: Path, trials: pd.DataFrame, payments: pd.DataFrame) -> Path | None:
    """A file in `out` that an export would replace, and could not make again."""
    if (out / "sketches.ndjson").exists() and not (out / "trials.csv").exists():
        return out / "sketches.ndjson"
    for file, present, changing in (
        (out / "trials.csv", trials, []),
        (out / "private" / "payments.csv", payments, _CHANGING_PAYMENT_COLUMNS),
    ):
        if file.exists() and not _list_rows(file, changing) <= _list_rows(present, changing):
            return file
    return None


def _list_rows(table: Path | pd.DataFrame, ignored: list[str]) -> set[tuple[str, ...]]:
    cells = read_table(table).cells.drop(columns=ignored, errors="ignore")
    return set(map(tuple, cells.to_numpy().tolist()))


def _read_sketches(
    saved: sqlite3.Connection, trials: pd.DataFrame, settings: Settings
) -> Iterator[Sketch]:
    drawn = trials[trials["group"] == "communication"].to_dict("records")
    query = "SELECT message FROM trials WHERE game = ? AND trial = ?"
    for row in progress(drawn, "Exporting", unit="drawings"):
        (stored,) = saved.execute(query, [row["_game"], row["trial"]]).fetchone()
        arrays = (np.array(points) for points in orjson.loads(stored))
        yield Sketch(
            row["sketch"],
            tuple(Stroke(array[:, :2], settings.pen_width, array[:, 2]) for array in arrays),
            (settings.canvas, settings.canvas),
            {key: row[key] for key in ("pair", "target", "repetition", "condition", "trial")},
        )


def _list_payments(people: list[Person], games: pd.DataFrame) -> pd.DataFrame:
    names = dict(zip(games["number"], games["name"], strict=True))
    rows = [
        (
            p.platform_id,
            p.number,
            names.get(p.game),
            p.role,
            p.status,
            p.consented_at,
            payable(p.bonus),
        )
        for p in people
    ]
    return pd.DataFrame(rows, columns=_PAYMENT_COLUMNS)


def _write_payments(payments: pd.DataFrame, people: list[Person], folder: Path) -> None:
    folder.mkdir(mode=0o700)
    write_table(payments, folder / "payments.csv")
    (folder / "bonuses.txt").write_text(bulk_bonuses(people))
    (folder / ".gitignore").write_text("*\n")
    for file in folder.iterdir():
        file.chmod(0o600)
