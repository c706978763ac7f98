import numpy as np
import pytest
import trimesh

from stimuli import RenderSettings, find_sources
from stimuli.orienting import orient_sources
from stimuli.renders.dispatch import render_sources


@pytest.fixture(scope="session")
def render_folder():
    """Render a folder or zip, and give each object's Render or Failure by name."""

    def render(root, settings=None, table=None, **options):
        sources = find_sources(root).usable
        turns = orient_sources(sources, table=table)
        outcomes = render_sources(sources, turns, settings or RenderSettings(), **options)
        return dict(zip([source.name for source in sources], outcomes, strict=True))

    return render


@pytest.fixture(scope="session")
def seat():
    """A chair with +Y up, facing +Z, and one arm, so that a mirror image would show."""
    boxes = [
        [[-1, 0, -1], [1, 1.6, 1]],
        [[-1, 1.6, -1], [1, 4, -0.7]],
        [[0.7, 1.6, -0.7], [1, 2.4, 1]],
    ]
    return trimesh.util.concatenate([trimesh.creation.box(bounds=b) for b in boxes])


@pytest.fixture(scope="session")
def write():
    """Write text or bytes, making the folders on the way."""

    def write(path, content=""):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def write_obj(seat, write):
    """Write the chair as OBJ, with a material library that holds `material`."""

    def write_obj(path, material="Kd 0.2 0.3 0.8", vertices=seat.vertices):
        lines = [f"mtllib {path.stem}.mtl", "usemtl paint", "vt 0.25 0.75"]
        lines += [f"v {x} {y} {z}" for x, y, z in np.asarray(vertices)]
        lines += [f"f {a}/1 {b}/1 {c}/1" for a, b, c in seat.faces + 1]
        write(path.with_suffix(".mtl"), f"newmtl paint\n{material}\n")
        return write(path, "\n".join(lines) + "\n")

    return write_obj
