"""`behavior`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("trials", metavar="INPUT...", nargs=-1, required=True, type=options.EXISTING)
@click.option("--by", metavar="COLUMN", help="The factor to compare.  [default: condition]")
@click.option(
    "--columns",
    multiple=True,
    metavar="OURS=THEIRS ...",
    help="Your names for our columns, such as pair=team rt=drawing_time.",
)
@click.option(
    "--values",
    multiple=True,
    metavar="OURS=THEIRS ...",
    help="Your words for our groups and conditions, such as shuffled=scrambled.",
)
@click.option(
    "--time-unit",
    metavar="UNIT",
    help="s, ms, log-s, log-ms, log10-s or log10-ms, where the times leave doubt.",
)
@options.exclude
@options.seed
@options.out_analysis(
    *("efficiency.csv", "curves.csv", "changes.csv", "exclusions.csv", "outliers.csv"),
    *("measures.csv", "means.csv", "conditions.csv", "partners.csv"),
    *("repetitions.svg", "pre_post.svg", "participants.svg", "conditions.svg", "partners.svg"),
)
def behavior(out: Path, **settings: Any) -> None:
    """Accuracy, time, message size and efficiency, in any design.

    INPUT is a trial table, an export's folder or a RefBank folder. Several are joined.
    """
    import experiments

    options.finish(experiments.behavior(**settings), out)


COMMANDS = [behavior]
