"""The sections of the stimuli report."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from experiments.reporting import (
    Block,
    Html,
    Methods,
    Note,
    Plot,
    Section,
    Tabulation,
    Text,
    plural,
    render_template,
)

from .figures import draw_map, draw_similarity

if TYPE_CHECKING:
    from .result import Stimuli

_MOST_CONTEXTS_SHOWN = 4


def build_sections(result: "Stimuli") -> list[Section]:
    overview: list[Block] = [Tabulation(result.summary()), *map(Note, result.notes)]
    caption = "The first two principal components. Colours mark clusters, as do numbers that fit."
    return [
        Section(
            "Summary", [Html(render_template("analyses/stimuli/templates/style.html")), *overview]
        ),
        Section("Proposed sets", _sets(result)),
        Section("Map", [Plot("map", partial(draw_map, result), caption)]),
        Section("Clusters", _clusters(result)),
        Section("Other contexts", _other_contexts(result)),
        Section("Left out", _troubles(result)),
        Section("Methods", [Methods(_methods(result))]),
    ]


def _sheet(result: "Stimuli", title: str, rows: Sequence[int], *, large: bool = False) -> Html:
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


def _sets(result: "Stimuli") -> list[Block]:
    if not result.chosen:
        return [Text("There are too few distinct objects for a set.")]
    caption = "Mean similarity within each set, and between it and the nearest other set."
    blocks: list[Block] = [Tabulation(result.set_table(), caption)]
    for number, one in enumerate(result.chosen, 1):
        blocks += [
            _sheet(result, f"Set {number}", one.rows, large=True),
            Plot(
                f"set{number}_similarity",
                partial(draw_similarity, result, one.rows),
                f"Similarity within set {number}.",
            ),
        ]
    return blocks


def _clusters(result: "Stimuli") -> list[Block]:
    blocks: list[Block] = [
        Text(
            f"Clusters of at least {result.set_size} come first, the tightest at the top. Each"
            " sheet runs from the cluster's centre outward. To choose a set yourself, run again"
            " with --pick and a cluster's number, or objects' names joined by commas."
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


def _other_contexts(result: "Stimuli") -> list[Block]:
    contexts = result.context_rows
    blocks: list[Block] = [
        Text(
            f"contexts.json also holds {plural(len(contexts['centres']), 'context')} made of a"
            " cluster's centre and its nearest neighbours, and a close and a far context for each"
            f" of {plural(len(contexts['close']), 'target')}. Some follow, with the target first."
        )
    ]
    for rows in contexts["centres"][:_MOST_CONTEXTS_SHOWN]:
        blocks.append(
            _sheet(result, f"Centre of cluster {result.clustering.labels[rows[0]]}", rows)
        )
    for close, far in list(zip(contexts["close"], contexts["far"], strict=True))[
        :: result.set_size
    ]:
        blocks.append(_sheet(result, f"Close, then far, for {result.names[close[0]]}", close + far))
    return blocks


def _troubles(result: "Stimuli") -> list[Block]:
    left_out, warnings = result.left_out, result.catalogue.warnings
    blocks: list[Block] = [Tabulation(left_out) if len(left_out) else Text("Nothing was left out.")]
    if len(warnings):
        blocks.append(Tabulation(warnings, "Warnings: these lack a texture or colour of theirs."))
    return blocks


def _methods(result: "Stimuli") -> str:
    settings, made = result.catalogue.settings, result.catalogue.features.provenance
    n, clustering = len(result.names), result.clustering
    if settings:
        views = (
            f" and {settings.views - 1} more spaced evenly round it" if settings.views > 1 else ""
        )
        text = (
            f"We rendered {plural(n, 'mesh', 'meshes')} in {'grey' if settings.grey else 'colour'}"
            f" on white at {settings.size} × {settings.size} px, each centred and scaled to the"
            f" same bounding sphere, from a view {settings.azimuth:g}° off its front and"
            f" {settings.elevation:g}° above{views}."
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
            f" automatically, for Pearson similarity close to {result.likeness.ideal:g}"
            " within a set and low between sets, with near-duplicates excluded."
        )
    return text
