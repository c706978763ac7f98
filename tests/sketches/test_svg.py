import io
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image

from plumbing import InputError
from sketches import is_blank, render_sketch

LINE = '<path d="M10 20L30 20"/>'


def ends(sketch):
    return [stroke.points[[0, -1]].ravel().tolist() for stroke in sketch.strokes]


DRAWINGS = [
    '<path d="M10 10L90 20L50 80L20"/><path d="M10 90H60LNaN 5 5 5"/><use href="#gone"/>',
    '<polyline points="10 10 90 20 50 80 20"/><circle cx="50" cy="50" r="wide"/>',
    '<style>rect{x:9px;y:20px;width:50px;height:40%}circle{r:20px}</style><rect/><circle cy="70"/>',
    '<path d="M10 80Q30 0 50 50T90 30M5 5h20v20z" />',
    '<path d="M10 50C10 10 40 10 40 50S70 90 70 50s10-20 20 0"/>',
    '<path d="M20 50a30 15 30 1015-20A10 10 0 0\n1 80 80"/>',
    '<rect x="10" y="20" width="70" height="50%" rx="12"/><circle cx="50" cy="45" r="9"/>',
    '<ellipse cx="50" cy="50" rx="40" ry="20" transform="rotate(30 50 50)"/>',
    '<polygon points="10,10 90,20 50,90"/><polyline points="5 90 30 60 5 40"/>',
    '<g transform="translate (50,10)scale(2) rotate(20)"><line x2="5mm" y2="24pt"/></g>',
    '<g style="transform: translate(40px, 5px) rotate(0.1turn)"><line x2="50"/></g>',
    '<defs><path id="p" d="M0 0l20 20"/></defs><use href="#p" x="10"/><use href="#p" y="50"/>',
    '<symbol id="s" viewBox="-1 -1 12 12"><circle cx="5" cy="5" r="4" stroke-width="1"/></symbol>'
    '<use href="#s" x="10" y="20" width="80" height="40"/>',
    '<svg x="20" width="60" height="90" viewBox="0 0 30 30" preserveAspectRatio="xMinYMax">'
    '<path d="M5 5L25 25"/></svg>',
    "<style>path{stroke:none}.a,#b{stroke:#000;stroke-width:8px}g>.a{stroke-width:2!important}</style>"
    '<path d="M5 5H90"/><path class="x a" d="M5 25H90" stroke-width="1"/>'
    '<path id="b" d="M5 45H90" style="stroke-width:12"/>'
    '<g><path class="a" d="M5 75H90" style="stroke-width:12"/></g>',
    '<g display="none"><path d="M5 5H90"/></g><g visibility="hidden"><path d="M5 25H90"/>'
    '<path d="M5 45H90" visibility="visible"/></g><path d="M5 65H90" stroke-opacity="0"/>'
    '<clipPath><path d="M5 85H90"/></clipPath>',
    '<path transform="scale(9)" vector-effect="non-scaling-stroke" d="M1 1L9 7" stroke-width="9"/>',
    '<path d="M10 10A0 0 0 0 1 50 50A9 9 0 0 1 50 50L05 090"/>',
    '<path d="M10 20H60" transform="rotate(70)" transform-origin="center"/>'
    '<path d="M10 20H40" style="transform: scale(-1); transform-origin: 40px 30%"/>',
    '<switch><g requiredExtensions="x"><path d="M5 5H90"/></g><path d="M5 45H90"/>'
    '<path d="M5 85H90"/></switch>',
]


def test_drawings_look_as_they_do_in_a_browser(browser, read_svg):
    root = 'width="200" height="200" viewBox="0 0 100 100" stroke-width="4"'
    ends = 'stroke-linecap="round" stroke-linejoin="round"'
    page = browser.new_page(viewport={"width": 200, "height": 200})
    for body in DRAWINGS:
        page.set_content(
            f'<body style="margin:0"><svg stroke="black" fill="none" {ends} {root}>{body}</svg>'
        )
        theirs = np.array(Image.open(io.BytesIO(page.screenshot())).convert("L")).astype(int)
        ours = render_sketch(read_svg(body, root))
        assert (theirs < 128).any()
        assert np.abs(ours - theirs).sum() / (255 - theirs).sum() < 0.08, body
    page.close()


