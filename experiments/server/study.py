"""All that stays fixed while a server runs, agreed with what its database already holds."""

import base64
import hashlib
import hmac
import io
import random
import secrets
import sqlite3
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import orjson
import pandas as pd
from PIL import Image

from experiments.designs import Design
from experiments.study.trials import TrialTable, split_context
from plumbing import InputError, check_choice, hash_input, name_some, progress
from sketches import Labelling, Sketches, read_sketches, to_svg
from vision import find_object_pictures, read_image

from .database import read_study, study_entry
from .partner import ModelProcess
from .plans import Plan, Trial, list_plans, read_design, seat_model, set_aside_rules
from .settings import Settings, settle

MAX_SVG_BYTES = 5_000_000
_LARGEST_PICTURE = (600, 600)
_MISMATCHES = {"stimuli": "other pictures of these objects", "sketches": "other drawings"}


@dataclass(frozen=True)
class Materials:
    """A design with its `pictures` and their `files` by object, and its `drawings` by id."""

    name: str
    design: pd.DataFrame
    has_words: bool
    files: dict[str, Path]
    pictures: dict[str, tuple[bytes, str]]
    drawings: dict[str, str]
    fingerprints: dict[str, str]

    @property
    def objects(self) -> list[str]:
        cells = self.design["context"].unique()
        return sorted({name for cell in cells for name in split_context(cell)})


@dataclass(frozen=True)
class Study:
    """A browser knows a picture only by its alias, which says nothing of its name or part.

    plans : in the order in which they are handed out
    pictures : files and their media types, by alias
    drawings : data URLs by sketch id
    """

    settings: Settings
    design: pd.DataFrame
    plans: dict[str, Plan]
    aliases: dict[str, str]
    pictures: dict[str, tuple[bytes, str]]
    drawings: dict[str, str]
    secret: str
    generated_code: str

    def show_object(self, name: str, trial: Trial) -> str:
        """The word itself, or the address of its picture."""
        return name if trial.rules.shows_words else f"pictures/{self.aliases[name]}"

    def show_stored(self, trial: Trial) -> str:
        """A recognition trial's text, or the address of its drawing."""
        return self.drawings.get(trial.stored, "") if trial.rules.medium != "text" else trial.stored


def read_materials(
    design: TrialTable | Design,
    stimuli: str | Path | None,
    sketches: Sketches | None,
    labelling: Labelling | None,
) -> Materials:
    """Read and check everything that can be, before a database is touched."""
    name = str(design) if isinstance(design, str | Path) else "The design"
    table = read_design(design.trials if isinstance(design, Design) else design)
    has_words = stimuli is not None and Path(stimuli).is_file()
    plans = list_plans(table, name, Settings(), random.Random(0), has_words)
    trials = [trial for plan in plans.values() for trial in plan.trials]
    files = _find_pictures(trials, name, stimuli)
    pictures = {key: _read_picture(file) for key, file in progress(files.items(), "Pictures")}
    drawings, drawings_hash = _read_drawings(trials, name, sketches, labelling)
    pictures_hash = _hash({key: hash_input(file) for key, file in files.items()})
    fingerprints = {"stimuli": pictures_hash, "sketches": drawings_hash}
    return Materials(name, table, has_words, files, pictures, drawings, fingerprints)


