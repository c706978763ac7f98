import pandas as pd
import pytest

from experiments.reporting import (
    Analysis,
    Provenance,
    Section,
    Tabulation,
    format_effect,
    format_number,
    format_p,
)
from plumbing import InputError


class Example(Analysis):
    title = "Example"

    def __init__(self, names, inputs=()):
        self.names = names
        self.provenance = Provenance.record("example", inputs=inputs)

    def summary(self):
        return pd.DataFrame({"<b>": ["<i>"]})

    def results(self):
        return {"missing": float("nan")}

    def sections(self):
        return [Section("Table", [Tabulation(self.summary())])]

    def tables(self):
        return dict.fromkeys(self.names, self.summary())


def test_a_rerun_clears_its_own_stale_files_only(tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    Example(["kept", "more/stale"]).save(tmp_path)
    Example(["kept"], inputs=[tmp_path]).save(tmp_path)
    names = {path.name for path in tmp_path.glob("[!.]*")}
    assert names == {"mine.csv", "kept.csv", "report.html", "results.json"}


@pytest.mark.parametrize("given", ["a.csv", "."])
def test_an_input_is_never_replaced(tmp_path, given):
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(InputError, match=r"a.csv (is also an input|.not known)"):
        Example(["a"], inputs=[tmp_path / given]).save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_text_stays_text_in_reports_and_notebooks():
    for page in (Example([]).html(), Example([])._repr_html_()):
        assert "&lt;i&gt;" in page
        assert "<i>" not in page
        assert "<b>" not in page


@pytest.mark.parametrize(
    ("value", "text"),
    [(16442, "16,442"), (-0.5483, "-0.548"), (1734.2, "1,734"), (100.0, "100"), (True, "yes")],
)
def test_numbers_read_well(value, text):
    assert format_number(value) == text


@pytest.mark.parametrize(
    ("p", "text"), [(50 / 1001, "p = .0499"), (0.05, "p = .050"), (0.0009, "p < .001")]
)
def test_a_p_stays_on_its_side_of_the_line(p, text):
    assert format_p(p) == text


def test_each_of_a_list_of_sources_is_hashed(tmp_path):
    files = [tmp_path / "a", tmp_path / "b"]
    for file in files:
        file.write_text(file.name)
    assert list(Provenance.record("example", drawings=files).inputs) == list(map(str, files))
    assert list(Provenance.record("example", drawings=files[0]).inputs) == [str(files[0])]


def test_rounding_error_does_not_show():
    assert [format_number(value) for value in (-2.7e-16, -0.0, 2e-9)] == [
        "0.00",
        "0.00",
        "2.00e-09",
    ]
    assert "t(5) =" in format_effect({"b": 1.0, "t": 2.0, "df": 4.99999, "p": 0.1})
