import json
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plumbing import RECORD, InputError
from sketches import (
    Sketch,
    Stroke,
    convert_sketches,
    file_name,
    path_data,
    read_sketches,
    render_sketch,
    render_sketches,
    write_ndjson,
)
from sketches.labelling import MISSING
from vision import read_image

names = (
    st.text(min_size=1, max_size=8)
    .map(lambda text: normalize("NFC", text))
    .filter(lambda text: text not in MISSING)
)
positions = st.integers(-(10**6), 10**7).map(lambda value: value / 10**4)
strokes = st.lists(st.tuples(positions, positions), min_size=1, max_size=4).flatmap(
    lambda points: st.builds(
        Stroke,
        st.just(points),
        st.sampled_from([0.25, 5.0]),
        st.none() | st.lists(st.floats(0, 1e13), min_size=len(points), max_size=len(points)),
    )
)
labels = st.fixed_dictionaries(
    {},
    optional={
        "pair": names,
        "target": names,
        "trial": st.integers(0, 9),
        "simulated": st.booleans(),
    },
)
sketches = st.builds(Sketch, names, st.lists(strokes, max_size=3), st.just((300, 200)), labels)


def ink(sketch):
    return sketch.canvas, [(s.points.tolist(), s.width) for s in sketch.strokes]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(sketches)
def test_ndjson_keeps_everything(tmp_path, sketch):
    write_ndjson([sketch], tmp_path / "a.ndjson")
    (back,) = read_sketches(tmp_path / "a.ndjson")
    assert (back.id, back.labels, ink(back)) == (sketch.id, sketch.labels, ink(sketch))
    for ours, theirs in zip(back.strokes, sketch.strokes, strict=True):
        assert np.array_equal(ours.times, theirs.times)


@given(sketches)
def test_svg_keeps_labels_and_pixels(tmp_path_factory, sketch):
    folder = tmp_path_factory.mktemp("svg")
    convert_sketches([sketch], folder)
    (back,) = read_sketches(folder)
    assert back.labels == sketch.labels
    assert np.array_equal(render_sketch(back), render_sketch(sketch))


def test_our_ndjson_is_in_quick_draws_raw_layout(tmp_path):
    stroke = Stroke([[1, 2], [3, 4.5]], times=[0, 20])
    write_ndjson([Sketch("007", [stroke], labels={"target": "cat"})], tmp_path / "a.ndjson")
    assert json.loads((tmp_path / "a.ndjson").read_text()) == {
        "key_id": "007",
        "word": "cat",
        "target": "cat",
        "drawing": [[[1, 3], [2, 4.5], [0, 20]]],
        "canvas": [300, 300],
        "pen_width": 5,
        "format_version": 1,
    }


@pytest.mark.parametrize("out", ["a.ndjson", "svgs"])
def test_every_sample_converts_to_the_same_picture(samples, tmp_path, out):
    source = [path for path in samples.iterdir() if path.is_dir() and "rnn" not in path.name]
    for number, folder in enumerate(source):
        convert_sketches(folder, tmp_path / str(number) / out)
        back = {sketch.id: sketch for sketch in read_sketches(tmp_path / str(number))}
        for sketch in read_sketches(folder):
            assert back[sketch.id].labels.items() >= sketch.labels.items()
            assert np.array_equal(render_sketch(back[sketch.id]), render_sketch(sketch))


def test_an_svgs_name_gives_labels_only_where_it_stores_none(tmp_path):
    convert_sketches([Sketch("p_cat_0"), Sketch("team_a_1", labels={"pair": "team_a"})], tmp_path)
    named, stored = read_sketches(tmp_path)
    assert named.labels == {"pair": "p", "target": "cat", "repetition": 0}
    assert stored.labels == {"pair": "team_a"}


def test_path_data_is_compact():
    assert path_data(Stroke([[1.04, 2], [0.5, 12.26], [0.5, 12.26]])) == "M1 2l-0.5 10.3 0 0"
    assert path_data(Stroke([[3, 4]])) == "M3 4l0 0"


def test_no_id_escapes_its_folder_or_takes_anothers_file(tmp_path):
    ids = ["../up", "/root", "a/../b", "..", "", "a\\b", "a%5Cb", ".hidden", "x" * 300, "x" * 301]
    ids += ["cat/1", "a\0b", "é 椅"]
    out = tmp_path / "deep" / "out"
    assert render_sketches([Sketch(name, canvas=(4, 2)) for name in ids], out) == len(ids)
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != RECORD]
    assert len(written) == len(list(read_sketches(out))) == len(ids)
    assert read_image(out / "cat" / "1.png").shape == (2, 4)
    assert (out / "é 椅.png").exists()


@given(*[st.text("a./%2F\\", max_size=4)] * 2)
def test_file_names_differ_when_ids_do(first, second):
    assert (file_name(first) == file_name(second)) == (first == second)
    assert not {"", ".", ".."} & set(file_name(first).split("/"))


def test_a_late_fault_leaves_no_output(tmp_path):
    source = tmp_path / "a.ndjson"
    source.write_text('{"drawing": []}\n' * 900 + "{")
    for write, out in ((render_sketches, "out"), (convert_sketches, "b.ndjson")):
        with pytest.raises(InputError, match="line 901"):
            write(source, tmp_path / out)
    assert list(tmp_path.iterdir()) == [source]


def test_an_input_is_never_overwritten(tmp_path):
    original = '<svg width="9" height="9"><text>mine</text></svg>'
    (tmp_path / "a.svg").write_text(original)
    with pytest.raises(InputError, match="also an input"):
        convert_sketches(tmp_path / "a.svg", tmp_path)
    assert (tmp_path / "a.svg").read_text() == original


def test_a_cluster_draws_the_same_files(samples, tmp_path):
    for name, cluster in (("here", None), ("there", "local")):
        render_sketches(samples / "quickdraw_raw", tmp_path / name, cluster=cluster)
    here, there = (
        {path.name: path.read_bytes() for path in (tmp_path / name).glob("*.png")}
        for name in ("here", "there")
    )
    assert len(here) == 6
    assert here == there
