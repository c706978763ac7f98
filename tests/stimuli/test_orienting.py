from itertools import permutations

import numpy as np
import pytest

from plumbing import InputError
from stimuli import find_sources
from stimuli.layouts import Orientation
from stimuli.orienting import orient_sources

AXES = {f"{s}{a}": int(f"{s}1") * np.eye(3)[i] for i, a in enumerate("XYZ") for s in "+-"}


@pytest.fixture
def sources(tmp_path, write):
    for path in ("a/chair.obj", "b/chair.obj", "desk.glb", "stool.stl"):
        write(tmp_path / "meshes" / path)
    return find_sources(tmp_path / "meshes").usable


def axes(orientations):
    return [o.up + o.front for o in orientations]


def test_every_orientation_is_turned_upright_without_mirroring():
    for up, front in permutations(AXES, 2):
        if up[1] != front[1]:
            rotation = Orientation(up, front).rotation
            assert list(AXES[up] @ rotation) == [0, 1, 0]
            assert list(AXES[front] @ rotation) == [0, 0, 1]
            assert np.linalg.det(rotation) == pytest.approx(1)


def test_flags_turn_the_meshes_of_no_known_layout(sources):
    assert axes(orient_sources(sources)) == ["+Y+Z", "+Y+Z", "+Y+Z", "+Z-Y"]
    assert axes(orient_sources(sources, "z", "-x")) == ["+Z-X", "+Z-X", "+Y+Z", "+Z-X"]
    assert axes(orient_sources(sources[:1], up="+Z")) == ["+Z-Y"]
    assert axes(orient_sources(sources[2:3], front="-X")) == ["+Y-X"]


def test_a_table_names_meshes_by_path_or_name(sources, tmp_path, write):
    text = (
        "My chairs\nFile;UP;Facing\nA\\chair.obj;;z-\nb_chair;Z;−X\ndesk.glb;+Y;none (backless)\n"
    )
    turned = orient_sources(sources, table=write(tmp_path / "t.csv", text))
    assert axes(turned) == ["+Y-Z", "+Z-X", "+Y+Z", "+Z-Y"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "has no rows"),
        ("sofa.obj,Y,Z", "line 2: no mesh is 'sofa.obj'"),
        ("chair.obj,Y,Z", "line 2: 'chair.obj' could be any of"),
        ("desk,Y,-Y", "line 2: up is .* different axes"),
        ("desk,#NAME?,Z", "line 2: up cannot be '#NAME"),
        ("desk,Y,Z\ndesk.glb,Y,X", "line 3: .* another way at line 2"),
    ],
)
def test_a_faulty_table_is_refused_by_line(sources, tmp_path, write, rows, message):
    with pytest.raises(InputError, match=message):
        orient_sources(sources, table=write(tmp_path / "t.csv", f"mesh,up,front\n{rows}\n"))