def test_curves_stay_within_a_tenth_of_a_pixel(read_svg):
    (stroke,) = read_svg('<circle cx="50" cy="50" r="40"/>').strokes
    middles = (stroke.points[1:] + stroke.points[:-1]) / 2
    assert np.abs(np.hypot(*(middles - 50).T) - 40).max() < 0.11


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("M10,20", [[10, 20, 10, 20]]),
        ("M10,20z", [[10, 20, 10, 20]]),
        ("M1 2L3 4M5 6L7 8", [[1, 2, 3, 4], [5, 6, 7, 8]]),
        ("M0 0M1 2L3 4", [[1, 2, 3, 4]]),
        ("m1 2 1e1-.5.5.5", [[1, 2, 11.5, 2]]),
        ("M05 010L100 007.05", [[5, 10, 100, 7.05]]),
        ("M1 1h2v2zl5 5", [[1, 1, 1, 1], [1, 1, 6, 6]]),
        ("", []),
    ],
)
def test_path_data(read_svg, data, expected):
    assert ends(read_svg(f'<path d="{data}"/>')) == expected


@pytest.mark.parametrize(
    ("root", "canvas", "line"),
    [
        ('width="300" height="300" viewBox="[0, 0, 300, 300]"', (300, 300), [10, 20, 30, 20]),
        ('width="1in" height="72pt"', (96, 96), [10, 20, 30, 20]),
        ('width="100%" height="100%" viewBox="10 10 80 40"', (80, 40), [0, 10, 20, 10]),
        ('width="200" viewBox="0 0 100 50"', (200, 100), [20, 40, 60, 40]),
        ('width="200" height="100" viewBox="0 0 100 100"', (200, 100), [60, 20, 80, 20]),
        ('viewBox="0 0 8192 8192"', (4096, 4096), [5, 10, 15, 10]),
        ("", (300, 300), [20, 150, 280, 150]),
    ],
)
def test_the_page_gives_the_canvas(read_svg, root, canvas, line):
    sketch = read_svg(LINE, root)
    assert (sketch.canvas, ends(sketch)) == (canvas, [line])


def test_styles_that_a_browser_ignores_are_ignored(read_svg, capsys):
    sketch = read_svg(
        '<style>path:not(){stroke:none}</style><g stroke-width="3">'
        '<path d="M1 1H9" stroke-width="none"/><path d="M1 5H9" opacity="undefined"/></g>'
    )
    assert [stroke.width for stroke in sketch.strokes] == [3, 3]
    assert "drawn as a browser does: 1" in capsys.readouterr().err


def test_illustrators_own_entities_work(read_text):
    (sketch,) = read_text(
        "a.svg",
        '<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd" ['
        '<!ENTITY ns_svg "http://www.w3.org/2000/svg"><!ENTITY st0 "stroke:#000;stroke-width:3">]>'
        '<svg xmlns="&ns_svg;" viewBox="0 0 99 99"><switch><foreignObject/>'
        '<g><path style="&st0;" d="M1 1H9"/></g></switch></svg>',
    )
    assert [stroke.width for stroke in sketch.strokes] == [3]


