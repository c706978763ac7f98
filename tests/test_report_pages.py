"""Reports in a real browser: on paper, on a phone, and as a source of figures and tables."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from experiments.reporting import Methods, Plot, Section, Tabulation, new_figure

from .report_checks import find_small_text, find_unprinted_cells, read_pdf
from .test_reporting import Example

WIDE = pd.DataFrame(np.arange(90 * 18).reshape(90, 18) + 100_000).add_prefix("measurement_")
EFFECTS = pd.DataFrame(
    {"term": ["=a_b & c", "d"], "b": [-0.5, 2.0], "se": [0.1, 1.0], "p_holm": [5.5e-29, 0.25]}
).assign(size=["-5%", "[-2, -1] 3-4"])


def draw():
    figure, axes = new_figure(size=(10, 3))
    axes.plot([1, 2, 4])
    axes.set_xlabel("Repetition", fontsize=6)
    return figure


class Report(Example):
    simulated = True

    def sections(self):
        blocks = [
            Tabulation(EFFECTS, "50% off"),
            Tabulation(WIDE),
            Tabulation(WIDE.iloc[:20, :1]),
            Plot("rise", draw),
        ]
        return [Section("All", [*blocks, Methods("We counted.")])]


@pytest.fixture
def page(browser, tmp_path):
    with browser.new_context(permissions=["clipboard-read"]) as context:
        page = context.new_page()
        page.goto(Report([]).save(tmp_path / "out").as_uri())
        yield page


def test_every_cell_is_printed(page):
    assert find_unprinted_cells(page) == []
    page.add_style_tag(content=".table table { zoom: 4 !important }")
    assert find_unprinted_cells(page)


def test_on_a_phone_figures_can_be_read_and_what_scrolls_says_so(page):
    assert find_small_text(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.wait_for_selector("figure.wide")
    assert page.locator(".table.wide").count() == 1
    page.add_style_tag(content="img { min-width: 0 !important }")
    assert find_small_text(page) == ["rise"]


def test_tables_and_methods_are_copied(page):
    def copied(name):
        page.get_by_role("button", name=name).first.click()
        return page.evaluate("navigator.clipboard.readText()").splitlines()

    assert copied("APA") == [
        "50% off",
        "term\tb\tSE\tp (Holm)\tsize",
        "'=a_b & c\t-0.500\t0.100\t< .001\t-5%",
        "d\t2.00\t1.00\t.250\t[-2, -1] 3-4",
    ]
    latex = copied("LaTeX")
    assert r"\caption{50\% off}" in latex
    assert r"=a\_b \& c & $-$0.500 & 0.100 & $<$ .001 & $-$5\% \\" in latex
    assert r"d & 2.00 & 1.00 & .250 & {[}$-$2, $-$1] 3-4 \\" in latex
    assert re.fullmatch(
        r"The data were simulated.* We counted\. We used sketchcomm [\d.]+", copied("Copy")[0]
    )


def test_a_figure_is_saved_at_a_columns_width(page):
    def saved(name):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        return download.value.path()

    assert ElementTree.parse(saved("SVG")).getroot().get("width") == "174mm"
    page.get_by_label("Width").select_option("85")
    with Image.open(saved("PNG")) as picture:
        assert picture.size == (2008, 602)
        assert picture.convert("L").getextrema()[0] < 100
    page.evaluate("window.print = () => {}; 0")
    page.get_by_role("button", name="PDF").click()
    page.wait_for_selector("#alone", state="attached")
    [sheet] = read_pdf(page)
    assert sheet.get_size()[0] / 72 * 25.4 == pytest.approx(85, abs=0.5)
    assert "Repetition" in "".join(sheet.get_textpage().get_text_range().split())


def test_rows_are_hidden_only_in_a_long_table_that_says_so(page):
    tables = page.locator(".table").all()
    hides = "(box) => box.scrollHeight > box.clientHeight + 1"
    assert [table.locator(".scroll").evaluate(hides) for table in tables] == [False, True, False]
    assert ["Scroll down" in table.inner_text() for table in tables] == [False, True, False]
