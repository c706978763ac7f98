"""`language`."""

from pathlib import Path
from typing import Any

import click

from . import options

_DRAWN = (
    *("length", "replies", "feedback", "parts_of_speech"),
    *("dropped_words", "distinctiveness", "entropy", "separation"),
)


@click.command()
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@options.out_analysis(
    *(f"{name}.csv" for name in (*_DRAWN, "ngrams", "left_out")),
    *(f"{name}.svg" for name in (*_DRAWN, "trajectories")),
)
@click.option(
    "--columns",
    metavar="LABEL=COLUMN,...",
    help="Columns that hold labels, such as pair=gameID,text=said.",
)
@options.permutations
@options.seed
@options.exclude
@options.text
@options.text_encoder
def language(out: Path, columns: str | None, **settings: Any) -> None:
    """Test how descriptions shorten, and which words survive.

    INPUT is an export's or RefBank's folder, or a table with a column of text.
    """
    import experiments
    from sketches import Labelling

    options.finish(experiments.language(labelling=Labelling(columns=columns), **settings), out)


COMMANDS = [language]
