"""Sketches that are parsed and drawn in worker processes give what one process gives."""

import os
import signal
import zipfile
from itertools import islice

import numpy as np
import orjson
import pandas as pd
import psutil
import pytest

from plumbing import InputError, parallel
from sketches import (
    Labelling,
    Sketch,
    embed_sketches,
    read_sketches,
    render_sketch,
    render_sketches,
)
from sketches.batches import Batches
from vision import Encoder, encode_png, read_image


def record(n):
    """Quick, Draw!'s layout, with our own here and there, and some with no id."""
    drawing = np.random.default_rng(n).integers(0, 255, (2, 2, 4)).tolist()
    kind = {"countrycode": "NZ"} if n % 7 != 3 else {"canvas": 256}
    return {"word": f"w{n % 3}", "drawing": drawing} | kind | ({"key_id": n} if n % 5 else {})


def write(path, records):
    path.write_bytes(b"\n\n".join(map(orjson.dumps, records)))
    return path


@pytest.fixture(scope="module")
def encoder():
    return Encoder(lambda images: images[:, 0, ::4, ::4])


@pytest.fixture
def in_workers(monkeypatch):
    """Make a small input count as a large one, and give the number of pools started."""
    pools, start = [], parallel._in_processes
    monkeypatch.setattr(parallel, "_in_processes", lambda *a: pools.append(1) or start(*a))
    monkeypatch.setattr(parallel, "count_cores", lambda: 2)
    for name, value in {
        "sketches.batches._READ_AHEAD_BYTES": 0,
        "sketches.writing._BATCH_BYTES": 5000,
        "vision.networks._CPU_BATCH": 4,
    }.items():
        monkeypatch.setattr(name, value)
    return pools


def test_features_labels_and_notes_are_the_same(encoder, in_workers, tmp_path, capsys):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(write(tmp_path / "a.ndjson", map(record, range(90))), "a.ndjson")
        archive.writestr(
            "p_owl_1.png", encode_png(np.eye(50, dtype=np.uint8)[..., None].repeat(3, 2) * 99)
        )
    labelling = Labelling(trials=pd.DataFrame({"sketch": ["81", "a_86"], "trial": [1, 2]}))
    sketches = list(read_sketches(tmp_path / "all.zip", labelling))
    notes = capsys.readouterr().err
    found = embed_sketches(tmp_path / "all.zip", encoder, labelling)
    assert in_workers
    assert [line.split(" (")[0] for line in notes.splitlines()] == [
        line.split(" (")[0] for line in capsys.readouterr().err.splitlines() if "Embed" not in line
    ]
    np.testing.assert_array_equal(found.matrix, encoder.embed(map(render_sketch, sketches)))
    assert found.labels["id"].tolist() == [sketch.id for sketch in sketches]
    assert found.labels["target"].tolist() == [sketch.labels["target"] for sketch in sketches]
    assert found.labels["trial"].dropna().tolist() == [1, 2]


@pytest.mark.parametrize(
    "last_page",
    ['viewBox="0 0 90 90"', "", 'width="100%"', 'viewBox="0 0 9 9" style="width: -5px"'],
)
def test_svgs_are_left_to_workers_if_they_have_a_page(in_workers, tmp_path, last_page):
    pages = ['width="80" height="60"', 'style="width: 70px; height: 70px"'] * 30 + [last_page]
    (tmp_path / "svg").mkdir()
    for n, page in enumerate(pages):
        ink = f'<path d="M5 5L{n} 40" stroke="{"red" if n % 9 else "black"}"/>'
        (tmp_path / "svg" / f"{n}.svg").write_text(f"<svg {page}>{ink}</svg>")
    parsed = [isinstance(item, Sketch) for item in Batches(tmp_path / "svg", None)]
    assert parsed == [False] * 60 + ["90" not in last_page]
    assert render_sketches(tmp_path / "svg", tmp_path / "png") == 61
    assert in_workers
    for sketch in read_sketches(tmp_path / "svg"):
        stored = read_image(tmp_path / "png" / f"{sketch.id}.png")
        np.testing.assert_array_equal(stored, render_sketch(sketch))


@pytest.mark.parametrize(
    "text", ["<svg", '<svg viewBox="0 0 9 9"><path d="M0 0L1e99 1" stroke="red"/></svg>']
)
def test_a_faulty_svg_is_refused_in_the_same_words(tmp_path, text):
    (path := tmp_path / "a.svg").write_text(text)
    with pytest.raises(InputError, match=r"a\.svg") as alone:
        list(read_sketches(path))
    with pytest.raises(InputError) as shared:
        render_sketches(path, tmp_path / "png")
    assert str(shared.value) == str(alone.value)


def test_a_few_hundred_sketches_start_no_worker(encoder, tmp_path, monkeypatch):
    monkeypatch.delattr(parallel, "_in_processes")
    path = write(tmp_path / "a.ndjson", map(record, range(300)))
    assert len(embed_sketches(path, encoder)) == render_sketches(path, tmp_path / "png") == 300


def test_rendering_is_the_same(in_workers, tmp_path):
    path = write(tmp_path / "a.ndjson", map(record, range(90)))
    assert render_sketches(path, tmp_path / "png") == 90
    assert in_workers
    for sketch in read_sketches(path):
        stored = read_image(tmp_path / "png" / f"{sketch.id}.png")
        np.testing.assert_array_equal(stored, render_sketch(sketch))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (record(1), "both '1': .*line 3 and .*line 181"),
        (record(91) | {"drawing": [[1]]}, "line 181: stroke 1"),
    ],
)
def test_a_workers_fault_names_its_line(in_workers, tmp_path, last, message):
    path = write(tmp_path / "a.ndjson", [*map(record, range(90)), last])
    with pytest.raises(InputError, match=message):
        render_sketches(path, tmp_path / "png")
    assert not (tmp_path / "png").exists()


def test_a_killed_worker_changes_nothing(encoder, in_workers, tmp_path):
    sketches = list(read_sketches(write(tmp_path / "a.ndjson", map(record, range(200)))))
    before = set(psutil.Process().children())
    stream = (rows for _, rows in encoder.embed_stream(sketches, render_sketch))
    first = list(islice(stream, 2))
    started = set(psutil.Process().children()) - before
    os.kill(next(p.pid for p in started if "LokyProcess" in " ".join(p.cmdline())), signal.SIGKILL)
    found = np.concatenate([*first, *stream])
    np.testing.assert_array_equal(found, encoder.embed(map(render_sketch, sketches)))
