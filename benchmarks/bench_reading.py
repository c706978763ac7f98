"""Reading and rasterising Quick, Draw! sketches and study 1's SVGs, beside CairoSVG.

The sketches are the six raw samples, each copy turned, stretched and jittered afresh.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import orjson

from sketches import read_sketches, render_sketch

from .measuring import SHARED_DATA, measure_command, measure_process, record, seconds

PEER_SAMPLE = 300
REPEATS = 3
READ_AND_DRAW = """
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from sketches import read_sketches, render_sketch
for sketch in read_sketches(sys.argv[1]):
    render_sketch(sketch)
"""


def varied_lines(count: int) -> Iterator[bytes]:
    rng = np.random.default_rng(0)
    lines = (SHARED_DATA / "formats" / "quickdraw_raw" / "cat.ndjson").read_bytes().splitlines()
    samples = [orjson.loads(line) for line in lines]
    tables = [np.concatenate(sample["drawing"], axis=1) for sample in samples]
    for number, (sample, table) in enumerate(
        islice(cycle(zip(samples, tables, strict=True)), count)
    ):
        warp = np.eye(2) + rng.normal(0, 0.15, (2, 2))
        x, y = (warp @ table[:2] + rng.normal(0, 0.3, table[:2].shape)).round(2)
        times, start, drawing = table[2].astype(int), 0, []
        for stroke in sample["drawing"]:
            span = slice(start, start + len(stroke[0]))
            drawing.append([x[span], y[span], times[span]])
            start = span.stop
        fields = sample | {"key_id": str(number), "drawing": drawing}
        yield orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n"


def cairo_pixels(svg: bytes) -> object:
    """CairoSVG's raster, short of encoding it as a PNG."""
    from cairosvg.parser import Tree
    from cairosvg.surface import PNGSurface

    return PNGSurface(Tree(bytestring=svg), None, 96, background_color="white").cairo.get_data()


def cairo_quick_draw(line: bytes) -> object:
    """The usual script: a path for each stroke, and a viewBox that fits them."""
    drawing = orjson.loads(line)["drawing"]
    xs, ys = ([value for stroke in drawing for value in stroke[axis]] for axis in (0, 1))
    side = max(max(xs) - min(xs), max(ys) - min(ys)) * 300 / 260
    box = f"{(min(xs) + max(xs) - side) / 2} {(min(ys) + max(ys) - side) / 2} {side} {side}"
    paths = "".join(
        f'<path d="M{" ".join(f"{x},{y}" for x, y in zip(*stroke[:2], strict=True))}"/>'
        for stroke in drawing
    )
    return cairo_pixels(
        f'<svg width="300" height="300" viewBox="{box}" fill="none" stroke="black"'
        f' stroke-width="{side / 60}" stroke-linecap="round" stroke-linejoin="round">'
        f"{paths}</svg>".encode()
    )


def rate(work: Callable[[bytes], object], items: list[bytes]) -> float:
    return len(items) / seconds(lambda: [work(item) for item in items], REPEATS)


def quick_draw(folder: Path, count: int) -> dict[str, float]:
    small, large = folder / "small.ndjson", folder / "large.ndjson"
    for path, n_sketches in ((small, count // 10), (large, count)):
        with path.open("wb") as stream:
            stream.writelines(varied_lines(n_sketches))
    tenth, whole = (
        measure_process([sys.executable, "-c", READ_AND_DRAW, p]) for p in (small, large)
    )
    peer = rate(cairo_quick_draw, list(varied_lines(PEER_SAMPLE)))
    command = measure_command("render", small, "--out", folder / "png")
    return {
        "sketches": count,
        "per_second_on_one_core": count / whole.seconds,
        "cairosvg_per_second_on_one_core": peer,
        "times_cairosvg": count / whole.seconds / peer,
        "peak_mb": whole.peak_mb,
        "peak_mb_at_a_tenth": tenth.peak_mb,
        "render_command_pngs_per_second_at_a_tenth": count // 10 / command.seconds,
    }


def study_1() -> dict[str, float]:
    folder = SHARED_DATA / "study1" / "svg"
    files = sorted(folder.iterdir())
    # CairoSVG stops at the published files' invalid viewBox.
    mended = [path.read_bytes().replace(b"[0, 0, 300, 300]", b"0 0 300 300") for path in files]
    ours = len(files) / seconds(
        lambda: [render_sketch(s).size for s in read_sketches(folder)], REPEATS
    )
    peer = rate(cairo_pixels, mended)
    return {
        "read_ms_a_file": 1000 * seconds(lambda: list(read_sketches(folder))) / len(files),
        "per_second": ours,
        "cairosvg_per_second": peer,
        "times_cairosvg": ours / peer,
        "info_command_seconds_for_one_file": measure_command("info", files[0]).seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sketches", type=int, default=100_000)
    count = parser.parse_args().sketches
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        record("reading", quick_draw=quick_draw(Path(folder), count), study_1=study_1())


if __name__ == "__main__":
    main()
