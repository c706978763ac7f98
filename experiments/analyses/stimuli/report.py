"""The sections of the stimuli report."""

import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
lazy from matplotlib import colormaps
lazy from matplotlib.figure import Figure

from experiments.reporting import (
    COLOURS,
    Block,
    Findings,
    Html,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    new_figure,
    plural,
    render_template,
)
from plumbing import spelled
from stimuli import Proposal

_MOST_VECTOR_POINTS = 1000
_MOST_LABELLED = 16
_LABEL_ROOM = 0.04  # of the map's width and height
_SET_MARKERS = "osD^vP"
_MOST_CONTEXTS_SHOWN = 4
_CHECK_FACING = (
    "Check which way the objects face: a file does not say where its front is. One that is upside"
    " down or turned away will seem unlike the rest. To turn it, run again with `orientations=` and"
    " a table of mesh, up and front."
)


def build_sections(result: Proposal, summary: pd.DataFrame, notes: list[str]) -> list[Section]:
    overview: list[Block] = [Findings(_reached(result))] if result.chosen else []
    overview += [Tabulation(summary), *map(Note, map(spelled, notes))]
    if result.catalogue.settings:
        overview.append(Note(spelled(_CHECK_FACING)))
    caption = "The first two principal components. Colours mark clusters, as do numbers that fit."
    return [
        Section(
            "Summary", [Html(render_template("analyses/stimuli/templates/style.html")), *overview]
        ),
        Section("Proposed sets", _sets(result)),
        Section("Map", [Plot("map", partial(_draw_map, result), caption)]),
        Section("Clusters", _clusters(result)),
        Section("Other contexts", _other_contexts(result)),
        Section("Left out", _troubles(result)),
        Section("Methods", [Methods(_methods(result))]),
    ]


def _sheet(result: Proposal, title: str, rows: Sequence[int], *, large: bool = False) -> Html:
    sets, twins = result.objects["set"].array, result.objects["duplicate_of"].array
    tiles = []
    for row in rows:
        render = result.catalogue.renders[row]
        marks = {
            f"set {sets[row]}": not pd.isna(sets[row]) and not large,
            f"near-duplicate of {twins[row]}": twins[row] and not large,
            "see warnings": render.warnings,
        }
        tiles.append(
            {
                "name": result.names[row],
                "image": (render.pngs[0], "png") if large else (render.thumbnail, "webp"),
                "marks": [mark for mark, applies in marks.items() if applies],
            }
        )
    template = "analyses/stimuli/templates/sheet.html"
    return Html(render_template(template, title=title, tiles=tiles, large=large))


def _sets(result: Proposal) -> list[Block]:
    if not result.chosen:
        return [Text("There are too few distinct objects for a set.")]
    caption = "Mean similarity within each set, and between it and the nearest other set."
    blocks: list[Block] = [Tabulation(result.set_table(), caption)]
    for number, one in enumerate(result.chosen, 1):
        blocks += [
            _sheet(result, f"Set {number}", one.rows, large=True),
            Plot(
                f"set{number}_similarity",
                partial(_draw_similarity, result, one.rows),
                f"Similarity within set {number}.",
            ),
        ]
    return blocks


def _clusters(result: Proposal) -> list[Block]:
    blocks: list[Block] = [
        Text(
            spelled(
                f"Clusters of at least {result.set_size} come first, the tightest at the top. Each"
                " sheet runs from the cluster's centre outward. To choose a set yourself, run again"
                " with `picks=` and a cluster's number, or objects' names joined by commas."
            )
        )
    ]
    ranked = result.clusters.sort_values("rank", kind="stable")
    for number, size, similarity in zip(
        ranked["cluster"], ranked["size"], ranked["similarity"], strict=True
    ):
        title = f"Cluster {number}: {plural(size, 'object')}"
        title += f", mean similarity {similarity:.2f}" if size > 1 else ""
        blocks.append(_sheet(result, title, result.clustering.members[number]))
    return blocks


def _other_contexts(result: Proposal) -> list[Block]:
    contexts = result.context_rows
    blocks: list[Block] = [
        Text(
            f"contexts.json also holds {plural(len(contexts['centres']), 'context')} made of a"
            " cluster's centre and its nearest neighbours, as many hard ones made in the same way"
            " from a random object of each cluster, and a close and a far context for each of"
            f" {plural(len(contexts['close']), 'target')}. Some follow, with the target first."
        )
    ]
    for kind, title in (("centres", "Centre of"), ("hard", "Hard context from")):
        for rows in contexts[kind][:_MOST_CONTEXTS_SHOWN]:
            blocks.append(
                _sheet(result, f"{title} cluster {result.clustering.labels[rows[0]]}", rows)
            )
    for close, far in list(zip(contexts["close"], contexts["far"], strict=True))[
        :: result.set_size
    ]:
        blocks.append(_sheet(result, f"Close, then far, for {result.names[close[0]]}", close + far))
    return blocks


def _troubles(result: Proposal) -> list[Block]:
    left_out, warnings = result.left_out, result.catalogue.warnings
    blocks: list[Block] = [Tabulation(left_out) if len(left_out) else Text("Nothing was left out.")]
    if len(warnings):
        blocks.append(Tabulation(warnings, "Warnings: these lack a texture or colour of theirs."))
    return blocks


def _reached(result: Proposal) -> list[str]:
    table = result.set_table()
    sentences = [
        f"The {size} objects of set {number} have a mean similarity of r = {within:.2f}."
        for number, size, within in zip(table["set"], table["size"], table["within"], strict=True)
    ]
    if len(table) > 1:
        sentences.append(f"Between sets, the mean is at most r = {table['between'].max():.2f}.")
    return sentences


def _methods(result: Proposal) -> str:
    settings, made = result.catalogue.settings, result.catalogue.features.provenance
    n, clustering = len(result.names), result.clustering
    if settings:
        views = (
            f" and {settings.views - 1} more spaced evenly round it" if settings.views > 1 else ""
        )
        text = (
            f"We rendered {plural(n, 'mesh', 'meshes')} in {'grey' if settings.grey else 'colour'}"
            f" on white at {settings.size} × {settings.size} px, each centred and scaled to the"
            f" same bounding sphere, from a view {settings.elevation:g}° above and"
            f" {settings.azimuth:g}° round from the axis that we took as its front{views}."
        )
    else:
        text = f"We used {plural(n, 'picture')} of objects."
    text += (
        f" Features were taken from layer {made['layer']} of {made['model']}, centred and scaled to"
        f" unit length, and reduced to {plural(len(clustering.explained), 'principal component')}"
        f" ({clustering.explained.sum():.0%} of the variance). K-means gave"
        f" {plural(len(clustering.members), 'cluster')} of {len(clustering.members[-1]):,} to"
        f" {len(clustering.members[0]):,} objects."
    )
    n_picked = sum(one.origin == "picked" for one in result.chosen)
    if n_picked:
        text += f" We picked {plural(n_picked, 'set')} by eye."
    if len(result.chosen) > n_picked:
        text += (
            f" We chose {plural(len(result.chosen) - n_picked, 'set')} of {result.set_size}"
            " automatically, to be alike within a set and unlike between sets, with"
            " near-duplicates excluded."
        )
    text += "".join(f" {sentence}" for sentence in _reached(result))
    return text


def _draw_map(result: Proposal) -> Figure:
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


def _draw_similarity(result: Proposal, rows: list[int]) -> Figure:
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
