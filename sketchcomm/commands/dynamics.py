"""`dynamics`."""

from pathlib import Path
from typing import Any

import click

from .. import options


@click.command()
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@options.out_folder
@click.option("--by", metavar="LABEL", help="Compare conditions that whole pairs were assigned to.")
@options.permutations
@options.seed
@options.exclude
@options.labelling
@options.encoder
@options.cluster
def dynamics(out: Path, **settings: Any) -> None:
    """Test strokes, drift, convergence and divergence.

    INPUT is sketches in any format, or a features file.
    """
    import experiments

    options.finish(experiments.dynamics(**settings), out)


COMMANDS = [dynamics]
