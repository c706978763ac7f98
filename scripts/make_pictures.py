"""Make the manual's pictures: `make pictures`, or for some of them,

    python -m scripts.make_pictures [--demo FOLDER] [NAME ...]

Drawings in them are the demo's, and so simulated. Other people's data shows only as curves.
"""

import io
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

import sketchcomm as sc
from experiments.reporting import Analysis, Plot
from experiments.reporting.style import STYLE, new_figure
from tests.conftest import SHARED_DATA
from tests.server import pages

IMAGES = Path(__file__).parents[1] / "docs" / "images"
VGG16 = sc.Encoder("vgg16")
CUED_GAMES = SHARED_DATA / "refbank" / "hawkins2020_characterizing_cued"
PICTURES: dict[str, Callable[[Path], list[bytes]]] = {}


def picture(make: Callable[[Path], list[bytes]]) -> None:
    """`make` turns the demo's folder into PNGs, which are set side by side under its name."""
    PICTURES[make.__name__] = make


@picture
def series(demo: Path) -> list[bytes]:
    """The first series of each of three pairs, beside its object."""
    rows = list({row[0].labels["pair"]: row for row in reversed(_series(demo))}.values())[-3:]

    def draw() -> Figure:
        figure, grid = new_figure(len(rows), 1 + len(rows[0]), size=(9, 3.3))
        for row, axes in zip(rows, grid, strict=True):
            render = sc.read_image(demo / "stimuli" / "images" / f"{row[0].labels['target']}.png")
            for one, image in zip(axes, [render, *map(sc.render_sketch, row)], strict=True):
                one.imshow(image, cmap="gray")
                one.set_axis_off()
        for number, one in enumerate(grid[0]):
            one.set_title(f"drawing {number}" if number else "the object", loc="center")
        return figure

    return _png(Plot("series", draw, stamp="simulated"))


@picture
def stimuli(demo: Path) -> list[bytes]:
    html = (demo / "report.html").read_text(encoding="utf-8")
    return [_shoot(html, "div:has(> img[title])", count=2)]


@picture
def game(demo: Path) -> list[bytes]:
    with _two_players(demo, "drawing") as (sender, receiver, target):
        drawn = (one for one in sc.read_sketches(demo / "sketches.ndjson"))
        sketch = next(one for one in drawn if one.labels["target"] == target)
        for stroke in sketch.strokes:
            pages.draw(sender, [*stroke.points[:-1:4], stroke.points[-1]])
        pages.wait_for_ink(receiver, pages.ink(sender))
        return [page.screenshot() for page in (sender, receiver)]


@picture
def chat(demo: Path) -> list[bytes]:
    lines = ["a stool, red seat", "with a back?", "no back"]
    with _two_players(demo, "text") as (sender, receiver, _):
        for page, line in zip((sender, receiver, sender), lines, strict=True):
            page.fill("#draft", line)
            page.press("#draft", "Enter")
            for reader in (sender, receiver):
                reader.locator("#lines").get_by_text(line).wait_for()
        return [page.screenshot() for page in (sender, receiver)]


@picture
def lesions(demo: Path) -> list[bytes]:
    return [_shoot(sc.lesion(_series(demo)[0], VGG16).html(), ".gallery .series:visible")]


@picture
def dynamics(demo: Path) -> list[bytes]:
    return _plot(sc.dynamics(SHARED_DATA / "study1" / "svg", VGG16), "curves")


@picture
def power(demo: Path) -> list[bytes]:
    return _plot(sc.power(demo / "features.npz", [6, 9, 12, 18, 24], simulations=300), "power")


@picture
def behavior(demo: Path) -> list[bytes]:
    return _plot(sc.behavior(SHARED_DATA / "study1" / "trials.csv"), "repetitions")


@picture
def matching(demo: Path) -> list[bytes]:
    folder = SHARED_DATA / "objects"
    return _plot(sc.match(folder / "sketches", folder / "images", VGG16), "confusion")


@picture
def conventions(demo: Path) -> list[bytes]:
    return _plot(sc.simulate("coordination"), "accuracy")


@picture
def lexicons(demo: Path) -> list[bytes]:
    games = sc.play_planted(sc.design_word_games(6), noise=0.1)
    return _plot(sc.lexicon(games.trials, vocabulary=games.vocabulary), "epochs")


@picture
def language(demo: Path) -> list[bytes]:
    return _plot(sc.language(CUED_GAMES, permutations=99), "parts_of_speech")


@picture
def listening(demo: Path) -> list[bytes]:
    plot = sc.listen(CUED_GAMES, folds=2, games=12, lesions=False).figures["accuracy"]
    return _png(plot)


def _series(demo: Path) -> list[list[sc.Sketch]]:
    found = defaultdict(list)
    for sketch in sc.read_sketches(demo / "sketches.ndjson"):
        if sketch.labels["condition"] == "repeated":
            found[sketch.labels["pair"], sketch.labels["target"]].append(sketch)
    return list(found.values())


def _plot(result: Analysis, name: str) -> list[bytes]:
    return _png(result.figures[name])


def _png(plot: Plot) -> list[bytes]:
    stream = io.BytesIO()
    with rc_context(STYLE):
        plot.figure.savefig(stream, format="png", dpi=110)
    return [stream.getvalue()]


@contextmanager
def _browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
            args=["--disable-gpu", "--disable-quic", "--disable-background-networking"],
        )


def _shoot(html: str, selector: str, count: int = 1) -> bytes:
    """The part of a report from the first element that matches to the `count`th."""
    with _browser() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.set_content(html)
        first, last = (page.locator(selector).nth(i).bounding_box() for i in (0, count - 1))
        clip = first | {"height": last["y"] + last["height"] - first["y"]}
        return page.screenshot(clip=clip, full_page=True)


@contextmanager
def _two_players(demo: Path, medium: str) -> Iterator[tuple]:
    """The sender's and the receiver's pages at a game's first trial, and its target."""
    study = {"medium": medium, "replies": medium == "text"}
    design = sc.design_game(demo / "stimuli", 1, study=study)
    options = {"port": 0, "block": False, "practice": False, "time_limit": 120}
    with (
        tempfile.TemporaryDirectory() as folder,
        sc.serve(design, demo / "stimuli", Path(folder, "study.db"), **options) as server,
        _browser() as browser,
    ):
        window = {"width": 760, "height": 520}
        tabs = [pages.start(browser.new_context(viewport=window), server.url) for _ in range(2)]
        yield *pages.by_role(*tabs), design.trials["target"].iloc[0]


def _save(parts: list[bytes], path: Path) -> None:
    images = [Image.open(io.BytesIO(part)).convert("RGB") for part in parts]
    step = max(image.width for image in images) + 32
    sheet = Image.new("RGB", (step * len(images) - 32, max(i.height for i in images)), "white")
    for place, image in enumerate(images):
        sheet.paste(image, (step * place, 0))
    # A palette makes the file a third of the size.
    sheet.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


@click.command(help=__doc__)
@click.option("--demo", type=click.Path(exists=True, path_type=Path), default="out/demo")
@click.argument("names", nargs=-1, type=click.Choice(list(PICTURES)))
def main(demo: Path, names: tuple[str, ...]) -> None:
    for name in names or PICTURES:
        _save(PICTURES[name](demo), IMAGES / f"{name}.png")
        click.echo(f"Made {name}.png")


if __name__ == "__main__":
    main()
