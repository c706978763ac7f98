"""Whatever a file holds, reading and drawing it either works or gives an InputError."""

import contextlib
import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumbing import InputError
from sketches import read_sketches, render_sketch, summarise_sketches, to_svg, write_ndjson

pytestmark = pytest.mark.filterwarnings("error")

NUMBERS = ["0", "1", "-2", "7.5", ".5", "90", "1e3", "1e-300", "1e300", "1e999", "9" * 400, "NaN"]
numbers = st.sampled_from(NUMBERS[:6]) | st.sampled_from(NUMBERS)
lengths = st.builds(str.__add__, numbers, st.sampled_from(["", "", "%", "mm", "px", "x"]))


def listed(least, most):
    return st.lists(numbers, min_size=least, max_size=most).map(" ".join)


commands = st.one_of(
    listed(count, count).map(letter.__add__)
    for letter, count in zip("MmLhvCsQtAaZ", [2, 2, 2, 1, 1, 6, 4, 4, 2, 7, 7, 0], strict=True)
)
arcs = st.builds("A{} {} {}".format, listed(3, 3), st.sampled_from(["0 1", "10"]), listed(2, 2))
paths = st.lists(commands | arcs, max_size=4).map(lambda rest: "M1 2" + "".join(rest))
transforms = st.builds(
    "{}({})".format,
    st.sampled_from(["matrix", "scale", "rotate", "skewX"]),
    listed(1, 1) | listed(2, 6),
)
paints = st.sampled_from(
    ["none", "red", "url(#a)", "currentColor", "hsl(1e999 0 none)", "rgb(", "#"]
)
VALUES = {"d": paths, "transform": transforms, "viewBox": listed(4, 4), "points": listed(0, 5)}
VALUES |= dict.fromkeys(
    ["x", "x2", "r", "rx", "width", "height", "stroke-width", "opacity"], lengths
)
VALUES |= {"stroke": paints, "fill": paints, "id": st.just("a"), "href": st.just("#a")}
attributes = (
    st.lists(st.sampled_from(list(VALUES)), unique=True, max_size=5)
    .flatmap(
        lambda names: st.tuples(*(VALUES[name].map(f'{name}="{{}}"'.format) for name in names))
    )
    .map(" ".join)
)
tags = st.sampled_from(
    ["path", "rect", "circle", "line", "polygon", "g", "use", "svg", "symbol", "image"]
)
elements = st.recursive(
    paths.map('<path d="{}"/>'.format) | st.builds("<{} {}/>".format, tags, attributes),
    lambda inner: st.builds("<{0} {1}>{2}</{0}>".format, tags, attributes, inner),
    max_leaves=3,
)
documents = st.builds('<svg {}><g stroke="black">{}</g></svg>'.format, attributes, elements)

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | numbers
events = st.dictionaries(st.sampled_from(["x", "y", "t", "action"]), st.integers(0, 9) | scalars)
rows = st.lists(st.integers(0, 9) | scalars, min_size=2, max_size=2)
values = (
    scalars
    | paths
    | st.sampled_from(["sketchpad", "iVBORw0KGgo", "[", "[{1}]", "['M1 1', ...]", "[[[1], [1j]]]"])
    | st.lists(paths | scalars | st.lists(events | rows | scalars, max_size=3), max_size=2)
)
FIELDS = "drawing strokes svg png canvas pen_width trial repetition pair key_id context trial_type"
FIELDS += " format_version simulated currStrokeNum startStrokeTime endStrokeTime canvas_width extra"
INKS = [{"drawing": [[[1, 2], [3, 4]]]}, {"svg": "M1 2l3 4", "canvas_height": 50}, {}]
records = st.builds(
    dict.__or__,
    st.sampled_from(INKS),
    st.dictionaries(st.sampled_from(FIELDS.split()), values, max_size=3),
)


@pytest.fixture(scope="module")
def survives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")

    def attempt(name, content):
        (folder / name).write_bytes(content)
        with contextlib.suppress(InputError):
            sketches = list(read_sketches(folder / name))
            write_ndjson(sketches, folder / "again.ndjson")
            for sketch in sketches:
                if max(sketch.canvas) <= 400:
                    assert render_sketch(sketch).shape[:2] == sketch.canvas[::-1]
                assert "nan" not in to_svg(sketch).partition(">")[2]
            assert str(summarise_sketches(sketches))

    return attempt


def damaged(content):
    edits = st.lists(st.tuples(st.integers(0, len(content) - 1), st.integers(0, 255)), max_size=3)
    return edits.map(lambda changes: bytes(dict(changes).get(n, b) for n, b in enumerate(content)))


def zipped(name, content, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


def object_array():
    stream = io.BytesIO()
    header = {"descr": "|O", "fortran_order": False, "shape": (1,)}
    np.lib.format.write_array_header_1_0(stream, header)
    pickle.dump(np.fromiter([np.array([[1, 2, 0], [3, 4, 1]], "i2")], object), stream, protocol=2)
    return stream.getvalue()


@settings(max_examples=120)
@given(documents)
def test_svg(survives, document):
    survives("a.svg", document.encode())


@settings(max_examples=200)
@given(st.lists(records, min_size=1, max_size=2))
def test_records(survives, found):
    survives("a.ndjson", "\n".join(map(json.dumps, found)).encode())


@settings(max_examples=100)
@given(damaged(b"gameID,trial,stroke,svg\ng,1,1,M1 2l3 4\ng,2,1,\"['M1 2', 'M3 4h5']\"\n"))
def test_tables(survives, content):
    survives("a.csv", content)


@settings(max_examples=200)
@given(damaged(object_array()))
def test_object_arrays(survives, content):
    survives("a.npz", zipped("train.npy", content))


@settings(max_examples=100)
@given(damaged(zipped("a.svg", '<svg><path d="M1 2h3"/></svg>')), st.sampled_from(["zip", "npz"]))
def test_zips(survives, content, suffix):
    survives(f"a.{suffix}", content)
