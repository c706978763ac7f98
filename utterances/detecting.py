"""Whether an input is text. Every command asks, so this loads no pandas."""

from collections.abc import Mapping
from pathlib import Path

import regex

from plumbing import InputError, column_key, open_table

from .utterance import Utterance

# What other tools call each label, best first, without case or separators.
USUAL_COLUMNS = {
    "text": ("text", "utterance", "message", "contents", "content", "description", "msg", "chat"),
    "pair": ("pair", "pairid", "gameid", "dyad", "dyadid", "game", "participant", "subject"),
    "trial": ("trial", "trialnum", "trialnumber", "trialindex"),
    "repetition": ("repetition", "rep", "repnum", "repetitionnum", "block"),
    "target": ("target", "intendedname", "targetname", "tangram"),
    "sender": ("sender", "describer", "speaker", "director"),
    "receiver": ("receiver", "matcher", "listener"),
    "stage": ("stage", "stagenum"),
    "condition": ("condition",),
    "context": ("context",),
    "correct": ("correct",),
    "language": ("language",),
    "simulated": ("simulated", "synthetic"),
    "role": ("role",),
    "off_task": ("offtask", "messageirrelevant", "irrelevant", "ischitchat", "chitchat"),
}
CHOICES = ("choices.csv", "selections.csv")
_INK = regex.compile(r"(svg|png|img)(data|string|array)?|strokes?|drawing|paths?|x")
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".gz")


def holds_text(source: object, columns: Mapping[str, str] | None = None) -> bool:
    """Whether an input is written messages, and not drawings. A folder must hold no drawings."""
    if isinstance(source, list | tuple):
        return bool(source) and all(holds_text(part, columns) for part in source)
    if isinstance(source, Utterance) or "text" in (columns or ()):
        return True
    # A data frame, or `Utterances` around one.
    if hasattr(source, "columns"):
        header = list(map(str, source.columns))
    elif hasattr(source, "table"):
        return "text" in source.table
    elif not isinstance(source, str | Path):
        return False
    elif Path(source).is_dir():
        drawn = Path(source) / "sketches.ndjson"
        return is_refbank(source) or (
            not _has_rows(drawn) and holds_text(Path(source) / "trials.csv")
        )
    elif Path(source).suffix.lower() in _TABLES and Path(source).is_file():
        try:
            with open_table(source, known=known_columns({})) as table:
                header = table.columns
        except InputError:  # whichever reader is tried will say why
            return False
    else:
        return False
    keys = {*map(bare_key, header), *map(bare_key, columns or ())}
    return not any(map(_INK.fullmatch, keys)) and not keys.isdisjoint(USUAL_COLUMNS["text"])


def is_refbank(path: object) -> bool:
    """Whether this is a folder in RefBank's layout."""
    return (
        isinstance(path, str | Path)
        and (Path(path) / "trials.csv").is_file()
        and any((Path(path) / name).is_file() for name in ("conditions.csv", *CHOICES))
    )


def _has_rows(drawings: Path) -> bool:
    if not drawings.is_file():
        return False
    with drawings.open("rb") as lines:
        return bool(lines.readline() and lines.readline().strip())  # the first is a header


def bare_key(column: str) -> str:
    return column_key(column).replace("_", "")


def known_columns(columns: Mapping[str, str]) -> list[str]:
    return [*USUAL_COLUMNS, "gameID", "contents", "message", "group", "medium", *columns.values()]