def test_no_other_file_is_read(read_text, read_svg, tmp_path, capsys):
    (tmp_path / "ink.xml").write_text(LINE)
    (tmp_path / "ink.dtd").write_text(f"<!ENTITY ink '{LINE}'>")
    (tmp_path / "ink.css").write_text("path { stroke-width: 9 }")
    (tmp_path / "ink.svg").write_text('<svg><path id="p" d="M1 1H9"/></svg>')
    folder = tmp_path.as_uri()
    for doctype in (
        f'[<!ENTITY ink SYSTEM "{folder}/ink.xml">]',
        f'SYSTEM "{folder}/ink.dtd"',
        f'[<!ENTITY % more SYSTEM "{folder}/ink.dtd">%more;]',
    ):
        with pytest.raises(InputError, match="not readable as SVG"):
            read_text("a.svg", f'<!DOCTYPE svg {doctype}><svg stroke="red">&ink;</svg>')
    assert read_svg(f'<style>@import "{folder}/ink.css";</style>{LINE}').strokes[0].width == 1
    Image.new("L", (9, 9)).save(tmp_path / "ink.png")
    inner = f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{tmp_path}/ink.png"/></svg>'
    outside = read_svg(
        f'<use href="{folder}/ink.svg#p"/><image href="{tmp_path}/ink.png"/>'
        f'<image width="99" height="99" href="data:image/svg+xml,{quote(inner)}"/>'
        f'<filter id="f"><feImage href="{tmp_path}/ink.png"/></filter>'
        '<rect width="50" height="50" stroke="none" fill="white" filter="url(#f)"/>'
    )
    assert render_sketch(outside).min() == 255
    assert "not read: 2" in capsys.readouterr().err


def test_entities_that_multiply_are_refused(read_text):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    with pytest.raises(InputError, match="not readable as SVG"):
        read_text("a.svg", f'<!DOCTYPE svg [<!ENTITY e0 "ha">{entities}]><svg>&e10;</svg>')


COPIES = "".join(f'<g id="g{n + 1}">' + f'<use href="#g{n}"/>' * 10 + "</g>" for n in range(9))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('<path d="M1 1L1e999 5"/>', "coordinate"),
        ('<path d="M1 1H5" style="transform:scale(2);transform-box:fill-box"/>', "not supported"),
        ('<path d="M1 1H5" stroke-width="' + "9" * 5000 + '"/>', "too large"),
        ("<path", "not readable as SVG"),
        ("<g>" * 210 + "</g>" * 210, "nest over"),
        ('<g id="a"><use href="#a"/></g>', "nest over"),
        (f'<g id="g0"/>{COPIES}', "number over"),
        (f'<path id="g0" d="{"M1 1" * 99_000}"/>{COPIES}', "characters"),
        ('<path d="M0 0' + "C9e5 0 0 9e5 0 0" * 400 + '"/>', "1,000,000 points"),
        (f"<style>{':not(' * 2000}a{')' * 2000}{{fill:red}}</style>", "nested too deeply"),
    ],
    ids=range(10),
)
def test_a_fault_names_the_file_and_the_cause(read_svg, body, cause):
    with pytest.raises(InputError, match=rf"a\.svg: .*{cause}"):
        read_svg(body)


def test_a_tinted_page_is_no_drawing(read_svg):
    backdrop = '<rect width="100%" height="100" fill="#eee" stroke="none"/>'
    assert read_svg(backdrop).strokes == ()
    assert is_blank(read_svg(backdrop))
    assert (
        len(read_svg(backdrop + backdrop.replace("100%", "20").replace("#eee", "red")).strokes) == 1
    )


def test_a_page_sized_by_the_window_takes_its_view_box(read_svg):
    assert read_svg(LINE, 'width="100vw" height="100vh" viewBox="0 0 80 70"').canvas == (80, 70)


def test_a_path_gives_the_same_points_however_it_is_spaced(read_svg):
    steps = np.random.default_rng(0).normal(0, 9, (20, 3, 2)).round(5)
    data = "M50,40.5" + "".join("c" + " ".join(f"{x:f},{y:f}" for x, y in step) for step in steps)
    tight, loose = (read_svg(f'<path d="{d}"/>').strokes for d in (data, data.replace(",", " ")))
    assert tight[0].points.tolist() == loose[0].points.tolist()
