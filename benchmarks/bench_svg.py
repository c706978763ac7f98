"""Our pictures of seeded random SVGs, beside Chromium's. No picture may differ without a note.

The documents use what drawing programs write: pens, fills, erasers, masks, styles and copies.
"""

import argparse
import base64
import io
import random
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from sketches import read_sketches, render_sketch

from .measuring import record

SIDE = 120
_A_ROW = 10
_COLOURS = ["black", "#000", "#111", "red", "rgb(20 90 200)", "hsl(120, 60%, 30%)", "#0008"]


class Generator:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.definitions: list[str] = []
        self.rules: list[str] = []
        self.n_names = 0
        # Some documents are nearly plain, to try the border of the quick path.
        self.wildness = self.rng.choice([0.03, 0.15, 1, 1])

    def sometimes(self, chance: float) -> bool:
        return self.rng.random() < chance * self.wildness

    def number(self, low: float = 10, high: float = 90) -> str:
        return f"{self.rng.uniform(low, high):.2f}"

    def points(self, count: int) -> str:
        return " ".join(f"{self.number()},{self.number()}" for _ in range(count))

    def name(self) -> str:
        self.n_names += 1
        return f"n{self.n_names}"

    def define(self, tag: str, attributes: str, inside: str) -> str:
        name = self.name()
        self.definitions.append(f'<{tag} id="{name}" {attributes}>{inside}</{tag}>')
        return name

    def geometry(self) -> str:
        n, points = self.number, self.points
        x, y = n(), n()
        return self.rng.choice(
            [
                f'path d="M{points(1)}C{points(3)}S{points(2)}"',
                f'path d="M{points(1)}Q{points(2)}T{points(1)}M{points(1)}L{points(2)}"',
                f'path d="M{points(1)}A{n(9, 40)} {n(9, 40)} {n()} 0 1 {points(1)}z"',
                f'path d="M{points(3)}ZM{points(3)}Z" fill-rule="evenodd"',
                f'path d="M{x} {y}{self.rng.choice(["", "z", "l0 0", "h.01"])}"',
                f'line x1="{x}" y1="{y}" x2="{n()}%" y2="{n(3, 20)}mm"',
                f'polyline points="{points(4)}"',
                f'polygon points="{points(3)}"',
                f'rect x="{n(5, 40)}" y="{n(5, 40)}" width="{n(9, 50)}" height="{n(9, 50)}"'
                + self.rng.choice(["", ' rx="6"', ' ry="30"']),
                f'circle cx="{x}" cy="{y}" r="{n(1, 20)}"',
                f'ellipse cx="{x}" cy="{y}" rx="{n(3, 30)}" ry="{n(3, 30)}"',
            ]
        )

    def transform(self) -> str:
        n = self.number
        return self.rng.choice(
            [
                f'transform="translate({n(-9, 9)} {n(-9, 9)}) scale({n(0.6, 1.2)})"',
                f'transform="rotate({n(0, 360)} 50 50)"',
                f'transform="matrix({n(0.5, 1)} {n(-0.3, 0.3)} {n(-0.3, 0.3)} {n(0.5, 1)} 9 9)"',
                f'transform="rotate({n()})" transform-origin="center"',
            ]
        )

    def style(self) -> str:
        """Some properties, as attributes, in `style` or in a style sheet."""
        n, choice = self.number, self.rng.choice
        chances = {
            "stroke": (0.4, choice([*_COLOURS, "white", "white", "none", "currentColor"])),
            "color": (0.1, choice(_COLOURS)),
            "fill": (0.3, choice([*_COLOURS, "#fff", "transparent"])),
            "stroke-width": (0.6, n(1, 9) + choice(["", "px", "%", "pt"])),
            "stroke-linecap": (0.2, choice(["butt", "square"])),
            "stroke-linejoin": (0.2, choice(["miter", "bevel"])),
            "stroke-dasharray": (0.07, "9 7"),
            choice(["opacity", "stroke-opacity", "fill-opacity"]): (0.15, choice(["0", n(0, 1)])),
            "vector-effect": (0.05, "non-scaling-stroke"),
            "paint-order": (0.03, "stroke"),
            choice(["display", "visibility"]): (0.03, choice(["none", "hidden"])),
        }
        chosen = {key: value for key, (chance, value) in chances.items() if self.sometimes(chance)}
        if self.sometimes(0.04):
            stops = '<stop stop-color="black"/><stop offset="1" stop-color="orange"/>'
            chosen["fill"] = f"url(#{self.define('linearGradient', '', stops)})"
        text, way = ";".join(f"{key}:{value}" for key, value in chosen.items()), self.rng.random()
        if way < 0.5:
            return " ".join(f'{key}="{value}"' for key, value in chosen.items())
        if way < 0.7:
            moved = f";transform:translate({n(0, 9)}px,3%) rotate(0.02turn)" * self.sometimes(0.1)
            return f'style="{text}{moved}"'
        if way < 0.75 and "stroke" in chosen:
            return f'style="--ink:{chosen["stroke"]};{text};stroke:var(--ink)"'
        name = self.name()
        self.rules.append(f"{choice(['', 'svg ', ':not(a)>'])}.{name}{{{text}}}")
        return f'class="{name}"'

    def effect(self) -> str:
        kind = self.rng.randrange(4)
        if kind == 0:
            eraser = f'<path d="M{self.points(3)}" stroke="black" stroke-width="14" fill="none"/>'
            inside = f'<rect width="100%" height="100%" fill="white" stroke="none"/>{eraser}'
            return 'mask="url(#{})"'.format(
                self.define("mask", 'maskUnits="userSpaceOnUse"', inside)
            )
        if kind == 1:
            inside = f'<circle cx="50" cy="50" r="{self.number(15, 40)}"/>'
            return f'clip-path="url(#{self.define("clipPath", "", inside)})"'
        if kind == 2:
            region = 'filterUnits="userSpaceOnUse" x="-99" y="-99" width="400" height="400"'
            name = self.define("filter", region, '<feOffset dx="6" dy="3"/>')
            return f'filter="url(#{name})"'
        head = '<path d="M0 0L3 1.5L0 3z" fill="black" stroke="none"/>'
        return 'marker-end="url(#{})"'.format(
            self.define("marker", 'refY="1.5" orient="auto"', head)
        )

    def element(self, depth: int = 0) -> str:
        n, kind = self.number, self.rng.random()
        own = self.style() + f" {self.transform()}" * (self.rng.random() < 0.2)
        if depth > 1 or kind < 0.6:
            return f"<{self.geometry()} {own}/>"
        inside = "".join(self.element(depth + 1) for _ in range(self.rng.randint(1, 3)))
        place = f'x="{n(0, 20)}" y="{n(0, 20)}"'
        size = f'width="{n(40, 80)}" height="{n(40, 80)}"'
        fit = self.rng.choice(["xMidYMid", "xMinYMax slice", "none"])
        box = f'viewBox="10 10 80 70" preserveAspectRatio="{fit}"'
        if kind < 0.75:
            return f"<g {own} {self.effect() if self.sometimes(0.6) else ''}>{inside}</g>"
        if kind < 0.85 or not self.sometimes(1):
            return f'<use href="#{self.define("g", "", inside)}" {place} {own}/>'
        if kind < 0.91:
            name = self.define(self.rng.choice(["symbol", "svg"]), box, inside)
            return f'<use xlink:href="#{name}" {place} {size} {own}/>'
        if kind < 0.97:
            return f"<svg {place} {size} {self.rng.choice(['', box])}>{inside}</svg>"
        language = self.rng.choice(["fr", "de, en", "en-US"])
        return f'<switch><g systemLanguage="{language}">{inside}</g>{self.element(2)}</switch>'

    def document(self) -> str:
        body = "".join(self.element() for _ in range(self.rng.randint(1, 4)))
        if self.sometimes(0.2):
            paper = self.rng.choice(["white", "#eed", "#223"])
            body = f'<rect width="100%" height="100%" stroke="none" fill="{paper}"/>{body}'
        size = f'width="{SIDE}" height="{SIDE}"'
        if self.sometimes(0.2):
            size = f'style="width:{SIDE}px;height:{SIDE}px;background:#ffe"'
        box = self.rng.choice(["", 'viewBox="0 0 100 100"', 'viewBox="-5 0 110 90"'])
        turn = 'transform="rotate(20) scale(.8)"' * self.sometimes(0.05)
        return (
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
            f' {size} {box} {turn} fill="none" stroke="black" stroke-width="3"'
            f' stroke-linecap="round" stroke-linejoin="round"><style>{"".join(self.rules)}</style>'
            f"<defs>{''.join(self.definitions)}</defs>{body}</svg>"
        )


