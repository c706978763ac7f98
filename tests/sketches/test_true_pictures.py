"""A drawing's picture is what its author saw, and its strokes are what a person would count."""

import json
from xml.etree import ElementTree

import cv2
import numpy as np
import pandas as pd
import pytest

from benchmarks.bench_svg import Generator, compare, count_differing
from sketches import (
    convert_sketches,
    is_blank,
    read_sketches,
    render_lesions,
    render_sketch,
    to_svg,
)
from sketches.sketch import data_url

TOP, BOTTOM = '<path d="M10 20H90"/>', '<path d="M10 60H90"/>'
ERASER = '<path d="M50 0V99" stroke="white" stroke-width="20"/>'
MASK = '<mask id="m"><rect width="100" height="100" fill="white"/>{}</mask>'.format(
    ERASER.replace("white", "black")
)


def dark(image):
    return int((np.atleast_3d(image).min(axis=2) < 128).sum())


def lesioned(sketch):
    return [dark(image) for image in render_lesions(sketch)]


@pytest.mark.parametrize(
    ("name", "n_dark", "n_strokes"),
    [
        ("white_eraser.svg", 812, 2),
        ("filled_pen.svg", 3640, 3),
        ("dots_and_segments.svg", 700, 3),
        ("jspsych_eraser.json", 400, 1),
        ("jspsych_wide_pen.json", 1600, 1),
    ],
)
def test_files_from_other_programs(shared_data, name, n_dark, n_strokes):
    (sketch,) = read_sketches(shared_data / "faults" / name)
    assert dark(render_sketch(sketch)) == pytest.approx(n_dark, rel=0.06)
    assert len(sketch.strokes) == n_strokes


def test_no_generated_picture_differs_from_a_browsers_in_silence(browser, tmp_path):
    found = list(compare(browser, [Generator(seed).document() for seed in range(100)], tmp_path))
    assert [one["differing"] for one in found if one["differing"] > 10 and not one["notes"]] == []
    assert sum(bool(one["notes"]) for one in found) < 15
    assert 15 < sum(not one["sketch"].svg for one in found) < 50
    # The comparison would notice a missing stroke.
    cut = [(one["sketch"].without(-1), one["picture"]) for one in found if one["sketch"].strokes]
    assert np.mean([count_differing(render_sketch(a), b) > 10 for a, b in cut[:30]]) > 0.6


@pytest.mark.parametrize(
    "body",
    [
        TOP + BOTTOM + ERASER,
        f'{MASK}<g mask="url(#m)">{TOP}{BOTTOM}</g>',
        f'<path d="m10 20h80m-80 40h80"/>{ERASER}',
        f'<g id="a">{TOP}</g><use href="#a" y="40"/>{ERASER}',
        f'<path d="M10 20H40"/><path d="M40 20H90" stroke-width="4.1"/>{BOTTOM}{ERASER}',
    ],
    ids=["eraser", "mask", "subpaths", "copy", "pieces"],
)
def test_a_lesion_removes_one_stroke_from_the_true_picture(read_svg, body):
    sketch = read_svg(body, 'width="100" height="100" stroke-width="4"')
    intact, no_top, no_bottom = render_lesions(sketch)
    assert dark(intact) == pytest.approx(2 * (60 * 4 + 12), abs=4)
    assert (dark(no_top[:40]), dark(no_bottom[40:])) == (0, 0)
    assert np.array_equal(np.minimum(no_top, no_bottom), intact)
    assert is_blank(sketch.without(0).without(0)) and not is_blank(sketch.without(1))
    assert dark(render_sketch(sketch.scaled(2))) == pytest.approx(4 * dark(intact), rel=0.03)


def test_a_filled_outline_is_measured_along_its_middle(read_svg):
    pen, dot = read_svg(
        '<g stroke="none" fill="black"><path d="M10 48H90V52H10z"/>'
        '<circle cx="9" cy="9" r="3"/></g>'
    ).strokes
    assert (pen.length, pen.width) == pytest.approx((80, 4), rel=0.06)
    assert (*dot.points.ravel(), dot.width) == pytest.approx((9, 9, 6), rel=0.03)


def test_colour_is_kept_and_lesions_keep_their_shape(read_svg):
    sketch = read_svg(f'<g stroke="red">{TOP}</g>{BOTTOM}', 'viewBox="0 0 99 99" stroke-width="4"')
    images = list(render_lesions(sketch))
    assert [image[20, 50].tolist() for image in images] == [[255, 0, 0], [255] * 3, [255, 0, 0]]


@pytest.mark.parametrize("out", ["a.ndjson", "folder"])
def test_the_true_picture_survives_conversion(tmp_path, out):
    (tmp_path / "in").mkdir()
    for seed in range(25):
        (tmp_path / "in" / f"{seed}.svg").write_text(Generator(seed).document())
    convert_sketches(tmp_path / "in", tmp_path / out)
    for before, after in zip(*map(read_sketches, (tmp_path / "in", tmp_path / out)), strict=True):
        assert (after.svg, after.labels) == (before.svg, before.labels)
        assert [s.length for s in after.strokes] == pytest.approx(
            [s.length for s in before.strokes]
        )


def test_a_converted_file_that_was_drawn_in_is_read_afresh(read_svg, read_text):
    converted = to_svg(read_svg(TOP + ERASER))
    edited = converted.removesuffix("</svg>") + '<path d="M1 9H9" stroke="red"/></svg>'
    assert len(read_text("b.svg", edited)[0].without(1).strokes) == 1


