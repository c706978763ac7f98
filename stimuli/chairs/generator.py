"""Varied chairs in a few families, written as OBJ files."""

from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import numpy as np

from plumbing import progress, whole_folder

from .families import FAMILIES
from .outlines import draw_outline
from .solids import Solid

_WOODS = [(0.76, 0.58, 0.38), (0.62, 0.43, 0.27), (0.50, 0.34, 0.23), (0.68, 0.50, 0.36)]
_METALS = [(0.30, 0.31, 0.33), (0.45, 0.46, 0.49)]
_FABRICS = [(0.42, 0.53, 0.65), (0.68, 0.42, 0.37), (0.47, 0.58, 0.49), (0.60, 0.59, 0.58)]


@dataclass(frozen=True)
class Chair:
    """A generated chair. `name` is its file's stem, and its name among the stimuli."""

    name: str
    family: str
    solids: list[Solid] = field(repr=False, compare=False)

    def outline(self) -> list[np.ndarray]:
        """8 to 16 pen strokes of the default view, each (n, 2) within 0 to 1, y downward."""
        return draw_outline(self.solids)


def generate_chairs(
    folder: str | Path, n: int, *, rng: int | np.random.Generator = 0
) -> list[Chair]:
    """Write `n` chairs as `<name>.obj` and `<name>.mtl`, taking the families in turn.

    folder : where to write them
    n : how many
    rng : the seed
    """
    rng = np.random.default_rng(rng)
    chairs = []
    with whole_folder(folder, "generate_chairs", tidy=False) as staged:
        numbered = zip(range(n), cycle(FAMILIES), strict=False)
        for number, family in progress(numbered, "Generating", total=n, unit="chairs"):
            name = f"{family}{number // len(FAMILIES) + 1:02d}"
            chair = Chair(name, family, FAMILIES[family](rng))
            frame = rng.choice(_METALS if family == "office" else _WOODS)
            (staged / f"{name}.obj").write_text(_as_obj(chair))
            (staged / f"{name}.mtl").write_text(_as_mtl(frame=frame, fabric=rng.choice(_FABRICS)))
            chairs.append(chair)
    return chairs


def _as_obj(chair: Chair) -> str:
    vertices = np.concatenate([solid.vertices for solid in chair.solids])
    text = f"mtllib {chair.name}.mtl\n" + _rows("v %.4f %.4f %.4f\n", vertices)
    first = 1
    for solid in chair.solids:
        text += f"usemtl {'fabric' if solid.soft else 'frame'}\n"
        text += _rows("f %d %d %d\n", solid.faces + first)
        first += len(solid.vertices)
    return text


def _as_mtl(**colours: np.ndarray) -> str:
    return "".join(f"newmtl {name}\nKd {r} {g} {b}\n" for name, (r, g, b) in colours.items())


def _rows(template: str, rows: np.ndarray) -> str:
    return (template * len(rows)) % tuple(rows.ravel().tolist())
