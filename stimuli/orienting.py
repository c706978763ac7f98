"""Each mesh's orientation: from the user's table, its layout, or the flags."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import pandas as pd

from plumbing import InputError, name_some, read_table

from .layouts import Orientation
from .sources import Source

_MESH_COLUMNS = ("mesh", "file", "source", "path", "object")
_FRONT_COLUMNS = ("front", "facing")


def orient_sources(
    sources: Sequence[Source],
    up: str | None = None,
    front: str | None = None,
    table: str | Path | pd.DataFrame | None = None,
) -> list[Orientation]:
    """`up` and `front` turn the meshes of no known layout, or all if every layout is known."""
    all_known = all(source.layout.collection for source in sources)
    orientations = [
        source.layout.orientation.overridden(up, front)
        if all_known or not source.layout.collection
        else source.layout.orientation
        for source in sources
    ]
    if table is not None:
        _apply_table(table, sources, orientations)
    return orientations


def _apply_table(
    file: str | Path | pd.DataFrame, sources: Sequence[Source], orientations: list[Orientation]
) -> None:
    table = read_table(file, optional=[*_MESH_COLUMNS, "up", *_FRONT_COLUMNS])
    mesh_column = next((column for column in _MESH_COLUMNS if column in table), None)
    front_column = next((column for column in _FRONT_COLUMNS if column in table), "front")
    if not mesh_column or not ("up" in table or front_column in table):
        raise InputError(
            f"{table.name} needs a column mesh, and up or front or both."
            f" Its columns are: {name_some(table.cells.columns, 20)}."
        )
    if table.cells.empty:
        raise InputError(f"{table.name} has no rows.")
    axes = table.cells.reindex(columns=["up", front_column], fill_value="")
    by_label, before = _index_sources(sources), list(orientations)
    lines: dict[int, int] = {}
    for line, label in table.text(mesh_column).items():
        matches = by_label.get(_key(label), [])
        if len(matches) != 1:
            found = name_some(sources[at].location for at in matches)
            table.refuse(
                line, f"{label!r} could be any of {found}." if matches else f"no mesh is {label!r}."
            )
        at = matches[0]
        # A stool has no front.
        up, front = (
            None if cell.upper() == "NA" or cell.lower().startswith("none") else cell
            for cell in axes.loc[line]
        )
        try:
            orientation = before[at].overridden(up, front)
        except InputError as error:
            table.refuse(line, str(error))
        if at in lines and orientation != orientations[at]:
            table.refuse(line, f"{label!r} is turned another way at {table.position} {lines[at]}.")
        lines[at], orientations[at] = line, orientation


def _index_sources(sources: Sequence[Source]) -> dict[str, list[int]]:
    """Sources by each ending of their paths. Names and whole relative paths take precedence."""
    endings, exact = defaultdict(list), defaultdict(list)
    for at, source in enumerate(sources):
        parts = PurePosixPath(_key(str(Path(source.location).absolute()))).parts
        for start in range(len(parts)):
            endings[str(PurePosixPath(*parts[start:]))].append(at)
        for label in {_key(source.name), _key(source.relative)}:
            exact[label].append(at)
    return endings | exact


def _key(label: str) -> str:
    return str(PurePosixPath(label.strip("`").replace("\\", "/").casefold()))