def test_nothing_that_runs_or_fetches_is_kept(read_svg, read_text):
    live = (
        '<script>alert(1)</script><a href="javascript:alert(1)" onclick="alert(1)">'
        '<path d="M1 1H50" stroke="red" fill="url(other.svg#a)" OnLoad="alert(1)"/></a>'
        "<text>&lt;script&gt;</text><foreignObject><p/></foreignObject>"
    )
    record = {"drawing": [], "canvas": 99, "picture_svg": f"<svg>{live}</svg>", "format_version": 2}
    for sketch in (read_svg(live), *read_text("a.ndjson", json.dumps(record))):
        assert "alert" not in sketch.svg and "other" not in sketch.svg
        tags = {one.tag.partition("}")[2] for one in ElementTree.fromstring(to_svg(sketch)).iter()}
        assert tags <= {"svg", "g", "path", "text"}
        assert dark(render_sketch(sketch))


def test_cells_of_svg(read_text):
    path = (
        '<path xmlns="http://www.w3.org/2000/svg" d="M10,{}h80" fill="none" stroke="{}"'
        ' stroke-width="{}" stroke-linecap="round" style="mix-blend-mode: normal"/>'
    )
    cells = [path.format(*one) for one in [(20, "#000", 4), (20, "#fff", 9), (60, "#000", 4)]]
    times = {"startStrokeTime": [0, 10, 20], "endStrokeTime": [5, 15, 25]}
    (rows,) = read_text("a.csv", pd.DataFrame({"trial": 1, "svgData": cells} | times).to_csv())
    assert [stroke.times.tolist() for stroke in rows.strokes] == [[0, 5], [20, 25]]
    whole = f'<svg width="300" height="300">{"".join(cells)}</svg>'
    others = read_text("b.csv", pd.DataFrame({"svg": [json.dumps(cells), whole]}).to_csv())
    assert [lesioned(sketch) for sketch in (rows, *others)] == [[332, 332, 0]] * 3


SKETCHPAD = """([strokes, width, paper, extra]) => {
    const canvas = Object.assign(document.createElement("canvas"), {width: 120, height: 100});
    const pen = canvas.getContext("2d");
    pen.fillStyle = paper;
    pen.fillRect(0, 0, 120, 100);
    pen.fillStyle = "#8af";
    if (extra) pen.fillRect(70, 10, 40, 80);
    for (const stroke of strokes) {
        pen.beginPath();
        Object.assign(pen, {strokeStyle: stroke[0].color, lineJoin: "round", lineWidth: width});
        for (const event of stroke) pen.lineTo(event.x, event.y);
        if (stroke.length > 1) pen.stroke();
    }
    return canvas.toDataURL();
}"""


@pytest.mark.parametrize("width", [1, 2, 3, 8])
@pytest.mark.parametrize(("paper", "extra"), [("#fff", False), ("#eed", False), ("#fff", True)])
def test_a_sketchpad_trial_is_as_its_own_picture(browser, read_text, capsys, width, paper, extra):
    lines = [
        ("#000", [(10, 20), (100, 25), (60, 45)]),
        ("#c00", [(10, 60), (50, 85), (100, 70)]),
        (paper, [(30, 5), (35, 40)]),
        ("#000", [(15, 90)]),
    ]
    strokes = [[{"x": x, "y": y, "color": colour} for x, y in line] for colour, line in lines]
    page = browser.new_page()
    whole, less = (
        page.evaluate(SKETCHPAD, [s, width, paper, extra]) for s in (strokes, strokes[1:])
    )
    page.close()
    (sketch,) = read_text("a.json", json.dumps([{"strokes": strokes, "png": whole}]))
    assert ("is used" in capsys.readouterr().err) == extra
    assert [stroke.width for stroke in sketch.strokes] == pytest.approx(
        [width] * 3, abs=0.5 * extra
    )
    theirs = read_text("b.json", json.dumps([{"png": whole}, {"png": less}]))
    for ours, picture in zip((sketch, sketch.without(0)), theirs, strict=True):
        assert count_differing(render_sketch(ours), picture.image) <= 3


def test_paper_js_pictures_confirm_their_strokes(samples, read_text, capsys):
    strokes = pd.read_csv(samples / "paperjs_stroke_events" / "strokes.csv", sep="\t")
    clicks = pd.read_csv(samples / "paperjs_png_csv" / "clicked_obj.csv", sep="\t")
    table = strokes.merge(clicks[["trialNum", "pngString"]])
    sketches = read_text("a.csv", table.to_csv())
    assert [(s.canvas, s.svg, s.strokes[0].width) for s in sketches] == [((300, 300), None, 5)] * 9
    assert capsys.readouterr().err == ""


def test_a_picture_gives_a_table_its_canvas_unless_it_is_of_something_else(read_text, capsys):
    picture = np.full((400, 600), 255, np.uint8)
    cv2.line(picture, (350, 200), (550, 200), 0, 10)
    table = pd.DataFrame({"svg": ["M350,200.5h200", "M10,10h50"], "png": data_url(picture)})
    shown, other = read_text("a.csv", table.to_csv())
    assert (shown.canvas, shown.strokes[0].width, other.canvas) == ((600, 400), 11, (300, 300))
    assert "set aside: 1" in capsys.readouterr().err
