"""Real files from each tool, against the values published with them."""

import csv
import json
import zipfile

import numpy as np
import pytest

from sketches import read_sketches, render_sketch
from sketches.formats.object_arrays import read_items
from sketches.formats.sketch_rnn import to_lines

MM = 96 / 25.4


def counts(sketches):
    return [len(sketch.strokes) for sketch in sketches]


def points(sketch):
    return np.concatenate([stroke.points for stroke in sketch.strokes])


@pytest.mark.parametrize(
    ("folder", "n_points"),
    [
        ("quickdraw_raw", [190, 605, 523, 271, 288, 141]),
        ("quickdraw_simplified", [53, 73, 75, 51, 45, 57]),
    ],
)
def test_quick_draw(samples, folder, n_points):
    sketches = list(read_sketches(samples / folder))
    assert [sketch.id for sketch in sketches[:2]] == ["5201136883597312", "4647694628814848"]
    assert counts(sketches) == [9, 10, 15, 2, 6, 12]
    assert [len(points(sketch)) for sketch in sketches] == n_points
    assert {sketch.labels["target"] for sketch in sketches} == {"cat"}
    assert sketches[3].labels["recognized"] is False
    lines = (samples / folder / "cat.ndjson").read_text().splitlines()
    for sketch, line in zip(sketches, lines, strict=True):
        written = np.concatenate([np.array(s[:2]).T for s in json.loads(line)["drawing"]])
        middle = (written.min(axis=0) + written.max(axis=0)) / 2
        expected = 150 + (written - middle) * 260 / np.ptp(written, axis=0).max()
        assert points(sketch) == pytest.approx(expected, abs=1e-4)


def test_quick_draw_keeps_its_times(samples):
    last = [s.strokes[-1].times[-1] for s in read_sketches(samples / "quickdraw_raw")]
    assert last == [7332, 16122, 17257, 18706, 5222, 10695]


@pytest.mark.parametrize(
    ("split", "n_points", "n_strokes", "first_three", "start", "end"),
    [
        ("valid", 31719, 2445, [3, 2, 3], [[0, 0], [0, 5], [35, 10]], [30, 221]),
        ("test", 31144, 2401, [1, 2, 1], [[0, 0], [12, -12], [240, -12]], [324, 126]),
    ],
)
def test_sketch_rnn(samples, split, n_points, n_strokes, first_three, start, end):
    path = samples / "sketchrnn_npz" / "omniglot_valid_test.npz"
    sketches = [sketch for sketch in read_sketches(path) if sketch.labels["split"] == split]
    assert len(sketches) == 1000
    assert sum(len(points(sketch)) for sketch in sketches) == n_points
    assert sum(counts(sketches)) == n_strokes
    assert counts(sketches[:3]) == first_three
    with zipfile.ZipFile(path) as archive:
        written = [
            np.concatenate(to_lines(one())) for one in read_items(archive.read(f"{split}.npy"))
        ]
    scales = [
        np.ptp(points(s)[:, 0]) / np.ptp(w[:, 0])
        for s, w in zip(sketches[:9], written, strict=False)
    ]
    assert scales == pytest.approx([scales[0]] * 9, rel=1e-3)
    first = written[0]
    assert first[:3].tolist() == start
    assert first[-1].tolist() == end


def test_paper_js_with_a_row_a_stroke(samples):
    sketches = list(read_sketches(samples / "paperjs_stroke_events"))
    assert [sketch.labels["trial"] for sketch in sketches] == [1, 2, 4, 5, 6, 7, 8, 9, 10]
    assert counts(sketches) == [2, 4, 3, 2, 3, 5, 3, 1, 5]
    first = sketches[0]
    assert first.labels == {"pair": "game-01", "target": "dining_03", "trial": 1}
    assert first.strokes[0].points[[0, -1]].tolist() == [[115, 141], [112, 122]]
    assert (first.strokes[0].times[0], first.strokes[-1].times[-1]) == (0, 1921)


def test_paper_js_with_a_row_a_sketch(samples):
    sketches = list(read_sketches(samples / "paperjs_sketch_csv"))
    assert counts(sketches) == [7, 11, 14, 5, 14, 16, 8, 6, 7, 6, 6, 4]
    assert [points(s)[0].tolist() for s in sketches[:3]] == [[69, 167], [65, 288], [53, 198]]
    assert len({sketch.labels["pair"] for sketch in sketches}) == 2


@pytest.mark.parametrize(
    ("name", "side", "inked"),
    [
        ("clicked_obj.csv", 330, [3772, 3944, 0, 3563, 2152, 2800, 5718, 2332, 1529, 6060]),
        ("group_data.csv", 300, [4031, 4867, 2646, 3949, 3513]),
    ],
)
def test_pictures_whose_ink_is_only_in_alpha(samples, name, side, inked):
    sketches = list(read_sketches(samples / "paperjs_png_csv" / name))
    assert [(sketch.image < 255).sum() for sketch in sketches] == inked
    assert {(sketch.canvas, sketch.has_strokes) for sketch in sketches} == {((side, side), False)}


