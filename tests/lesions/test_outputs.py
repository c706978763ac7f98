import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from experiments.analyses.lesion import lesion
from experiments.study.heat_maps import SIDE, HeatMap, colour_of
from sketches import Sketch, Stroke, render_sketch, write_ndjson
from vision import read_image

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def folder(series, run_command, tmp_path_factory):
    home = tmp_path_factory.mktemp("lesion")
    write_ndjson(series, home / "sketches.ndjson")
    options = ("--model", "vgg16", "--precision", "float32", "--out", home / "out")
    done = run_command("lesion", home / "sketches.ndjson", *options)
    assert "The survival model was not fitted: it needs 3 pairs" in done.stderr
    return home / "out"


def test_one_pair_still_gets_its_maps_and_importances(folder):
    results = json.loads((folder / "results.json").read_text())
    assert (results["survival"], results["n_strokes"], results["n_no_successor"]) == (None, 7, 1)
    table = pd.read_csv(folder / "importance.csv")
    assert list(table) == ["id", "stroke", "intact", "lesioned", "importance"]
    assert list(table["stroke"]) == [0, 1, 2, 3, 4, 5, 0]
    assert sorted(path.name for path in (folder / "maps").iterdir()) == [
        f"p1_chair_{n}.{kind}" for n in (0, 1) for kind in ("png", "svg")
    ]


def test_a_series_shares_one_scale_and_its_legend_says_so(folder):
    table = pd.read_csv(folder / "importance.csv")
    limit = table["importance"].abs().max()
    for name, rows in table.groupby("id"):
        root = ElementTree.parse(folder / "maps" / f"{name}.svg").getroot()
        labels = [text.text for text in root.iter(f"{SVG}text")]
        assert labels == [f"-{limit:.3f}", "importance", f"+{limit:.3f}"]
        colours = [bytes.fromhex(path.get("stroke")[1:]) for path in root.iter(f"{SVG}path")]
        assert colours == [c.tobytes() for c in colour_of(rows["importance"].to_numpy() / limit)]


def test_a_strokes_value_is_reached_by_mouse_finger_and_keyboard(folder, browser):
    values = pd.read_csv(folder / "importance.csv")["importance"]
    page = browser.new_page(has_touch=True)
    page.goto((folder / "report.html").as_uri())
    figure = page.locator(".gallery figure").first
    figure.scroll_into_view_if_needed()
    box, caption = figure.locator("svg").bounding_box(), figure.locator("output")
    for act, x, y, expected in [
        (page.mouse.move, 150, 145, f"stroke 1: {values[1]:+.4f}"),
        (page.mouse.move, 20, 280, ""),
        (page.touchscreen.tap, 150, 160, f"stroke 1: {values[1]:+.4f}"),
    ]:
        act(box["x"] + x / 300 * box["width"], box["y"] + y / 300 * box["height"])
        assert caption.text_content() == expected
    figure.press("ArrowLeft")
    assert caption.text_content() == f"stroke 0: {values[0]:+.4f}"
    page.close()


@pytest.mark.parametrize("zoom", [0.1, 1, 4])
def test_the_png_colours_each_stroke_where_it_was_drawn(zoom):
    lines = [[[30, 50], [270, 50]], [[30, 150], [270, 150]], [[150, 250]]]
    plain = Sketch("", [Stroke(np.array(line), 10) for line in lines])
    zoomed = [Stroke(stroke.points * zoom, stroke.width * zoom) for stroke in plain.strokes]
    sketch = Sketch("", zoomed, canvas=(int(300 * zoom),) * 2)
    picture = read_image(HeatMap(sketch, np.array([-0.2, 0, 0.2]), 0.2).png())
    blue, grey, red = picture[[50, 150, 250], 150].astype(int)
    assert blue[2] > blue[0] + 50 and np.ptp(grey) == 0 and red[0] > red[2] + 50
    ours, ink = picture[:SIDE].min(axis=2) < 222, render_sketch(plain) < 128
    assert (ours & ink).sum() / (ours | ink).sum() > 0.85
    assert np.ptp(picture[SIDE:]) > 200


def test_labels_stay_text_and_maps_stay_in_their_folder(series, encoder, tmp_path):
    awkward = "<img src=x onerror=alert(1)>"
    labels = {"pair": awkward, "target": awkward, "simulated": True}
    sketch = replace(series[1], id=f"../{awkward}", labels=labels)
    report = lesion([sketch], encoder, against="intact").save(tmp_path / "out")
    assert awkward not in report.read_text()
    (written,) = tmp_path.rglob("*.png")
    assert written.parent == tmp_path / "out" / "maps"
    assert "simulated" in written.with_suffix(".svg").read_text()


def test_a_notebook_shows_heat_maps_even_without_a_model(series, encoder):
    result = lesion(series, encoder)
    assert result.maps[series[0].id].svg().strip() in result._repr_html_()
