"""`behavior` and `observe`."""

from pathlib import Path
from typing import Any

import click

from .. import options


@click.command()
@click.argument("trials", nargs=-1, required=True, type=options.EXISTING_FILE)
@options.exclude
@options.seed
@options.out_folder
def behavior(out: Path, **settings: Any) -> None:
    """Accuracy, response time and efficiency, from one or more trial tables."""
    import experiments

    options.finish(experiments.behavior(**settings), out)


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
    click.echo(f"{result}\n\nTrials: {result.save(out)}")


COMMANDS = [behavior, observe]