def open_study(
    materials: Materials,
    options: dict[str, Any],
    connection: sqlite3.Connection,
    db: Path,
    partner: ModelProcess | None = None,
    partner_seat: str | None = None,
) -> Study:
    """Record a new study in its database, or check that this is the one recorded there."""
    design, stored = materials.design, read_study(connection)
    if not stored:
        stored = {
            "design": design.to_dict("list"),
            "fingerprints": materials.fingerprints,
            "settings": {},
            "secret": secrets.token_urlsafe(24),
            "key": secrets.token_hex(32),
            "code": secrets.token_hex(4).upper(),
        }
    # Read afresh, as the release that stored it may have spelled its cells otherwise.
    elif _hash_design(read_design(pd.DataFrame(stored["design"]))) != _hash_design(design):
        raise _mismatch(db, "another design")
    for part, other in _MISMATCHES.items():
        if stored["fingerprints"][part] != materials.fingerprints[part]:
            raise _mismatch(db, other)
    begun = connection.execute("SELECT 1 FROM games").fetchone() is not None
    settings = settle(stored["settings"], options, begun=begun, db=db)
    if stored.get("ignores_rules"):
        design = set_aside_rules(design)
    key = bytes.fromhex(stored["key"])
    plans = list_plans(design, materials.name, settings, random.Random(key), materials.has_words)
    if partner:
        can, seats = partner.abilities, {seat for plan in plans.values() for seat in plan.seats}
        if partner_seat is not None:
            check_choice("partner_seat", partner_seat, sorted(seats))
        plans = {name: seat_model(plan, can, partner_seat, name) for name, plan in plans.items()}
    # The partner is named at each start, since no file should say which code to run.
    seated = [partner.name, partner_seat] if partner else None
    if begun and stored.get("partner") != seated:
        before = stored.get("partner")
        raise _mismatch(
            db, f"the partner {' in seat '.join(filter(None, before))}" if before else "no partner"
        )
    with connection:
        for name, value in (
            stored | {"settings": settings.model_dump(), "partner": seated}
        ).items():
            connection.execute(*study_entry(name, value))
    aliases = {n: hmac.digest(key, n.encode(), "sha256").hex()[:32] for n in materials.pictures}
    return Study(
        settings,
        design,
        plans,
        aliases,
        {aliases[name]: picture for name, picture in materials.pictures.items()},
        materials.drawings,
        stored["secret"],
        stored["code"],
    )


def _mismatch(db: Path, other: str) -> InputError:
    return InputError(
        f"{db} belongs to a study with {other}. Serve it with its own, or give a new `db=`."
    )


def _find_pictures(trials: list[Trial], name: str, stimuli: str | Path | None) -> dict[str, Path]:
    views = (
        view for trial in trials if not trial.rules.shows_words for view in trial.views.values()
    )
    objects = sorted({one for view in views for one in view})
    if not objects:
        return {}
    if stimuli is None or not Path(stimuli).is_dir():
        raise InputError(
            f"{name} shows pictures. Give their folder as `stimuli=` or, to show the objects' names"
            " instead, add a column `display` that says words."
        )
    files = find_object_pictures(stimuli, objects, svg=True)
    if missing := [one for one in objects if one not in files]:
        raise InputError(f"{stimuli} has no picture of {name_some(missing)}.")
    return {one: files[one] for one in objects}


def _read_picture(file: Path) -> tuple[bytes, str]:
    """Pixels alone, so whatever else the file says stays here. An SVG is the browser's to draw."""
    if file.suffix.lower() != ".svg":
        picture, encoded = Image.fromarray(read_image(file)), io.BytesIO()
        picture.thumbnail(_LARGEST_PICTURE)
        picture.save(encoded, "PNG")
        return encoded.getvalue(), "image/png"
    if file.stat().st_size > MAX_SVG_BYTES:
        raise InputError(f"{file} is larger than {MAX_SVG_BYTES:,} bytes, the limit for an SVG.")
    try:
        root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{file} is not an SVG that browsers show: {error}.") from error
    if root.tag == "svg":  # as copied out of a web page
        root.set("xmlns", "http://www.w3.org/2000/svg")
        return ElementTree.tostring(root), "image/svg+xml"
    return file.read_bytes(), "image/svg+xml"


def _read_drawings(
    trials: list[Trial], name: str, source: Sketches | None, labelling: Labelling | None
) -> tuple[dict[str, str], str]:
    wanted = {trial.stored for trial in trials if trial.stored and trial.rules.medium == "drawing"}
    if source is None and wanted:
        raise InputError(f"{name} is a recognition task. Give its drawings with `sketches=`.")
    if source is None:
        return {}, ""
    if not wanted:
        raise InputError(f"{name} shows no finished drawings, so it takes no `sketches=`.")
    drawings, hashes = {}, {}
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
