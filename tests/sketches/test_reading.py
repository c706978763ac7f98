"""Folders, zips, names and trial tables."""

import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from plumbing import InputError
from sketches import Labelling, Sketch, read_sketches, to_svg

SVG = b'<svg width="9" height="9"><path d="M1 1H5" stroke="black"/></svg>'


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.fixture(params=["folder", "zip"])
def holding(request, tmp_path):
    """A folder or a zip of these files."""

    def make(files):
        path = tmp_path / ("in.zip" if request.param == "zip" else "in")
        if request.param == "zip":
            path.write_bytes(zipped(files))
            return path
        path.mkdir()
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
        return path

    return make


def ids(source, labelling=None, **options):
    return [sketch.id for sketch in read_sketches(source, labelling, **options)]


def test_clutter_is_passed_over_and_strays_are_named(holding, capsys):
    files = {"10.svg": SVG, "2.SVG": SVG, "more/3.svg": SVG, "more.zip": zipped({"4.svg": SVG})}
    files |= {".DS_Store": b"\0", "._2.svg": b"\0", "__MACOSX/2.svg": b"\0", ".git/5.svg": SVG}
    files |= {"6.pdf": b"", "trials.csv": b"pair,strokes\na,3\n", "sets.json": b'{"sets": []}'}
    assert ids(holding(files)) == ["2", "10", "4", "3"]
    assert "passed over: 3 (6.pdf, sets.json, trials.csv)" in capsys.readouterr().err


def test_an_export_gives_each_drawing_once(holding):
    line = b'{"key_id": "a", "drawing": []}'
    names = ("sketches.ndjson", "as_drawn.ndjson", "private/more.ndjson")
    assert ids(holding({f"run/{n}": line for n in names} | {"run/trials.csv": b"pair"})) == ["a"]


def test_ids_are_paths_where_stems_repeat(holding):
    source = holding({"cat/1.svg": SVG, "dog/1.svg": SVG})
    sketches = list(read_sketches(source, Labelling(names="{target}/{trial}")))
    assert [sketch.id for sketch in sketches] == ["cat/1", "dog/1"]
    assert sketches[1].labels == {"target": "dog", "trial": 1}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no sketches"),
        ({"a.pdf": b""}, r"holds no sketches, only a\.pdf"),
        ({"a.svg": SVG, "b.svg": b""}, r"b\.svg: not readable as SVG"),
        ({"a.svg": SVG, "b.png": b"text"}, r"b\.png is not a readable"),
        ({"a.svg": SVG, "b.zip": b"text"}, r"Cannot read .*b\.zip"),
        ({"a.svg": SVG, "b.ndjson": b'{"key_id":"a","drawing":[]}'}, r"a\.svg and .*, line 1"),
    ],
)
def test_bad_folders_get_one_message(holding, files, message):
    with pytest.raises(InputError, match=message):
        ids(holding(files))


def test_missing_files_and_broken_links_are_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent: No such file"):
        ids(tmp_path / "absent")
    (tmp_path / "a.svg").symlink_to(tmp_path / "absent")
    with pytest.raises(InputError, match=r"Cannot read .*a\.svg: No such file"):
        ids(tmp_path)


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real" / "a.svg").write_bytes(SVG)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "link").symlink_to(tmp_path / "real")
    (tmp_path / "real" / "back").symlink_to(tmp_path / "in")
    assert ids(tmp_path / "in") == ["a"]


def test_zips_that_expand_or_nest_beyond_the_limits_are_refused(read_text):
    large = zipped({"a.svg": SVG + b" " * 65_000_000})
    with pytest.raises(InputError, match="would expand"):
        read_text("a.zip", large)
    part = zipped({"a.txt": b" " * 30_000_000})
    with pytest.raises(InputError, match="would expand"):
        read_text("a.zip", zipped({f"{n}.zip": part for n in range(3)}))
    nested = zipped({"a.svg": SVG})
    for _ in range(3):
        nested = zipped({"a.zip": nested})
    with pytest.raises(InputError, match="nested over 3 deep"):
        read_text("a.zip", nested)


def test_transparent_pictures_are_laid_over_white(tmp_path):
    pixels = np.zeros((2, 3, 4), np.uint8)
    pixels[0, 0, 3] = 255
    Image.fromarray(pixels).save(tmp_path / "p_cat_1.png")
    (sketch,) = read_sketches(tmp_path)
    assert sketch.image.tolist() == [[0, 255, 255], [255, 255, 255]]
    assert (sketch.canvas, sketch.labels["repetition"]) == ((3, 2), 1)


