import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumbing import InputError, read_table, write_table

SAVED_AS = {
    "clean": "pair,rt\na,1.5\nb,20.25\n",
    "excel": "\ufeffpair,rt\r\na,1.5\r\nb,20.25\r\n,\r\n",
    "old mac": "pair,rt\ra,1.5\rb,20.25\r",
    "european": "pair;rt\na;1,5\nb;20,25\n",
    "separator line": "sep=;\npair;rt\na;1,5\nb;20,25\n",
    "tabs": "pair\trt\na\t1,5\nb\t20,25\n",
    "quoted commas": 'pair,rt\na,"1,5"\nb,"20,25"\n',
    "write.csv": '"","pair","rt"\n"1","a",1.5\n"2","b",20.25\n',
    "write.table": '"pair"\t"rt"\n"1"\t"a"\t1.5\n"2"\t"b"\t20.25\n',
    "title": "Pilot, second run\n\npair,rt\na,1.5\n\nb,20.25\n",
    "padded title": "Pilot;\n;\npair;rt\na;1,5\nb;20,25\n",
    "case and spaces": " Pair , RT \n a , 1.5\nb,20.25 \n",
    "joined files": "pair,rt\na,1.5\npair,rt\nb,20.25\n",
}


def saved(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, way):
    table = read_table(saved(tmp_path, SAVED_AS[way]), required=["pair", "rt"])
    assert table.text("pair").tolist() == ["a", "b"]
    assert table.numbers("rt").tolist() == [1.5, 20.25]


@pytest.mark.parametrize("title", ["", "My study\n", "My study,,\n,,\n", "Study; run 2, final\n\n"])
def test_the_header_is_found_without_knowing_any_column(tmp_path, title):
    table = read_table(saved(tmp_path, title + "y,x,g\n1,2,a|b|c|d\n3,4,a|b|c|d\n"))
    assert list(table.cells.columns) == ["y", "x", "g"]
    assert len(table.cells) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("pair,time\na,1\n", "no column rt"),
        ("pair,rt\na,1\nb,fast\n", "line 3: rt is 'fast'"),
        ("pair,rt\na,1\n\nb,\n", "line 4: rt is empty"),
        ("pair,rt\na,inf\n", "line 2: rt is 'inf'"),
        ('pair,rt\na,"1,234"\n', "line 2: the comma"),
        ("pair;rt\na;1,5\nb;1.500\n", "line 2: the comma"),
        ("pair,rt\na,1\nb,2,5\n", "line 3: 3 cells"),
        ("pair,rt\na,1,5\nb,2,5\n", "line 2: 3 cells"),
        ('pair,rt\n"a,1\nb,2\n', "line 2: a quoted cell"),
        ("pair,rt,RT\na,1,2\n", "two columns"),
        ("pair,rt\né,1\n".encode("cp1252"), "line 2: not UTF-8"),
        ("pair,rt\na,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read_table(saved(tmp_path, content), required=["pair", "rt"]).numbers("rt")
    assert "table.csv" in str(refusal.value)


def test_formulas_are_written_as_text(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "@SUM(A1)", "+a", "-b", "-1.5"], "n": [-1] * 5})
    write_table(frame, tmp_path / "t.csv")
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=name,n", "'=1+1,-1", "'@SUM(A1),-1", "'+a,-1", "'-b,-1", "-1.5,-1"]


@given(
    st.lists(
        st.tuples(
            st.text("ab'\"=+-@,;|\t\n\r é1.").map(str.strip),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
    )
)
def test_what_is_written_reads_back_unchanged(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    frame = pd.DataFrame(rows, columns=["name", "value"])
    write_table(frame, path)
    table = read_table(path)
    assert table.cells["name"].tolist() == frame["name"].tolist()
    assert table.numbers("value").tolist() == frame["value"].tolist()