def test_our_raster_overlaps_the_browsers(samples):
    table = samples / "paperjs_png_csv" / "clicked_obj.csv"
    shown = {sketch.labels["trial"]: sketch.image for sketch in read_sketches(table)}
    for sketch in read_sketches(samples / "paperjs_stroke_events"):
        ours, theirs = render_sketch(sketch.scaled(1.1)), shown[sketch.labels["trial"]]
        both, either = (ours < 128) & (theirs < 128), (ours < 128) | (theirs < 128)
        assert both.sum() / either.sum() >= 0.9
        assert (~ours).sum() / (~theirs).sum() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("name", "canvas", "unit", "first", "widths"),
    [
        ("tu_berlin_svg/airplane_1", (800, 800), 1, (358.611, 473.053), {3: 19}),
        ("tu_berlin_svg/airplane_2", (800, 800), 1, (710.083, 410.731), {3: 14}),
        ("tu_berlin_svg/airplane_3", (800, 800), 1, (90.668, 335.457), {3: 10}),
        ("inkscape_svg/alpaca", (794, 1123), MM, (78.560, 173.335), {2: 9, 1: 4}),
        (
            "inkscape_svg/zebrafish_embryo",
            (794, 1123),
            MM,
            (47.051, 117.470),
            {1.839: 11, 3.218: 1, 2.298: 1, 1.10: 1},
        ),
        ("illustrator_svg/maize_plant", (612, 792), 1, (302.6, 453.2), {1: 95, 5: 3}),
        ("illustrator_svg/rna_hairpin_loop", (121, 236), 1, (39, 182.5), {2: 14, 5: 4}),
        ("illustrator_svg/virus_sketch", (16, 16), 1, (7.91, 1.41), {0.26: 16}),
    ],
)
def test_svg(samples, name, canvas, unit, first, widths):
    (sketch,) = read_sketches(samples / f"{name}.svg")
    assert sketch.canvas == canvas
    # The published values are of stroked shapes. Shapes with only a fill are strokes too.
    stroked = [s for s in sketch.strokes if min(abs(s.width / unit - w) for w in widths) < 1e-3]
    assert stroked[0].points[0] / unit == pytest.approx(first, abs=1e-3)
    expected = sorted(width for width, count in widths.items() for _ in range(count))
    assert sorted(s.width / unit for s in stroked) == pytest.approx(expected, abs=1e-3)


def test_illustrator_shapes_keep_document_order(samples):
    (sketch,) = read_sketches(samples / "illustrator_svg" / "rna_hairpin_loop.svg")
    starts = [stroke.points[0].tolist() for stroke in sketch.strokes[:4]]
    assert starts == [[39, 182.5], [38.5, 142.5], [82.5, 222], [52, 14]]


@pytest.mark.parametrize("as_csv", [False, True])
def test_jspsych(samples, tmp_path, as_csv):
    path = samples / "jspsych_sketchpad_synthetic" / "synthetic_trials.json"
    if as_csv:
        trials = json.loads(path.read_text())
        path = tmp_path / "trials.csv"
        with path.open("w", newline="") as stream:
            columns = dict.fromkeys(name for trial in trials for name in trial)
            writer = csv.DictWriter(stream, columns, quoting=csv.QUOTE_ALL)
            writer.writeheader()
            for trial in trials:
                writer.writerow(
                    {k: v if type(v) is str else json.dumps(v) for k, v in trial.items()}
                )
    drawn, empty = read_sketches(path)
    assert [len(stroke.points) for stroke in drawn.strokes] == [3, 2, 1]
    assert points(drawn)[0].tolist() == [20, 20]
    assert (drawn.strokes[0].times[0], drawn.strokes[-1].times[-1]) == (500, 2060)
    assert (drawn.canvas, drawn.strokes[0].width) == ((100, 100), 2)
    assert drawn.labels["simulated"] is True
    assert empty.has_strokes
    assert empty.strokes == ()


def test_study_1(shared_data):
    sketches = {sketch.id: sketch for sketch in read_sketches(shared_data / "study1" / "svg")}
    assert (len(sketches), sum(counts(sketches.values()))) == (2599, 14380)
    assert len({sketch.labels["pair"] for sketch in sketches.values()}) == 65
    assert not any(sketch.svg for sketch in sketches.values())  # all take the quick path
    for picture in read_sketches(shared_data / "study1" / "png"):
        sketch = sketches[picture.id]
        assert picture.labels == sketch.labels
        # The authors' rasters have a tenth more ink than their pen, half a pixel down and right.
        ours, theirs = render_sketch(sketch) < 128, picture.image < 128
        assert (ours & theirs).sum() / (ours | theirs).sum() > 0.8
