"""Each pair's drawings, a row for each target and a column for each repetition."""

from dataclasses import dataclass

import pandas as pd

from experiments.reporting import Html, render_template, thumbnail_url
from sketches import Sketch, path_data


@dataclass(frozen=True)
class Thumbnail:
    """A small copy of a sketch: SVG path data by pen width, or a picture's data URL."""

    canvas: tuple[int, int]
    paths: dict[float, str]
    picture: str = ""


def thumbnail(sketch: Sketch) -> Thumbnail:
    if sketch.image is None:
        paths: dict[float, str] = {}
        for stroke in sketch.strokes:
            paths[stroke.width] = paths.get(stroke.width, "") + path_data(stroke)
        return Thumbnail(sketch.canvas, paths)
    return Thumbnail(sketch.canvas, {}, thumbnail_url(sketch.image))


def gallery(labels: pd.DataFrame, thumbnails: dict[str, Thumbnail]) -> Html:
    pairs: dict[str, dict[str, dict[int, str]]] = {}
    shown = labels[labels["id"].isin(thumbnails)].sort_values(["pair", "target"])
    for name, pair, target, repetition in shown[["id", "pair", "target", "repetition"]].to_numpy():
        pairs.setdefault(pair, {}).setdefault(target, {})[repetition] = name
    return Html(
        render_template(
            "analyses/dynamics/gallery.html",
            pairs=pairs,
            repetitions=sorted(labels["repetition"].unique()),
            thumbnails=thumbnails,
        )
    )
