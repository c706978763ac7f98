import gzip
import zipfile

import numpy as np
import openpyxl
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
    "joined, with marks": "\ufeffpair,rt\na,1.5\n\ufeffpair,rt\nb,20.25\n",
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
        ("pair;rt\na;1,5\nb;1.500\n", "line 3: the point"),
        ("pair;rt\na;1.843\nb;2.500\n", "line 2: the point"),
        ("pair\trt\na\t950\nb\t2.500\n", "line 3: the point"),
        ("pair;rt\na;1.5\nb;2,5\n", "line 3: the comma"),
        ("pair;rt;x;y\na;1.843;0,5;0.5\n", "line 2: the point"),
        ("pair,rt\na,1\nb,2,5\n", "line 3: 3 cells"),
        ("pair,rt\na,1,5\nb,2,5\n", "line 2: 3 cells"),
        ('pair,rt\n"a,1\nb,2\n', "line 2: a quoted cell"),
        ("pair,rt,RT\na,1,2\n", "two columns"),
        ("pair,rt\né,1\n".encode("cp1252"), "line 2: not UTF-8"),
        ("pair,rt\na,1\n".encode("utf-16"), "not UTF-8"),
        (b"SQLite format 3\0\x10\0", "is a database.*export"),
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


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("rt;score\n1.843;0,1\n950;0,25\n", [1843, 950]),
        ('rt,score\n"1,843",0.1\n950,0.25\n', [1843, 950]),
        ("rt;score\n1.843;0.1\n2.500;0.25\n", [1.843, 2.5]),
        ("rt;score\n1,843;1\n2,500;2\n", [1.843, 2.5]),
        ("rt;score\n1.843,5;1\n1.000.000;2\n", [1843.5, 1e6]),
        ("rt;score\n1\u202f843,5;1\n\u22122;2\n", [1843.5, -2]),
        ("rt,score\n1.843,1\n2.500,2\n", [1.843, 2.5]),
    ],
)
def test_the_whole_table_settles_the_decimal_mark(tmp_path, content, expected):
    assert read_table(saved(tmp_path, content)).numbers("rt").tolist() == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.1 1.10 1.0 1", "1.1 1.10 1.0 1"),
        ("007 7 7.0", "007 7 7"),
        ("Sofa sofa sofa", "sofa sofa sofa"),
        ("UK NA US", "UK NA US"),
        ("ann ann NA NA bo bo", "ann ann NA NA bo bo"),
        ("ann ann NA bo bo", "ann ann  bo bo"),
    ],
)
def test_names_are_text(tmp_path, cells, expected):
    content = "name,y\n" + "".join(f"{cell},1\n" for cell in cells.split())
    assert " ".join(read_table(saved(tmp_path, content)).names("name")) == expected


def test_r_quotes_a_name_but_not_a_missing_value(tmp_path):
    table = read_table(saved(tmp_path, '"name","y"\n"NA",NA\nNA,2\n"a,NA,b",3\n'))
    assert table.names("name").tolist() == ["NA", "", "a,NA,b"]


def scores(seed=0, pairs=5):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "pair": np.repeat([f"pair{n}" for n in range(pairs)], 8),
            "repetition": np.tile(range(8), pairs),
            "rt": rng.lognormal(2, 0.5, 8 * pairs).round(3),
        }
    )


@pytest.mark.parametrize("label", ["Total", "Grand Total", "MEAN:", "Yhteensä", "Σ", ""])
@pytest.mark.parametrize("how", [["sum"], ["mean"], ["mean", "std"]])
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_summary_rows_are_not_data_whatever_their_label(tmp_path, capsys, label, how, marks):
    data = scores()
    foot = data[["repetition", "rt"]].agg(how).round(2).assign(pair=[label, "SD"][: len(how)])
    content = pd.concat([data, foot]).to_csv(index=False, sep=marks[0], decimal=marks[1])
    assert read_table(saved(tmp_path, content)).numbers("rt").tolist() == data["rt"].tolist()
    assert "line 42" in capsys.readouterr().err


@pytest.mark.parametrize("label", ["{} Total", "{} Yhteensä", "Mean", ""])
def test_subtotals_are_not_data(tmp_path, label):
    def total(rows, name):
        return pd.DataFrame({"pair": [label.format(name)], "rt": rows["rt"].sum().round(3)})

    data = scores()
    parts = [part for name, rows in data.groupby("pair") for part in (rows, total(rows, name))]
    content = pd.concat([*parts, total(data, "Grand")]).to_csv(index=False)
    assert read_table(saved(tmp_path, content)).numbers("rt").tolist() == data["rt"].tolist()


def test_a_total_that_does_not_add_up_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 42: this looks like a summary \(Total"):
        read_table(saved(tmp_path, scores().to_csv(index=False) + "Total,12,99.5\n"))


@pytest.mark.parametrize("name", ["mean", "Max", "M", "newcomer"])
def test_data_that_resembles_a_summary_is_kept(tmp_path, name):
    for seed in range(10):
        data = scores(seed).replace("pair4", name)
        data.loc[39, "rt"] = np.nan
        data.loc[seed, "pair"] = ""
        assert len(read_table(saved(tmp_path, data.to_csv(index=False))).cells) == 40
        assert len(read_table(saved(tmp_path, scores(seed)[:33].to_csv(index=False))).cells) == 33


def test_a_workbook_and_a_gzipped_file_read_like_the_plain_one(tmp_path):
    data = scores().replace("pair0", "007")
    data.to_csv(tmp_path / "t.csv.GZ", index=False, compression="gzip")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["a pilot"]}).to_excel(book, sheet_name="notes")
        data.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
        book.sheets["data"]["A1"] = "My study"
    for name in ("t.csv.GZ", "t.xlsx"):
        table = read_table(tmp_path / name, required=["pair", "rt"])
        assert table.names("pair").tolist() == data["pair"].tolist()
        assert table.numbers("rt").tolist() == data["rt"].tolist()
    assert table.cells.index[0] == 4
    with pytest.raises(InputError, match=r"several sheets.*notes, data"):
        read_table(tmp_path / "t.xlsx")


def test_bombs_and_damaged_files_are_refused(tmp_path):
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"\n" * 40_000_000))
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(b"a,b\n1,2\n")[:-5])
    (tmp_path / "text.xlsx").write_text("a,b\n1,2\n")
    (tmp_path / "old.xls").write_text("")
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 40_000_000)
    wide = openpyxl.Workbook()
    wide.active["XFD1"] = 1
    wide.save(tmp_path / "wide.xlsx")
    causes = {"bomb": "unpacks", "cut": "not a whole", "text": "not a workbook", "old": "Save it"}
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=causes.get(path.name.split(".")[0], "limits")):
            read_table(path)


def test_the_shared_faulty_tables_read_as_meant(shared_data):
    folder = shared_data / "faults"
    plain = read_table(folder / "thousands_plain.csv").numbers("rt")
    assert read_table(folder / "thousands.csv").numbers("rt").tolist() == plain.tolist()
    assert "Total" not in set(read_table(folder / "totals_row.csv").names("pair"))


def test_a_value_that_is_also_a_column_s_name_does_not_make_its_row_the_header(tmp_path):
    path = saved(tmp_path, "pair,medium\na,drawing\nb,drawing\n")
    assert list(read_table(path, optional=["drawing"]).cells) == ["pair", "medium"]
