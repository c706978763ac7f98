import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumbing import InputError
from sketches import Sketch, Stroke, render_sketch
from sketches.rasterising import is_blank

coordinates = st.floats(-10, 70)
strokes = st.builds(
    Stroke,
    st.lists(st.tuples(coordinates, coordinates), min_size=1, max_size=5),
    st.floats(1, 12),
)


def coverage(*drawn, canvas=(60, 60)):
    return 1 - render_sketch(Sketch("a", drawn, canvas)) / 255


def distance_to(stroke, side=60):
    """From each pixel's centre to the pen's path."""
    centres = np.stack(np.meshgrid(np.arange(side), np.arange(side)), axis=-1) + 0.5
    ends = np.concatenate([stroke.points, stroke.points[-1:]])
    nearest = np.full((side, side), np.inf)
    for start, step in zip(ends, np.diff(ends, axis=0), strict=False):
        along = np.clip((centres - start) @ step / max(step @ step, 1e-12), 0, 1)
        gap = np.linalg.norm(centres - start - along[..., None] * step, axis=-1)
        nearest = np.minimum(nearest, gap)
    return nearest


@pytest.mark.parametrize("width", [2, 2.25, 3, 5, 8])
@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4, np.pi / 2, 2.4])
def test_a_line_has_the_area_of_its_pen(width, angle):
    ends = 150 + np.outer([-100, 100], [np.cos(angle), np.sin(angle)])
    area = coverage(Stroke(ends, width), canvas=(300, 300)).sum()
    assert area == pytest.approx(200 * width + np.pi * width**2 / 4, rel=0.04)


def test_edges_are_antialiased_about_pixel_corners():
    column = coverage(Stroke([[5, 30], [55, 30]], 5))[26:34, 30]
    assert column == pytest.approx([0, 0.5, 1, 1, 1, 1, 0.5, 0], abs=0.005)


@pytest.mark.parametrize("points", [[[20, 30]], [[20, 30], [20, 30]]])
def test_a_single_point_is_a_round_dot(points):
    ink = coverage(Stroke(points, 10))
    assert ink.sum() == pytest.approx(np.pi * 25, rel=0.05)
    assert np.array_equal(ink[20:40, 10:30], ink[20:40, 10:30][::-1, ::-1])
    assert ink[25, 15] == 0


@given(strokes)
def test_ink_follows_the_distance_to_the_path(stroke):
    ink, beyond = coverage(stroke), distance_to(stroke) - stroke.width / 2
    assert (ink[beyond > 1.1] == 0).all()
    assert (ink[beyond < -1.1] == 1).all()


@given(st.lists(strokes, min_size=1, max_size=4))
def test_order_and_repeats_change_nothing(drawn):
    assert np.array_equal(coverage(*drawn), coverage(*reversed(drawn), *drawn))


@given(st.lists(strokes, min_size=1, max_size=4))
def test_removing_a_stroke_only_lightens_pixels_near_it(drawn):
    sketch = Sketch("a", drawn, (60, 60))
    change = render_sketch(sketch.without(0)).astype(int) - render_sketch(sketch)
    assert change.min() >= 0
    assert not change[distance_to(drawn[0]) > drawn[0].width / 2 + 1.1].any()


def test_a_line_from_far_outside_still_crosses_the_canvas():
    ink = coverage(Stroke([[-1e6, 30], [1e6, 30]], 4))
    assert ink.sum(axis=0) == pytest.approx(np.full(60, 4))


def test_blank_means_no_ink_on_the_canvas():
    assert render_sketch(Sketch("a", canvas=(40, 20))).tolist() == [[255] * 40] * 20
    assert is_blank(Sketch("a"))
    assert is_blank(Sketch("a", [Stroke([[-50, -50], [-60, 10]])]))
    assert not is_blank(Sketch("a", [Stroke([[-50, 10], [400, 10]])]))
    assert is_blank(Sketch("a", image=np.full((5, 5), 255, np.uint8)))


def test_length():
    assert Stroke([[0, 0], [3, 4], [3, 5]]).length == 6
    assert Stroke([[1, 1]]).length == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: Stroke([]),
        lambda: Stroke([[0, 0]], width=0),
        lambda: Stroke([[0, 0]], times=[1, 2]),
        lambda: Sketch("a", [Stroke([[np.nan, 0]])]),
        lambda: Sketch("a", [Stroke([[1e9, 0]])]),
        lambda: Sketch("a", [Stroke(np.zeros((1_000_001, 2)))]),
        lambda: Sketch("a", canvas=(5000, 300)),
    ],
)
def test_impossible_sketches_are_refused(make):
    with pytest.raises(InputError):
        make()


@pytest.mark.parametrize("shape", [(20, 20), (20, 20, 3)])
@pytest.mark.parametrize(("shade", "blank"), [(230, True), (229, False), (255, False)])
def test_a_faint_picture_is_blank(shape, shade, blank):
    image = np.full(shape, 240, np.uint8)
    image[5:9, 5] = shade
    assert is_blank(image) == is_blank(Sketch("a", image=image)) == blank
