"""Models that play: `agents` and `observe`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("design", type=options.EXISTING_FILE)
@click.option(
    "--drawings",
    type=options.EXISTING,
    required=True,
    help="Sketches that hold a drawing of each object, by id or by target.",
)
@options.out_analysis("trials.csv", "sketches.ndjson", "repetitions.svg", "series.svg")
@click.option("--learning/--no-learning", default=True, help="Whether agents learn from feedback.")
@options.encoder
@options.labelling
@options.seed
def agents(design: Path, drawings: Path, out: Path, **settings: Any) -> None:
    """Play a game design with simulated sketchers and viewers."""
    from experiments.agents import play_drawing_game

    options.finish(play_drawing_game(design, drawings, **settings), out)


@click.command()
@click.argument("design", type=options.EXISTING_FILE)
@click.option(
    "--sketches", type=options.EXISTING, required=True, help="The drawings, or their features."
)
@click.option("--viewer", type=click.Choice(["learning", "static"]), default="learning")
@click.option(
    "--objects",
    type=options.EXISTING_FOLDER,
    help="Pictures of the objects, for the prior.  [default: other pairs' first drawings]",
)
@click.option("--anchor/--no-anchor", default=True, help="Hold the learner near its prior.")
@click.option("--rehearsal/--no-rehearsal", default=True, help="Rehearse earlier trials.")
@click.option("--subsets/--no-subsets", default=True, help="Also learn from subsets of strokes.")
@click.option(
    "--sharing",
    type=click.FloatRange(0, 1),
    default=0.2,
    help="The share of what is learnt that carries to a new sketcher.",
)
@options.exclude
@options.encoder
@options.labelling
@options.cluster
@options.seed
@options.out_file
def observe(
    out: Path, anchor: bool, rehearsal: bool, subsets: bool, sharing: float, **settings: Any
) -> None:
    """Preview a recognition design by having model viewers play it."""
    import experiments

    learner = experiments.Learner(anchor, rehearsal, subsets, sharing)
    result = experiments.observe(learner=learner, **settings)
    options.show(f"{result}\n\nTrials: {result.save(out, overwrite=options.overwriting())}")


COMMANDS = [agents, observe]
