"""`lesion` and `match`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@options.out_analysis(
    "importance.csv",
    "strokes.csv",
    "words.csv",
    "survival_rows.csv",
    "left_out.csv",
    "survival.svg",
    "maps/**/*",
)
@click.option(
    "--against",
    type=click.Choice(["next", "intact", "last", "object"], case_sensitive=False),
    default="next",
    help="Compare with the pair's next or last message, the intact one, or the target's picture.",
)
@click.option(
    "--objects",
    type=options.EXISTING_FOLDER,
    help="Pictures named after the targets. With --trials, adds each stroke's diagnosticity.",
)
@options.labelling
@options.exclude
@options.text
@options.encoder
@options.cluster
def lesion(source: Path, out: Path, **settings: Any) -> None:
    """Map the importance of every stroke or word, and test which survive.

    INPUT is sketches that have strokes, a table of text, or an export's or RefBank's folder.
    """
    import experiments

    options.finish(experiments.lesion(source, **settings), out)


@click.command()
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@click.option(
    "--objects",
    type=options.EXISTING_FOLDER,
    required=True,
    help="Pictures named after the targets, or a stimuli folder.",
)
@options.out_analysis(
    *("match.csv", "scores.csv", "confusion.csv", "by_repetition.csv", "left_out.csv"),
    *("confusion.svg", "by_repetition.svg"),
)
@click.option(
    "--bridge",
    type=click.Choice(["cropped", "centred", "plain"], case_sensitive=False),
    help="How drawings and pictures are made comparable.  [default: cropped; centred for features]",
)
@options.labelling
@options.exclude
@options.encoder
@options.cluster
def match(source: Path, out: Path, **settings: Any) -> None:
    """Measure how much each sketch resembles each object.

    INPUT is sketches, pictures of them, or a features file. Features cannot be cropped to their
    ink, so they match far less well. Unless --layer is given, sketches are read from a middle
    layer (pool4 of a VGG). With --trials, the target's margin over its distractors is given too.
    """
    import experiments

    options.finish(experiments.match(source, **settings), out)


COMMANDS = [lesion, match]
