"""All that stays fixed while a server runs: the design, its pictures and the settings."""

import base64
import hashlib
import hmac
import io
import math
import random
import secrets
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson
import pandas as pd
from PIL import Image

from experiments.designs import Design
from experiments.study.trials import TrialTable, read_trials, split_context
from plumbing import InputError, hash_input, name_some, progress
from sketches import Labelling, Sketches, read_sketches, to_svg
from vision import find_object_pictures, read_image

from .database import read_study, study_entry
from .settings import Settings, settle

_LARGEST_PICTURE = (600, 600)
_IMPLAUSIBLE = 1e-6


@dataclass(frozen=True)
class Materials:
    """`pictures` are PNG files by object, and `drawings` data URLs by sketch id."""

    design: pd.DataFrame
    pictures: dict[str, bytes]
    drawings: dict[str, str]
    fingerprints: dict[str, str]


def read_materials(
    design: TrialTable | Design,
    stimuli: Path,
    sketches: Sketches | None,
    labelling: Labelling | None,
) -> Materials:
    name = str(design) if isinstance(design, str | Path) else "The design"
    table = _read_design(design.trials if isinstance(design, Design) else design, name)
    files = _find_pictures(table, stimuli)
    drawings, drawings_hash = _read_drawings(table, name, sketches, labelling)
    return Materials(
        table,
        {key: _encode_picture(file) for key, file in progress(files.items(), "Reading pictures")},
        drawings,
        {
            "design": _hash_design(table),
            "stimuli": _hash({key: hash_input(file) for key, file in files.items()}),
            "sketches": drawings_hash,
        },
    )


def _read_design(source: TrialTable, name: str) -> pd.DataFrame:
    table = read_trials(source, played=False).drop(columns=["correct", "rt", "choice"])
    is_game = table["group"] == "communication"
    if is_game.any() and not is_game.all():
        raise InputError(f"{name} mixes games with recognition. Serve each from its own design.")
    if is_game.all():
        table["simulated"] = False
        twice = table[table.duplicated(["participant", "target", "repetition"])]
        for row in twice.head(1).itertuples():
            raise InputError(
                f"{name}: trial {row.trial} of {row.participant} has {row.target} a second time in"
                f" repetition {row.repetition}, so two drawings would share one id."
            )
    _check_positions(table[table["condition"] != "attention"], name)
    first_seen = pd.factorize(table["participant"])[0]
    return table.assign(_plan=first_seen).sort_values(["_plan", "trial"]).drop(columns="_plan")


def _check_positions(table: pd.DataFrame, name: str) -> None:
    contexts = [split_context(context) for context in table["context"].tolist()]
    positions = set(map(list.index, contexts, table["target"].tolist()))
    if len(positions) == 1 and math.prod(1 / len(shown) for shown in contexts[1:]) < _IMPLAUSIBLE:
        raise InputError(
            f"{name} always has the target at position {positions.pop() + 1} of `context`, which"
            " is the order on the viewer's screen. Shuffle each context."
        )


def _find_pictures(table: pd.DataFrame, stimuli: Path) -> dict[str, Path]:
    objects = sorted({name for cell in table["context"].unique() for name in split_context(cell)})
    files = find_object_pictures(stimuli, objects)
    if missing := [name for name in objects if name not in files]:
        raise InputError(f"{stimuli} has no picture of {name_some(missing)}.")
    return {name: files[name] for name in objects}


def _encode_picture(file: Path) -> bytes:
    """Pixels alone: whatever else the file says about its object stays here."""
    picture, encoded = Image.fromarray(read_image(file)), io.BytesIO()
    picture.thumbnail(_LARGEST_PICTURE)
    picture.save(encoded, "PNG")
    return encoded.getvalue()


def _read_drawings(
    table: pd.DataFrame, name: str, source: Sketches | None, labelling: Labelling | None
) -> tuple[dict[str, str], str]:
    if (table["group"] == "communication").all():
        if source is not None:
            raise InputError(f"{name} is a drawing game, so it takes no `sketches=`.")
        return {}, ""
    if source is None:
        raise InputError(f"{name} is a recognition task. Give its drawings with `sketches=`.")
    for row in table[table["sketch"] == ""].head(1).itertuples():
        raise InputError(f"{name}: trial {row.trial} of {row.participant} names no sketch.")
    wanted, drawings, hashes = set(table["sketch"].unique()), {}, {}
    for sketch in progress(read_sketches(source, labelling), "Reading", unit="sketches"):
        if sketch.id in wanted:
            # Its id and labels name the target.
            svg = to_svg(replace(sketch, id="drawing", labels={}, origin="")).encode()
            drawings[sketch.id] = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
            ink = [s.points for s in sketch.strokes] if sketch.image is None else [sketch.image]
            hashes[sketch.id] = hashlib.sha256(b"".join(a.tobytes() for a in ink)).hexdigest()
    if missing := sorted(wanted - drawings.keys()):
        raise InputError(f"`sketches=` lacks {name_some(missing)}, which {name} shows.")
    return drawings, _hash(hashes)


def _hash_design(table: pd.DataFrame) -> str:
    return _hash(table.rename(columns=str.casefold).to_dict("list"))


def _hash(content: object) -> str:
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()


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
    # Read afresh, as the release that stored it may have spelled its cells otherwise.
    stored["fingerprints"]["design"] = _hash_design(
        _read_design(pd.DataFrame(stored["design"]), "")
    )
    for part, other in _MISMATCHES.items():
        if stored["fingerprints"][part] != materials.fingerprints[part]:
            raise InputError(
                f"{db} belongs to a study with {other}. Serve it with its own, or give a new `db=`."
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
        objects = split_context(context)
        # With the viewer's order, a sketcher could draw the position instead of the object.
        for_sketcher = split_context(own) or rng.sample(objects, len(objects))
        plans[plan].append(Trial(number, target, objects, for_sketcher, sketch))
    # Groups take turns, so that neither is recruited earlier than the other.
    firsts = design.drop_duplicates("participant")
    groups = firsts.groupby("group")["participant"]
    turn = (groups.cumcount() + 0.5) / groups.transform("size")
    return {plan: plans[plan] for plan in firsts["participant"].iloc[turn.argsort(kind="stable")]}
