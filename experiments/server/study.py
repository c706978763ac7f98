"""All that stays fixed while a server runs, agreed with what its database already holds."""

import hmac
import random
import secrets
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from plumbing import InputError

from .database import read_study, study_entry
from .materials import Materials
from .settings import Settings, settle

_MISMATCHES = {
    "design": "another design",
    "stimuli": "other pictures of these objects",
    "sketches": "other drawings under these ids",
}


@dataclass(frozen=True, slots=True)
class Trial:
    number: int
    target: str
    context: list[str]
    sketcher_context: list[str]
    sketch: str


@dataclass(frozen=True)
class Study:
    """A browser knows an object only by its alias, which says nothing of its name or part.

    plans : each pair's or viewer's trials, in the order in which they are handed out
    pictures : PNG files by alias
    drawings : data URLs by sketch id
    """

    settings: Settings
    plans: dict[str, list[Trial]]
    aliases: dict[str, str]
    pictures: dict[str, bytes]
    drawings: dict[str, str]
    secret: str
    generated_code: str

    @property
    def is_recognition(self) -> bool:
        return bool(self.drawings)


def open_study(
    materials: Materials, options: dict[str, Any], connection: sqlite3.Connection, db: Path
) -> Study:
    """Record a new study in its database, or check that this is the one recorded there."""
    stored = read_study(connection)
    if not stored:
        stored = {
            "design": materials.design.to_dict("list"),
            "fingerprints": materials.fingerprints,
            "settings": {},
            "secret": secrets.token_urlsafe(24),
            "key": secrets.token_hex(32),
            "code": secrets.token_hex(4).upper(),
        }
    for part, other in _MISMATCHES.items():
        if stored["fingerprints"][part] != materials.fingerprints[part]:
            raise InputError(
                f"{db} belongs to a study with {other}. Serve it with its own, or give a new --db."
            )
    begun = connection.execute("SELECT 1 FROM games").fetchone() is not None
    settings = settle(stored["settings"], options, begun=begun, db=db)
    with connection:
        for name, value in (stored | {"settings": settings.model_dump()}).items():
            connection.execute(*study_entry(name, value))
    key = bytes.fromhex(stored["key"])
    aliases = {n: hmac.digest(key, n.encode(), "sha256").hex()[:32] for n in materials.pictures}
    return Study(
        settings,
        _list_plans(materials.design, random.Random(key)),
        aliases,
        {aliases[name]: picture for name, picture in materials.pictures.items()},
        materials.drawings,
        stored["secret"],
        stored["code"],
    )


def _list_plans(design: pd.DataFrame, rng: random.Random) -> dict[str, list[Trial]]:
    plans = defaultdict(list)
    columns = ["participant", "trial", "target", "context", "sketcher_context", "sketch"]
    rows = design.reindex(columns=columns, fill_value="").to_numpy().tolist()
    for plan, number, target, context, own, sketch in rows:
        objects = context.split("|")
        # With the viewer's order, a sketcher could draw the position instead of the object.
        for_sketcher = own.split("|") if own else rng.sample(objects, len(objects))
        plans[plan].append(Trial(number, target, objects, for_sketcher, sketch))
    # Groups take turns, so that neither is recruited earlier than the other.
    firsts = design.drop_duplicates("participant")
    groups = firsts.groupby("group")["participant"]
    turn = (groups.cumcount() + 0.5) / groups.transform("size")
    return {plan: plans[plan] for plan in firsts["participant"].iloc[turn.argsort(kind="stable")]}
