"""Tables and JSON records of drawings."""

import json
import sys

import pandas as pd
import pytest

from plumbing import InputError
from sketches import Labelling, read_sketches

STROKES = """gameID\ttrialNum\ttarget\tcurrStrokeNum\tsvgData
g1\t1\tcat\t10\tM3,3l1,1
g2\t1\tdog\t1\tM7,7l1,1
g1\t1\tcat\t2\tM2,2l1,1
g1\t2\thare\t1\tM5,5
"""


def starts(sketches):
    return {s.id: [stroke.points[0, 0] for stroke in s.strokes] for s in sketches}


def contents(sketches):
    return [(s.id, s.labels, [stroke.points.tolist() for stroke in s.strokes]) for s in sketches]


def test_interleaved_strokes_are_grouped_and_put_in_order(read_text):
    found = starts(read_text("a.csv", STROKES))
    assert list(found.items()) == [("g1_1", [2, 3]), ("g2_1", [7]), ("g1_2", [5])]


def test_a_databases_row_ids_do_not_split_sketches(read_text):
    header, *rows = STROKES.splitlines()
    text = "\n".join([f"_id\t{header}", *(f"r{n}\t{row}" for n, row in enumerate(rows))])
    assert starts(read_text("a.csv", text)) == starts(read_text("b.csv", STROKES))


def test_strokes_exported_as_json_lines(read_text, tmp_path):
    expected = starts(read_text("a.csv", STROKES))
    lines = pd.read_csv(tmp_path / "a.csv", sep="\t").to_json(orient="records", lines=True)
    assert starts(read_text("a.json", lines)) == expected


@pytest.mark.parametrize(
    "name", ["paperjs_stroke_events/strokes.csv", "paperjs_sketch_csv/chairs.csv"]
)
@pytest.mark.parametrize(
    "save",
    [
        lambda table: "\ufeff" + table.to_csv(index=False, lineterminator="\r\n"),
        lambda table: table.to_csv(sep=";", decimal=",", index=False),
        lambda table: table.to_csv(quoting=2, index_label=False),
        lambda table: "Chairs, run 1\n\n" + table.rename(columns=str.upper).to_csv() + ",,,\n",
        lambda table: table.astype({"trialNum": float}).to_csv(),
    ],
    ids=["excel", "european", "r", "titled", "floats"],
)
def test_a_table_reads_the_same_however_it_was_saved(samples, read_text, name, save):
    table = pd.read_csv(samples / name, sep="\t" if "strokes" in name else ",")
    assert contents(read_text("a.csv", save(table))) == contents(read_sketches(samples / name))


@pytest.mark.parametrize(
    "cell", ['["M1,1l2,2", "M5,5l1,1"]', "['M1,1l2,2', 'M5,5l1,1']", "[u'M1,1l2,2', u'M5,5l1,1']"]
)
def test_lists_of_paths(read_text, cell):
    table = pd.DataFrame(
        {"gameID": "g", "target": "cat", "repetition": [0, 1], "svg": [cell, "[]"]}
    )
    assert starts(read_text("a.csv", table.to_csv())) == {"g_cat_00": [1, 5], "g_cat_01": []}


def test_a_python_list_is_never_run(read_text, tmp_path):
    marker = tmp_path / "ran"
    with pytest.raises(InputError, match="line 2: the list of strokes is neither"):
        read_text("a.csv", f"trial\tsvg\n1\t[open({str(marker)!r}, 'w')]")
    assert not marker.exists()


def test_columns_can_be_mapped(read_text):
    text = "team,gameID,thing,round,age,ink\n007,x,cat,2,31,M1 1L5 5\n"
    columns = "pair=Team,target=thing,repetition=round,age=age,strokes=ink"
    (sketch,) = read_text("a.csv", text, columns=columns)
    assert sketch.labels == {"pair": "007", "target": "cat", "repetition": 2, "age": "31"}
    with pytest.raises(InputError, match=r"`columns=` names teem, but the columns are team, game"):
        read_text("a.csv", text, columns="pair=teem,strokes=ink")
    with pytest.raises(InputError, match=r"holds no sketches.*`columns=` strokes="):
        read_text("a.csv", text)


