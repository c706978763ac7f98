"""Which drawings are lesioned, and what each is compared with."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from experiments.study.exclusions import Exclude, mark_excluded, read_exclusions
from experiments.study.series import SERIES_LABELS, select_repeated
from plumbing import InputError, check_choice, progress
from sketches import Labelling, Sketch, Sketches, is_blank, read_sketches
from vision import Features, is_features_file

REQUIRED_LABELS = {
    "next": SERIES_LABELS,
    "intact": (),
    "last": SERIES_LABELS,
    "object": ("target",),
}
# Every lesion redraws the other strokes, so the work grows with the square of their number.
MAX_STROKES = 2000

_NEEDS_STROKES = "A lesion removes one stroke, so it needs the drawings as SVG, NDJSON or the like."


@dataclass(frozen=True)
class Drawings:
    """`series` holds each pair's drawings of one target in order; an unlabelled one is alone."""

    series: list[list[Sketch]]
    left_out: pd.DataFrame
    against: str

    @property
    def within_series(self) -> bool:
        """Whether the reference is a later drawing, which the last of a series does not have."""
        return self.against in ("next", "last")

    @property
    def lesioned(self) -> list[Sketch]:
        return [sketch for one in self.series for sketch in one[: len(one) - self.within_series]]

    @property
    def skipped(self) -> list[Sketch]:
        return [one[-1] for one in self.series] if self.within_series else []

    def name_references(self) -> list[str]:
        """What each lesioned drawing is compared with: a drawing's id, or an object's name."""
        if self.against == "next":
            return [sketch.id for one in self.series for sketch in one[1:]]
        if self.against == "last":
            return [one[-1].id for one in self.series for _ in one[1:]]
        if self.against == "object":
            return [sketch.labels["target"] for sketch in self.lesioned]
        return [sketch.id for sketch in self.lesioned]


def load_drawings(
    source: Sketches, labelling: Labelling | None, against: str, exclude: Exclude
) -> Drawings:
    """Read and check everything before the network runs."""
    check_choice("--against", against, REQUIRED_LABELS)
    sketches = _read_strokes(source, labelling)
    required = REQUIRED_LABELS[against]
    try:
        # After the check for strokes, since a folder of pictures needs more than renaming.
        named = Labelling(names=labelling.names if labelling else None)
        sketches = list(read_sketches(sketches, named, require=required))
    except InputError as error:
        raise InputError(f"{error} With --against intact, no labels are needed.") from error
    labels = pd.DataFrame([{**sketch.labels, "id": sketch.id} for sketch in sketches])
    if required == SERIES_LABELS:
        why = select_repeated(labels, exclude).left_out["reason"]
        reason = why.reindex(labels.index, fill_value="")
    else:
        reason = mark_excluded(labels, read_exclusions(exclude))
    blank = pd.Series([is_blank(sketch) for sketch in sketches])
    reason = reason.mask((reason == "") & blank, "blank drawing")
    left_out = pd.DataFrame({"id": labels["id"], "reason": reason})[reason != ""]
    kept = [sketch for sketch, why in zip(sketches, reason, strict=True) if not why]
    drawings = Drawings(_group(kept), left_out.reset_index(drop=True), against)
    if not kept:
        reasons = ", ".join(left_out["reason"].unique())
        raise InputError(f"There is nothing to lesion: every drawing is left out ({reasons}).")
    if not drawings.lesioned:
        raise InputError(
            "No drawing has a successor: no pair drew a target twice. To compare each drawing"
            " with itself, pass --against intact."
        )
    return drawings


def _read_strokes(source: Sketches, labelling: Labelling | None) -> list[Sketch]:
    if isinstance(source, Features):
        raise InputError(f"Features have no strokes. {_NEEDS_STROKES}")
    if isinstance(source, str | Path) and is_features_file(source):
        raise InputError(f"{source} holds features, which have no strokes. {_NEEDS_STROKES}")
    sketches = []
    for sketch in progress(read_sketches(source, labelling), "Reading", unit="sketches"):
        place = sketch.origin or f"Sketch {sketch.id}"
        if not sketch.has_strokes:
            raise InputError(f"{place} is a picture, which has no strokes. {_NEEDS_STROKES}")
        if len(sketch.strokes) > MAX_STROKES:
            raise InputError(
                f"{place} has {len(sketch.strokes):,} strokes; lesions allow {MAX_STROKES:,}."
            )
        sketches.append(sketch)
    return sketches


def _group(sketches: list[Sketch]) -> list[list[Sketch]]:
    """Series in a fixed order, so that the input's order changes nothing."""
    groups: dict[tuple[str, str, str], list[Sketch]] = {}
    for sketch in sketches:
        pair, target = (str(sketch.labels.get(name, "")) for name in ("pair", "target"))
        alone = "" if pair and target else sketch.id
        groups.setdefault((pair, target, alone), []).append(sketch)
    return [
        sorted(groups[key], key=lambda sketch: (int(sketch.labels.get("repetition", 0)), sketch.id))
        for key in sorted(groups)
    ]
