"""The map of all objects, and each set's similarity matrix."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from experiments.reporting import COLOURS, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .result import Stimuli

_MOST_VECTOR_POINTS = 1000
_MOST_LABELLED = 16
_LABEL_ROOM = 0.04  # of the map's width and height
_SET_MARKERS = "osD^vP"


def draw_map(result: "Stimuli") -> "Figure":
    from matplotlib import colormaps

    clustering = result.clustering
    points = np.pad(clustering.scores, ((0, 0), (0, 1)))[:, :2]
    shares = np.pad(clustering.explained, (0, 1))
    n_clusters, n = len(clustering.members), len(points)
    palette = np.array(COLOURS) if n_clusters <= len(COLOURS) else colormaps["tab20"](range(20))
    figure, axes = new_figure(size=(8.0, 5.6))
    area = float(np.clip(6000 / n, 7, 36))
    colours = palette[clustering.labels % len(palette)]
    axes.scatter(*points.T, s=area, c=colours, linewidths=0, rasterized=n > _MOST_VECTOR_POINTS)
    for number, one in enumerate(result.chosen):
        marker = _SET_MARKERS[number % len(_SET_MARKERS)]
        style = {"facecolors": "none", "edgecolors": "black", "linewidths": 0.8, "zorder": 4}
        axes.scatter(
            *points[one.rows].T, 2 * area + 20, marker=marker, **style, label=f"set {number + 1}"
        )
    labelled, room = np.empty((0, 2)), _LABEL_ROOM * np.ptp(points, axis=0)
    for number, rows in enumerate(clustering.members):
        centre = points[rows].mean(axis=0)
        if (np.abs(labelled - centre) < room).all(axis=1).any():
            continue
        labelled = np.vstack([labelled, centre])
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.75, "linewidth": 0}
        axes.text(*centre, number, ha="center", va="center", fontsize=8, bbox=box)
    axes.set(
        xlabel=f"Component 1 ({shares[0]:.0%} of variance)",
        ylabel=f"Component 2 ({shares[1]:.0%})",
    )
    if result.chosen:
        figure.legend(loc="outside upper right", ncols=6)
    return figure


def draw_similarity(result: "Stimuli", rows: list[int]) -> "Figure":
    similarity = result.likeness.similarity(rows, rows)
    lowest = min(result.likeness.similarity(one.rows, one.rows).min() for one in result.chosen)
    floor, n = min(np.floor(10 * lowest) / 10, 0.9), len(rows)
    figure, axes = new_figure(size=(5.8, 4.8))
    cells = axes.pcolormesh(
        *[np.arange(n)] * 2,
        np.ma.masked_where(np.eye(n, dtype=bool), similarity),
        cmap="Blues",
        vmin=floor,
        vmax=1,
        edgecolors="white",
        linewidth=0.5,
    )
    figure.colorbar(cells, label="Similarity (r)", shrink=0.7)
    for at, row in enumerate(rows):
        _place_thumbnail(axes, result.catalogue.renders[row].thumbnail, [(at, -1.05), (-1.05, at)])
    if n <= _MOST_LABELLED:
        for y, x in np.argwhere(~np.eye(n, dtype=bool)):
            colour = "white" if similarity[y, x] > floor + 0.6 * (1 - floor) else "black"
            text = f"{similarity[y, x]:.2f}".replace("0.", ".")
            axes.text(x, y, text, ha="center", va="center", color=colour, fontsize=min(9, 72 / n))
    axes.set(xlim=(-1.6, n - 0.5), ylim=(n - 0.5, -1.6), aspect="equal")
    axes.set_axis_off()
    return figure


def _place_thumbnail(axes: Any, thumbnail: bytes, places: list[tuple[float, float]]) -> None:
    image = Image.open(io.BytesIO(thumbnail)).convert("RGB")
    across, down = np.array(image.size) / (2 * max(image.size))
    for x, y in places:
        axes.imshow(
            image, extent=(x - across, x + across, y + down, y - down), interpolation="none"
        )