def spans(sketches):
    return [round(sketch.strokes[0].length, 3) for sketch in sketches]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("{}.csv", "svg,n\nM{x} 10h{length},1"),
        ("{}.csv", 'drawing,n\n"[[[{x}, {end}], [10, 10]]]",1'),
        ("{}.ndjson", '{{"drawing": [[[{x}, {end}], [10, 10]]]}}'),
        ("{}.json", '[{{"strokes": [[{{"x": {x}, "y": 10}}, {{"x": {end}, "y": 10}}]]}}]'),
        ("{}.svg", '<svg><path d="M{x} 10h{length}" stroke="black"/></svg>'),
    ],
)
def test_drawings_without_a_canvas_keep_their_relative_size_across_files(tmp_path, name, row):
    for stem, x, length in (("a", 10, 20), ("b", 650, 400)):
        (tmp_path / name.format(stem)).write_text(row.format(x=x, length=length, end=x + length))
    small, large = read_sketches(tmp_path)
    assert spans([small, large]) == [5, 100]
    assert (small.strokes[0].points[0, 0], large.strokes[0].points[-1, 0]) == (20, 280)
    stated = list(read_sketches(tmp_path, Labelling(canvas="1100x50")))
    assert (spans(stated), stated[1].canvas) == ([20, 400], (1100, 50))
    assert spans(read_sketches(tmp_path, Labelling(canvas="each"))) == [260, 260]


def test_a_stated_canvas_that_is_too_small_is_reported(read_text, capsys):
    read_text("a.csv", "trial\tsvg\n1\tM450,10h20\n", canvas=400)
    assert "start outside the canvas" in capsys.readouterr().err


def test_labels_are_text_in_one_spelling(read_text):
    text = "game,sender,stage,target,rep,land,svg\n007,NA,1.10,cafe\u0301,NA,NA,M1 1h5\n"
    labels = {"pair": "007", "sender": "NA", "stage": "1.10", "target": "caf\xe9", "land": "NA"}
    assert read_text("a.csv", text, columns="land=land")[0].labels == labels
    assert read_text("b.csv", text, columns="game=land")[0].labels["pair"] == "NA"


