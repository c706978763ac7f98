"""The 35 CC0 seats, turned by a table made from their credits."""

import cv2
import numpy as np
import pandas as pd
import pytest
import trimesh

from stimuli import RenderSettings, find_sources
from stimuli.camera import View, frame_object, project
from stimuli.orienting import orient_sources
from stimuli.renders.settings import decode_png

GREY_BY_NATURE = ("ArmChair_01", "plastic_monobloc", ".stl")


@pytest.fixture(scope="module")
def table(shared_data):
    lines = (shared_data / "chairs/CREDITS.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")] for line in lines if line.startswith("| `")]
    return pd.DataFrame({"mesh": r[1], "up": r[6], "front": r[7].split(" and ")[0]} for r in rows)


@pytest.fixture(scope="module")
def seats(shared_data, table, render_folder):
    sources = find_sources(shared_data / "chairs").usable
    renders = render_folder(shared_data / "chairs", table=table, cache=False)
    return list(zip(sources, orient_sources(sources, table=table), renders.values(), strict=True))


def covered(png):
    return decode_png(png).min(axis=2) < 252


def test_all_render_with_nothing_lost(seats):
    assert len(seats) == 35
    assert [render.warnings for _, _, render in seats] == [[]] * 35


def test_each_covers_just_its_own_triangles(seats):
    for source, turn, render in seats:
        corners = trimesh.load_mesh(source.path, skip_materials=True).triangles.reshape(-1, 3)
        matrix, offset = frame_object(corners @ turn.rotation, View())
        points = project(corners @ turn.rotation @ matrix + offset) * 448 - 0.5
        expected = np.zeros((448, 448), np.uint8)
        for triangle in np.rint(16 * points).astype(np.int32).reshape(-1, 3, 2):
            cv2.fillConvexPoly(expected, triangle, 1, shift=4)
        found, square = covered(render.pngs[0]), np.ones((3, 3), np.uint8)
        holes = (cv2.erode(expected, square) > 0) & ~found
        assert holes.sum() <= 0.001 * found.sum(), source.name
        assert not found[cv2.dilate(expected, square, iterations=2) == 0].any(), source.name
        for axis in (0, 1):
            span = np.flatnonzero(found.any(axis=axis))
            assert span[0] > 2 and abs(span[0] + span[-1] - 447) <= 3, source.name


def test_colour_shows_and_plain_colours_do_not_speckle(seats):
    for source, _, render in seats:
        image = decode_png(render.pngs[0])
        if not any(word in source.relative for word in GREY_BY_NATURE):
            assert np.ptp(image[covered(render.pngs[0])], axis=1).max() > 15, source.name
        if "kenney" in source.name:
            odd = cv2.absdiff(image, cv2.medianBlur(image, 3)).max(axis=2) > 20
            assert odd.sum() < 0.004 * covered(render.pngs[0]).sum(), source.name


def test_from_the_side_every_back_is_on_the_right(shared_data, table, render_folder):
    side = RenderSettings(azimuth=90, elevation=0, grey=True)
    renders = render_folder(shared_data / "chairs", side, table, cache=False)
    # Stools have no back, and the corner sofa has two.
    backed = [name for name in renders if "stool" not in name.lower() and "Corner" not in name]
    assert len(backed) == 29
    for name in backed:
        rows, columns = np.nonzero(covered(renders[name].pngs[0]))
        assert columns[rows < rows.min() + 10].mean() > 224 + 25, name
