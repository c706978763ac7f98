"""What some input holds, and how it was understood."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import vision
from plumbing import name_some, progress

from .labelling import DEFAULT_NAMES, Labelling
from .rasterising import is_blank
from .reading import Sketches, read_into
from .sketch import Sketch
from .sources import Reading

_MOST_DISTINCT = 10_000
_N_EXAMPLES = 4


class Tally:
    """Counts values, and keeps no more than a fixed number of distinct ones."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self.counts: Counter[Any] = Counter()
        self.total = 0
        self.is_cut_short = False
        for value in values:
            self.add(value)

    def add(self, value: Any) -> None:
        self.total += 1
        if len(self.counts) < _MOST_DISTINCT or value in self.counts:
            self.counts[value] += 1
        else:
            self.is_cut_short = True

    def __str__(self) -> str:
        values = list(self.counts)
        if len(values) <= 1:
            return "".join(map(_show, values))
        number = f"{'over ' * self.is_cut_short}{len(values):,} values"
        if not self.is_cut_short and all(type(value) in (int, float) for value in values):
            return f"{number}, from {_show(min(values))} to {_show(max(values))}"
        return f"{number}: {_show_some(values, len(values))}"


@dataclass
class Summary:
    """Prints as a short report. `labels` has a tally a label, and `notes` what was changed."""

    n_sketches: int = 0
    n_blank: int = 0
    n_timed: int = 0
    n_points: int = 0
    formats: dict[str, int] = field(default_factory=dict)
    first_ids: list[str] = field(default_factory=list)
    strokes: Tally = field(default_factory=Tally)
    canvases: Tally = field(default_factory=Tally)
    pen_widths: Tally = field(default_factory=Tally)
    labels: dict[str, Tally] = field(default_factory=dict)
    label_origins: dict[str, set[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, sketch: Sketch) -> None:
        self.n_sketches += 1
        self.n_blank += is_blank(sketch)
        self.canvases.add("{} x {}".format(*sketch.canvas))
        if len(self.first_ids) < _N_EXAMPLES:
            self.first_ids.append(sketch.id)
        if sketch.has_strokes:
            self.strokes.add(len(sketch.strokes))
            self.n_points += sum(len(stroke.points) for stroke in sketch.strokes)
            self.n_timed += any(stroke.times is not None for stroke in sketch.strokes)
            for width in {stroke.width for stroke in sketch.strokes}:
                self.pen_widths.add(width)
        for label, value in sketch.labels.items():
            if label not in self.labels:
                self.labels[label] = Tally()
            self.labels[label].add(str(value) if isinstance(value, list | dict) else value)

    def __str__(self) -> str:
        facts = {
            "Sketches": f"{self.n_sketches:,}" + f", {self.n_blank:,} blank" * bool(self.n_blank),
            "Formats": "; ".join(f"{name} ({n:,})" for name, n in self.formats.items()),
            "Ids": _show_some(self.first_ids, self.n_sketches),
            "Strokes": self._describe_strokes(),
            "Points": f"{self.n_points:,}" * bool(self.n_points),
            "Times": f"in {self.n_timed:,} of {self.n_sketches:,}" * bool(self.n_timed),
            "Canvas": str(self.canvases),
            "Pen width": str(self.pen_widths),
        }
        lines = [f"{name:<11}{value}" for name, value in facts.items() if value]
        lines += ["", "Labels"]
        width = max(map(len, map(_show, self.labels)), default=0) + 2
        for label, tally in self.labels.items():
            absent = self.n_sketches - tally.total
            origins = name_some(sorted(self.label_origins.get(label, ())))
            remarks = [f"from {origins}"] * bool(origins) + [f"missing in {absent:,}"] * bool(
                absent
            )
            aside = f" ({'; '.join(remarks)})" if remarks else ""
            lines.append(f"  {_show(label):<{width}}{tally}{aside}")
        if lacking := [
            name for name in ("pair", "target", "repetition") if name not in self.labels
        ]:
            lines.append(
                f"  No {name_some(lacking)}. To add labels, pass `names=` (by default"
                f" {DEFAULT_NAMES}), `columns=` or `trials=`."
            )
        if self.notes:
            lines += ["", "Notes", *(f"  {note}" for note in self.notes)]
        return "\n".join(lines)

    __repr__ = __str__

    def _describe_strokes(self) -> str:
        counts = self.strokes.counts
        if not counts:
            return ""
        total = sum(n_strokes * n for n_strokes, n in counts.items())
        return (
            f"{total:,} in all; {min(counts):,} to {max(counts):,} a sketch,"
            f" mean {total / self.strokes.total:.1f}"
        )


def summarise_sketches(source: Sketches, labelling: Labelling | None = None) -> Summary:
    """Read sketches, or one features file, and say what was found and how it was understood.

    source : a file, folder or zip of sketches, a Sketch, a list of those, or a features file
    labelling : where labels come from, and the canvas of files without one
    """
    only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    path = Path(only) if isinstance(only, str | os.PathLike) else None
    if path and path.suffix.lower() == ".npz" and vision.is_features_file(path):
        return _summarise_features(path, labelling)
    reading, summary = Reading(labelling or Labelling()), Summary()
    for sketch in progress(read_into(reading, source), "Reading", unit="sketches"):
        summary.add(sketch)
    summary.formats, summary.label_origins = dict(reading.formats), reading.label_origins
    summary.notes = reading.describe_notes()
    return summary


def _summarise_features(path: Path, labelling: Labelling | None) -> Summary:
    from .embedding import embed_sketches

    features = embed_sketches(path, labelling=labelling)
    labels = {str(name): column.dropna().tolist() for name, column in features.labels.items()}
    return Summary(
        n_sketches=len(features),
        n_blank=sum(map(bool, labels.pop("blank", ()))),
        formats={f"features of {features.matrix.shape[1]:,} values": len(features)},
        first_ids=labels.pop("id")[:_N_EXAMPLES],
        strokes=Tally(map(int, labels.pop("n_strokes", ()))),
        labels={name: Tally(values) for name, values in labels.items() if values},
        notes=[f"{key}: {value}" for key, value in features.provenance.items()],
    )


def _show_some(values: list[Any], total: int) -> str:
    shown = [_show(value) for value in values[:_N_EXAMPLES]]
    while len(shown) > 1 and len("".join(shown)) > 60:
        shown.pop()
    return ", ".join(shown) + ", ..." * (total > len(shown))


def _show(value: Any) -> str:
    text = f"{value:g}" if isinstance(value, float) else str(value)
    text = text if text.isprintable() else ascii(text)
    return text if len(text) <= 60 else f"{text[:57]}..."