@pytest.mark.parametrize("suffix", [".xlsx", ".csv.gz"])
def test_workbooks_and_compressed_tables(read_text, tmp_path, suffix):
    expected = read_text("a.csv", STROKES)
    table = pd.read_csv(tmp_path / "a.csv", sep="\t")
    trials = pd.DataFrame({"pair": ["g1", "g2"], "condition": ["NA", "far"]})
    for frame, stem in ((table, "b"), (trials, "trials")):
        save = frame.to_excel if suffix == ".xlsx" else frame.to_csv
        save(tmp_path / f"{stem}{suffix}", index=False)
    assert contents(read_sketches(tmp_path / f"b{suffix}")) == contents(expected)
    joined = read_sketches(tmp_path / f"b{suffix}", Labelling(trials=tmp_path / f"trials{suffix}"))
    assert [sketch.labels["condition"] for sketch in joined] == ["NA", "far", "NA"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_unreadable_table_in_a_folder_is_passed_over_unless_it_holds_ink(tmp_path, encoding):
    (tmp_path / "a.csv").write_text(STROKES)
    (tmp_path / "people.csv").write_text("name,age\nZo\xeb,31\n", encoding)
    (tmp_path / "notes.json").write_text("{oops}")
    (tmp_path / "~$open.xlsx").write_text("\x05owner")
    assert len(list(read_sketches(tmp_path))) == 3
    (tmp_path / "b.csv").write_text(STROKES.replace("g", "\xe9"), encoding)
    with pytest.raises(InputError, match=r"b\.csv.*UTF-8"):
        list(read_sketches(tmp_path))


def test_a_table_may_state_its_canvas_and_pen(read_text):
    text = "trial;canvas_width;canvas_height;stroke_width;svg\n1;600;400;2,5;M450,10h20\n"
    (sketch,) = read_text("a.csv", text)
    assert (sketch.canvas, sketch.strokes[0].width) == ((600, 400), 2.5)
    assert starts([sketch]) == {"a_1": [450]}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("name", ["a.json", "a.ndjson"])
def test_a_list_as_python_saves_it(read_text, name, indent):
    records = [{"drawing": [[[0, 1], [0, 0]]], "score": float("nan"), "word": "cat"}] * 2
    sketches = read_text(name, json.dumps(records, indent=indent))
    assert starts(sketches) == {"a_1": [20], "a_2": [20]}
    assert sketches[0].labels == {"target": "cat"}


@pytest.mark.parametrize("span", ["1531943703000;1531943703500", "1531943703;1531943703,5"])
def test_stroke_times_in_milliseconds_or_seconds(read_text, span):
    text = f"trial;svgData;startStrokeTime;endStrokeTime\n1;M0,0h10h40;{span}\n"
    assert read_text("a.csv", text)[0].strokes[0].times.tolist() == [0, 100, 500]


def test_a_games_own_table_of_clicks_labels_its_strokes(samples):
    clicks = Labelling(trials=samples / "paperjs_png_csv" / "clicked_obj.csv")
    first, *_ = read_sketches(samples / "paperjs_stroke_events", clicks)
    assert (first.labels["repetition"], first.labels["condition"]) == (0, "control")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf_8(read_text):
    assert read_text("caf\udce9.csv", "trial\tsvg\n1\tM1,1h3")[0].id == r"caf\udce9_1"


def test_quick_draw_in_a_csv(read_text):
    (sketch,) = read_text("a.csv", 'drawing,key_id,word\n"[[[0, 10], [0, 0]]]",0123,cat\n')
    assert (starts([sketch]), sketch.labels) == ({"0123": [20]}, {"target": "cat"})


def test_jspsych_results_with_a_line_a_participant(read_text):
    stroke = [{"action": "start", "x": 400, "y": 5, "t": 10}, {"action": "end", "t": 20}]
    lines = (
        json.dumps(
            [{"trial_type": "sketchpad", "trial_index": 0, "subject": who, "strokes": [stroke]}]
        )
        for who in "ab"
    )
    sketches = read_text("results.txt.json", "\n".join(lines))
    assert starts(sketches) == {"a_0": [400], "b_0": [400]}
    assert sketches[0].canvas == (500, 500)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.csv",
            STROKES + "g1\t1\tcat\t2\tM9,9l1,1",
            "line 6: this sketch already has a stroke 2",
        ),
        ("a.csv", STROKES + "g1\t1\tcow\t11\tM9,9l1,1", "line 6: target is 'cow', but 'cat'"),
        ("a.csv", STROKES + "g1\t\tcat\t3\tM9,9l1,1", "line 6: .*which sketch"),
        ("a.csv", STROKES + "g1\tone\tcat\t3\tM9,9l1,1", "line 6: trial is 'one', not a whole"),
        ("a.csv", STROKES + "g1\t3\tcat\t1\t#NAME?", "line 6: svgData is '#NAME"),
        ("a.csv", STROKES + "g1\t3\tcat\t1\tM9,9l1", "line 6: .*not valid SVG path"),
        ("a.csv", "trial,png\n1,iVBORw0KGgoAAAAN", "line 2: the picture"),
        ("a.json", '[{"trial_type": "sketchpad"}]', "record 1: .*neither strokes nor png"),
        ("a.json", "[" * 5000, "not valid JSON"),
        ("a.ndjson", '{"drawing": []}\n\n{"drawing": [[[1', "line 3: not valid JSON"),
        ("a.ndjson", '{"drawing": []}\n{"word": "cat"}', "line 2: the record has no `drawing`"),
        ("a.ndjson", '{"drawing": [[[1, 2], [1]]]}', "line 1: stroke 1 should be"),
        ("a.ndjson", '{"drawing": [[[1, null], [1, 2]]]}', "line 1: a coordinate"),
        ("a.ndjson", '{"drawing": [], "canvas": [9999, 9]}', "line 1: a canvas"),
        ("a.ndjson", '{"drawing": [], "format_version": 3}', "line 1: .*version is 3.*Upgrade"),
    ],
    ids=range(15),
)
def test_a_fault_names_the_place_and_the_cause(read_text, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_text(name, text)


def test_mongodb_exports_read_as_plain_records(read_text):
    records = [
        {"_id": {"$oid": f"5b4{n}"}, "gameid": "g", "trialNum": {"$numberInt": "7"}, "svgData": d}
        for n, d in enumerate(["M3,3l1,1", "M5,5l1,1"])
    ]
    assert starts(read_text("a.json", "\n".join(map(json.dumps, records)))) == {"g_7": [3, 5]}


def test_a_column_of_ink_in_another_form_is_named(read_text):
    with pytest.raises(InputError, match="line 2: svg is '1 2 3', not a drawing"):
        read_text("a.csv", "pair,svg\np,1 2 3\n")
