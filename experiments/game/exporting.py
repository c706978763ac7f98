"""From a study's database to the files that the analyses read."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

from plumbing import InputError, name_some, progress, whole_folder, write_table
from sketches import Sketch, Stroke, write_ndjson

from ..trials import COLUMNS
from .database import open_snapshot, read_study
from .payments import bulk_bonuses, payable
from .people import Person
from .settings import Settings

_ANSWERS = """
SELECT game AS _game, name, plan, status, trial, correct, rt, choice,
    bonus / 1000.0 AS bonus, interrupted
FROM trials JOIN games ON game = number WHERE choice IS NOT NULL ORDER BY game, trial
"""
_PAYMENT_COLUMNS = ["id", "person", "participant", "role", "status", "consented_at", "bonus"]


@dataclass(frozen=True, repr=False)
class Export:
    """What was written. `unfinished` has a row for each game that is abandoned or under way."""

    out: Path
    trials: pd.DataFrame
    n_sketches: int
    unfinished: pd.DataFrame
    includes_unfinished: bool

    def __repr__(self) -> str:
        n_played = self.trials["participant"].nunique()
        lines = [
            f"Wrote {self.out}: trials.csv (games: {n_played:,}, trials: {len(self.trials):,})"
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
                else f"Unfinished games left out: {games}. Add --unfinished to include them."
            )
        if n_interrupted := self.trials["interrupted"].sum():
            lines.append(
                f"Trials in which a connection was lost: {n_interrupted:,}. Their rt may be too"
                " long; see the column `interrupted`."
            )
        lines.append(f"Platform ids and bonuses are in {self.out / 'private'}. Do not share it.")
        return "\n".join(lines)


def export(db: str | Path, out: str | Path, *, unfinished: bool = False) -> Export:
    """Write trials.csv, sketches.ndjson and private/payments.csv, also while a server runs.

    With `unfinished`, the answered trials of abandoned and running games are included.
    """
    db, out = Path(db), Path(out)
    with open_snapshot(db) as saved, whole_folder(out) as folder:
        study = read_study(saved)
        if not study:
            raise InputError(f"{db} holds no study yet.")
        games, answers = _read(saved, "SELECT * FROM games"), _read(saved, _ANSWERS)
        kept = answers if unfinished else answers[answers["status"] == "finished"]
        trials = _join_design(kept, pd.DataFrame(study["design"]))
        sketches = _read_sketches(saved, trials, Settings(**study["settings"]))
        n_sketches = write_ndjson(sketches, folder / "sketches.ndjson")
        trials = trials.drop(columns="_game")
        write_table(trials, folder / "trials.csv")
        _write_payments(saved, games, folder / "private")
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
    answers = answers.drop(columns="status").rename(columns={"name": "participant"})
    # A design made from an earlier export has that study's outcomes in columns of these names.
    planned = design.drop(columns=answers.columns.difference(["trial"]), errors="ignore")
    trials = answers.merge(planned.assign(plan=design["participant"]), on=["plan", "trial"])
    if (design["group"] == "communication").all():
        trials["pair"] = trials["participant"]
        labels = zip(trials["pair"], trials["target"], trials["repetition"], strict=True)
        trials["sketch"] = [f"{pair}_{target}_{number:02d}" for pair, target, number in labels]
    return trials[[*COLUMNS, *trials.columns.difference(COLUMNS, sort=False)]]


def _read_sketches(
    saved: sqlite3.Connection, trials: pd.DataFrame, settings: Settings
) -> Iterator[Sketch]:
    drawn = trials[trials["group"] == "communication"].to_dict("records")
    query = "SELECT strokes FROM trials WHERE game = ? AND trial = ?"
    for row in progress(drawn, "Exporting", unit="drawings"):
        (stored,) = saved.execute(query, [row["_game"], row["trial"]]).fetchone()
        arrays = (np.array(points) for points in orjson.loads(stored))
        yield Sketch(
            row["sketch"],
            tuple(Stroke(array[:, :2], settings.pen_width, array[:, 2]) for array in arrays),
            (settings.canvas, settings.canvas),
            {key: row[key] for key in ("pair", "target", "repetition", "condition", "trial")},
        )


def _write_payments(saved: sqlite3.Connection, games: pd.DataFrame, folder: Path) -> None:
    people = [Person(**row) for row in saved.execute("SELECT * FROM people")]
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
    folder.mkdir(mode=0o700)
    write_table(pd.DataFrame(rows, columns=_PAYMENT_COLUMNS), folder / "payments.csv")
    (folder / "bonuses.txt").write_text(bulk_bonuses(people))
    (folder / ".gitignore").write_text("*\n")
    for file in folder.iterdir():
        file.chmod(0o600)
