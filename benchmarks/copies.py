"""Large simulated inputs: a few drawings again and again, each time moved a little."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import orjson

from plumbing import count_cores, run_tasks
from sketches import read_sketches

from .measuring import SHARED_DATA

STUDY = SHARED_DATA / "study1" / "svg"


def write_copies(path: Path, count: int, source: Path = STUDY) -> Path:
    """Our NDJSON, of the drawings at `source`, or of random scribbles if there are none."""
    if source.exists():
        drawings = [[s.points for s in sketch.strokes] for sketch in read_sketches(source)]
    else:
        steps = np.random.default_rng(0).normal(0, 15, (2000, 5, 12, 2))
        drawings = list(150 + steps.cumsum(axis=2))
    spans = (range(start, min(start + 2000, count)) for start in range(0, count, 2000))
    with path.open("wb") as stream:
        stream.writelines(run_tasks(partial(_lines, drawings), spans, processes=count_cores()))
    return path


def _lines(drawings: Sequence[Sequence[np.ndarray]], numbers: range) -> bytes:
    rng, lines = np.random.default_rng(numbers.start), []
    for number in numbers:
        shift = rng.uniform(-9, 9, 2)
        strokes = [(line + shift).round(2).T.copy() for line in drawings[number % len(drawings)]]
        record = {"key_id": f"{number:07}", "simulated": True, "canvas": 300, "drawing": strokes}
        lines.append(orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n")
    return b"".join(lines)
