"""sketch-rnn's .npz: for each point a step in x, a step in y, and whether the pen then lifts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from plumbing import InputError

from ..canvas import Loose, Tool
from ..sketch import check_point_count
from ..sources import MAX_FILE_BYTES, NotSketches, Reading, Source, located, open_zip
from .object_arrays import read_items

_MAX_MEMBER_BYTES = 4 * MAX_FILE_BYTES


def read_npz(source: Source, reading: Reading) -> Iterator[Loose]:
    with open_zip(source) as (archive, _):
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if any(member.filename == "features.npy" for member in members):
            raise NotSketches(f"{source.name} holds features, and this needs the sketches.")
        named, count = None, 0
        for member in members:
            split = member.filename.removesuffix(".npy")
            with located(f"{source.name}, {split}"):
                if member.file_size > _MAX_MEMBER_BYTES:
                    raise InputError(f"over {_MAX_MEMBER_BYTES:,} bytes, the limit.")
                items = read_items(archive.read(member))
            if items is None:
                reading.note("arrays that hold no sketches, passed over", f"{source.path}/{split}")
                continue
            named = named or reading.name_labels(source, is_one_sketch=False)
            reading.credit("split", "array names")
            for index, steps in enumerate(items):
                place = f"{source.name}, {split}[{index}]"
                labels = {label: value for label, value in named.items() if label != "id"}
                about: dict[str, Any] = {"id": f"{source.id}_{split}_{index}", "origin": place}
                about["labels"] = labels | {"split": split}
                with located(place):
                    loose = Loose(Tool(has_place=False), about, to_lines(steps()))
                reading.formats["sketch-rnn"] += 1
                count += 1
                yield loose
    if not count:
        raise NotSketches(f"{source.name} holds no arrays of (dx, dy, pen lift) rows.")


def to_lines(steps: np.ndarray) -> list[np.ndarray]:
    """The strokes of an (n_points, 3) array, each (n, 2) float in the array's own units."""
    if not steps.size:
        return []
    if steps.ndim != 2 or steps.shape[1] != 3 or ((steps[:, 2] != 0) & (steps[:, 2] != 1)).any():
        raise InputError(f"expected rows of dx, dy and a pen lift of 0 or 1; shape {steps.shape}.")
    check_point_count(len(steps))
    with np.errstate(all="ignore"):
        positions = steps[:, :2].cumsum(axis=0, dtype=float)
    return np.split(positions, np.flatnonzero(steps[:-1, 2]) + 1)
