"""`stimuli`: from meshes to contexts."""

from pathlib import Path
from typing import Any

import click

from . import options


def _parse_picks(_context: object, _option: object, texts: tuple[str, ...]) -> list[Any]:
    return [
        int(text) if text.isdecimal() else [name.strip() for name in text.split(",")]
        for text in texts
    ]


@click.command()
@click.argument("meshes", type=options.EXISTING)
@options.out_analysis(
    "contexts.json",
    "features.npz",
    "objects.csv",
    "clusters.csv",
    "map.svg",
    "set*_similarity.svg",
    "images/*.png",
    "views/*/*.png",
)
@click.option(
    "--synset",
    "synsets",
    multiple=True,
    metavar="ID",
    help="A ShapeNet synset, a ModelNet class, or `all`. May be repeated.  [default: chairs]",
)
@click.option("--up", metavar="AXIS", help="Such as +Z, for meshes of no known layout.")
@click.option("--front", metavar="AXIS", help="Where a seated person looks, such as -Y.")
@click.option(
    "--orientations", type=options.EXISTING_FILE, help="A table with columns mesh, up and front."
)
@click.option("--size", default=448, help="A picture's side, in pixels.")
@click.option("--views", default=1, help="Views, spaced evenly round each object.")
@click.option("--azimuth", default=30.0, help="The first view's degrees off the front.")
@click.option("--elevation", default=20.0, help="Degrees above the horizon.")
@click.option("--grey", "--gray", is_flag=True, help="Plain grey, so that only shape counts.")
@click.option(
    "--clusters",
    type=click.IntRange(1),
    help="Clusters for k-means.  [default: 70 for 3,096 objects, fewer for fewer]",
)
@click.option("--sets", type=click.IntRange(1), default=2, help="Sets to propose.")
@click.option("--set-size", type=click.IntRange(2), default=8, help="Objects in a set.")
@click.option(
    "--similarity", default=0.9, help="The r to aim for within a set. Lower makes an easier game."
)
@click.option(
    "--context-size", type=click.IntRange(2), default=4, help="Objects in the other contexts."
)
@click.option(
    "--pick",
    "picks",
    multiple=True,
    callback=_parse_picks,
    metavar="CLUSTER|NAME,...",
    help="A set of your own: a cluster's number, or objects' names. May be repeated.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=120.0,
    help="Seconds before a mesh is given up.",
)
@options.encoder
@options.seed
@options.cluster
def stimuli(meshes: Path, out: Path, **settings: Any) -> None:
    """Render meshes, cluster them, and propose sets of objects.

    MESHES is ShapeNetCore, ModelNet, or any folder or zip of OBJ, GLB, glTF, OFF, STL or PLY files.
    A folder of pictures or photographs skips the rendering.
    """
    from experiments.analyses.stimuli import make_stimuli

    options.finish(make_stimuli(meshes, **settings), out)


COMMANDS = [stimuli]