def in_browser(browser: Any, documents: list[str]) -> Iterator[np.ndarray]:
    """Chromium's picture of each document, as (SIDE, SIDE, 3) uint8."""
    page = browser.new_page(viewport={"width": SIDE * _A_ROW, "height": SIDE * _A_ROW}, locale="en")
    for start in range(0, len(documents), _A_ROW**2):
        batch = documents[start : start + _A_ROW**2]
        images = "".join(
            f'<img style="float:left" width="{SIDE}" height="{SIDE}"'
            f' src="data:image/svg+xml;base64,{base64.b64encode(one.encode()).decode()}">'
            for one in batch
        )
        page.set_content(f'<body style="margin:0">{images}')
        sheet = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
        for at in range(len(batch)):
            top, left = (SIDE * n for n in divmod(at, _A_ROW))
            yield sheet[top : top + SIDE, left : left + SIDE]
    page.close()


def count_differing(ours: np.ndarray, theirs: np.ndarray) -> int:
    """Pixels that differ by a quarter of the range, once a blur has evened out the edges."""
    difference = np.atleast_3d(ours).astype(np.float32) - theirs
    return int((np.abs(cv2.GaussianBlur(difference, (0, 0), 1)).max(axis=2) > 64).sum())


def compare(browser: Any, documents: list[str], folder: Path) -> Iterator[dict[str, Any]]:
    """For each document: our `sketch`, their `picture`, the pixels `differing`, and our `notes`."""
    for document, theirs in zip(documents, in_browser(browser, documents), strict=True):
        (folder / "a.svg").write_text(document, encoding="utf-8")
        with redirect_stderr(io.StringIO()) as said:
            (sketch,) = read_sketches(folder / "a.svg")
        differing = count_differing(render_sketch(sketch), theirs)
        yield {
            "sketch": sketch,
            "picture": theirs,
            "differing": differing,
            "notes": said.getvalue(),
        }


def main() -> None:
    from playwright.sync_api import sync_playwright

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=1000)
    seeds = range(10_000, 10_000 + parser.parse_args().documents)
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        found = list(compare(browser, [Generator(s).document() for s in seeds], Path(folder)))
    wrong = {seed: one for seed, one in zip(seeds, found, strict=True) if one["differing"] > 10}
    record(
        "svg",
        documents=len(found),
        on_the_quick_path=sum(not one["sketch"].svg for one in found),
        differing_with_a_note=sum(bool(one["notes"]) for one in wrong.values()),
        differing_silently={s: one["differing"] for s, one in wrong.items() if not one["notes"]},
    )


if __name__ == "__main__":
    main()
