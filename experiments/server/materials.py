"""A design and the pictures and drawings that it names, read and checked before a server starts."""

import hashlib
import io
import math
from dataclasses import dataclass, replace
from pathlib import Path

import orjson
import pandas as pd
from PIL import Image

from experiments.designs import Design
from experiments.reporting import image_url
from experiments.study.trials import TrialTable, read_trials
from plumbing import InputError, hash_input, name_some, progress
from sketches import Labelling, Sketches, read_sketches, to_svg
from vision import find_images, read_image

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
            "design": _hash(table.rename(columns=str.casefold).to_dict("list")),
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
    contexts = [context.split("|") for context in table["context"].tolist()]
    positions = set(map(list.index, contexts, table["target"].tolist()))
    if len(positions) == 1 and math.prod(1 / len(shown) for shown in contexts[1:]) < _IMPLAUSIBLE:
        raise InputError(
            f"{name} always has the target at position {positions.pop() + 1} of `context`, which"
            " is the order on the viewer's screen. Shuffle each context."
        )


def _find_pictures(table: pd.DataFrame, stimuli: Path) -> dict[str, Path]:
    folder = stimuli / "images" if (stimuli / "images").is_dir() else stimuli
    files = find_images(folder)
    objects = sorted({name for context in table["context"].unique() for name in context.split("|")})
    if missing := [name for name in objects if name not in files]:
        raise InputError(f"{folder} has no picture of {name_some(missing)}, which the design uses.")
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
            raise InputError(f"{name} is a drawing game, so it takes no --sketches.")
        return {}, ""
    if source is None:
        raise InputError(f"{name} is a recognition task. Give its drawings with --sketches.")
    for row in table[table["sketch"] == ""].head(1).itertuples():
        raise InputError(f"{name}: trial {row.trial} of {row.participant} names no sketch.")
    wanted, drawings, hashes = set(table["sketch"].unique()), {}, {}
    for sketch in progress(read_sketches(source, labelling), "Reading", unit="sketches"):
        if sketch.id in wanted:
            # Its id and labels name the target.
            svg = to_svg(replace(sketch, id="drawing", labels={}, origin="")).encode()
            drawings[sketch.id] = image_url(svg, "svg+xml")
            ink = [s.points for s in sketch.strokes] if sketch.image is None else [sketch.image]
            hashes[sketch.id] = hashlib.sha256(b"".join(a.tobytes() for a in ink)).hexdigest()
    if missing := sorted(wanted - drawings.keys()):
        raise InputError(f"--sketches lacks {name_some(missing)}, which {name} shows.")
    return drawings, _hash(hashes)


def _hash(content: object) -> str:
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()
