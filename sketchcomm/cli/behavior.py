"""`behavior`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("trials", nargs=-1, required=True, type=options.EXISTING_FILE)
@options.exclude
@options.seed
@options.out_analysis(
    *("efficiency.csv", "curves.csv", "changes.csv", "exclusions.csv", "outliers.csv"),
    *("repetitions.svg", "pre_post.svg", "participants.svg"),
)
def behavior(out: Path, **settings: Any) -> None:
    """Accuracy, response time and efficiency, from one or more trial tables."""
    import experiments

    options.finish(experiments.behavior(**settings), out)


COMMANDS = [behavior]
