"""`measure`: the size of every message, and the time that it took."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from plumbing import say
from sketches import Labelling, Sketch, find_ink, render_sketch
from utterances import Spelling, TextEncoder

from .exclusions import Exclude
from .messages import is_text, load_messages, split_media

_TIMES = ("planning_time", "drawing_time", "interrupted")
_MEASURES = ("strokes", "length", "ink", "words", "characters", "seconds", "planning_time", "text")


def measure(
    source: Any,
    labelling: Labelling | None = None,
    *,
    exclude: Exclude = None,
    spelling: Spelling = None,
) -> pd.DataFrame:
    """A row for each drawing or description: its `id`, its labels and its measures.

    source : drawings in any format, a table of text, or an export's or RefBank's folder
    labelling : where labels come from, if not from the usual names and columns
    exclude : pairs to leave out, as names or a file
    spelling : words to correct: a mapping, or a table with the columns `wrong` and `right`

    Drawings have `strokes`, `length` (of the pen's path, in pixels) and `ink` (the share of the
    canvas's pixels that hold any). Text has `words` and `characters`. Either has `seconds` (from
    the first pen-down or keystroke to the last) and `planning_time`, where these were recorded.
    """
    labelling = labelling or Labelling()
    labelling = replace(labelling, keep=(*labelling.keep, *_TIMES))
    tables = [
        _measure_text(part, labelling, exclude, spelling)
        if is_text(part, labelling)
        else _measure_drawings(part, labelling, exclude)
        for part in split_media(source)
    ]
    table = pd.concat(tables, ignore_index=True)
    recorded = table.reindex(columns=[*_TIMES, "seconds"]).apply(pd.to_numeric, errors="coerce")
    times = recorded.assign(seconds=recorded["seconds"].fillna(recorded["drawing_time"]))
    times = times[["seconds", "planning_time"]].mask(recorded["interrupted"] == 1, axis=0)
    table = table.drop(columns=[*_TIMES, "seconds", "blank", "n_strokes"], errors="ignore")
    table = table.join(times.dropna(axis=1, how="all"))
    if not table["simulated"].any():
        table = table.drop(columns="simulated")
    last = [name for name in _MEASURES if name in table]
    table = table.astype(dict.fromkeys(table.filter(["strokes", "words", "characters"]), "Int64"))
    return table[["id", *table.columns.drop(["id", *last]), *last]]


def _measure_text(
    source: Any, labelling: Labelling, exclude: Exclude, spelling: Spelling
) -> pd.DataFrame:
    encoder = TextEncoder(spelling=spelling)
    labels = load_messages(source, encoder, labelling, exclude=exclude, keep_blank=True).labels
    if n_silent := (is_silent := labels["text"] == "").sum():
        say(f"In {n_silent:,} trials the sender wrote nothing, so they have no row.")
    return labels.assign(characters=labels["text"].str.len())[~is_silent]


def _measure_drawings(source: Any, labelling: Labelling, exclude: Exclude) -> pd.DataFrame:
    messages = load_messages(source, None, labelling, exclude=exclude, keep_blank=True)
    found = pd.DataFrame({one.id: _measure_sketch(one) for one in messages.read()}).T
    labels = messages.labels.assign(strokes=messages.labels.get("n_strokes", np.nan))
    labels = labels.drop(columns=found.columns, errors="ignore")
    return labels.join(found, on="id").dropna(axis=1, how="all")


def _measure_sketch(sketch: Sketch) -> dict[str, float]:
    found = {"ink": round(float(find_ink(render_sketch(sketch))[0].mean()), 6)}
    if sketch.has_strokes:
        found["length"] = round(sum(stroke.length for stroke in sketch.strokes), 2)
    times = [stroke.times for stroke in sketch.strokes if stroke.times is not None]
    # Some tools start the clock again at each stroke, which loses the pauses.
    is_one_clock = all(one[0] < later[0] for one, later in pairwise(times))
    if times and len(times) == len(sketch.strokes) and is_one_clock:
        found["seconds"] = round((max(t.max() for t in times) - times[0][0]) / 1000, 3)
    return found