@pytest.mark.parametrize(
    ("names", "name", "labels"),
    [
        (None, "0-a_dining_07_03", {"pair": "0-a", "target": "dining_07", "repetition": 3}),
        (None, "007_1_0", {"pair": "007", "target": "1", "repetition": 0}),
        (None, "a_b_c", {}),
        ("{target}-{pair}.svg", "arm-chair-p_1", {"target": "arm-chair", "pair": "p_1"}),
        ("{}({repetition:02d})+{Pair}", "x(05)+a", {"repetition": 5, "pair": "a"}),
    ],
)
def test_labels_in_names(read_text, names, name, labels):
    assert read_text(f"{name}.svg", SVG, names=names)[0].labels == labels


def test_a_pattern_that_is_given_wins_over_stored_labels(read_text):
    stored = to_svg(Sketch("old", labels={"pair": "old", "target": "cat"}))
    (sketch,) = read_text("new-2.svg", stored, names="{game}-{repetition}")
    assert sketch.labels == {"pair": "new", "target": "cat", "repetition": 2}
    assert read_text("new_dog_2.svg", stored)[0].labels["pair"] == "old"
    assert next(read_sketches(Sketch("a", labels={"game": 7}))).labels == {"pair": "7"}


def test_a_name_that_does_not_fit_is_refused_where_labels_matter(holding):
    source = holding({"p_cat_0.svg": SVG, "doodle.svg": SVG})
    with pytest.raises(InputError, match=r"doodle\.svg has no pair.*\{pair\}_\{target\}_"):
        ids(source, require=["pair"])
    with pytest.raises(InputError, match=r"doodle\.svg: the name does not fit the pattern \{a\}_"):
        ids(source, Labelling(names="{a}_{b}"))


@pytest.mark.parametrize(
    "settings",
    [{"names": n} for n in ("plain", "{a}_{a}", "{a", "{1}", "{blank}")]
    + [{"columns": c} for c in ("pair", "pair=", "pair=a,pair=b", "a b=c")]
    + [{"canvas": c} for c in (0, "wide", (300, 9000), 2.5)],
)
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(InputError):
        Labelling(**settings)


def test_study_1s_trial_table_labels_its_sketches(shared_data):
    path = shared_data / "study1" / "trials.csv"
    made = pd.read_csv(path).query("group == 'communication'").dropna(subset="sketch")
    sketches = read_sketches(map(Sketch, made.sketch), Labelling(trials=path))
    labels = pd.DataFrame(sketch.labels for sketch in sketches)
    for name in ("pair", "target", "repetition", "condition", "trial"):
        assert labels[name].tolist() == made[name].tolist()


def test_a_trial_table_wins_and_unmatched_sketches_are_counted(capsys):
    trials = pd.DataFrame(
        {"Sketch": ["a", ""], "pair": "p", "trial": [1, 2], "condition": ["Control", "repeated"]}
    )
    given = [Sketch("a", labels={"pair": "q"}), Sketch("b", labels={"pair": "p", "trial": 2})]
    first, second, third = read_sketches([*given, Sketch("c")], Labelling(trials=trials))
    assert first.labels == {"pair": "p", "trial": 1, "condition": "control"}
    assert (second.labels["condition"], third.labels) == ("repeated", {})
    assert "no row in the trial table: 1 (c)" in capsys.readouterr().err
    with pytest.raises(InputError, match="None of the sketches has a row"):
        ids([Sketch("c")], Labelling(trials=trials))
    with pytest.raises(InputError, match="row 2: a has other labels"):
        ids(given, Labelling(trials=trials.assign(Sketch="a")))


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.ndjson", "", '{{"key_id": "{}", "drawing": [[[1, 2], [3, 4]]]}}\n'),
        ("a.csv", "trialNum\tsvgData\n", "{}\tM1,1l2,2\n"),
    ],
)
def test_memory_does_not_grow_with_the_number_of_sketches(tmp_path, name, header, row):
    def peak(count):
        (tmp_path / name).write_text(header + "".join(map(row.format, range(count))))
        tracemalloc.start()
        assert sum(1 for _ in read_sketches(tmp_path / name)) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(2500) < peak(250) + 200_000
