"""`design game`, `design new` and `design recognition`."""

from pathlib import Path
from typing import Any

import click

from . import options

STUDIES = "conventions, alternating, network, audience, contexts, solo, tangrams"


@click.group()
def design() -> None:
    """Write a trial table to be played."""


@design.command()
@click.argument("stimuli", type=options.EXISTING)
@click.option(
    "--study",
    metavar="FILE_OR_NAME",
    default="conventions",
    callback=lambda _, __, given: Path(given) if Path(given).is_file() else given,
    help=f"A study file, or one of: {STUDIES}.",
)
@click.option(
    "--games", "--pairs", type=click.IntRange(1), required=True, help="Games to be recruited for."
)
@click.option(
    "--context-size", type=click.IntRange(2), help="Objects on the screen.  [default: the study's]"
)
@click.option(
    "--blocks", type=click.IntRange(1), help="Blocks with each partner.  [default: the study's]"
)
@options.seed
@options.out_file
def game(out: Path, **settings: Any) -> None:
    """Who sends what to whom, in every game of a study.

    STIMULI is a stimuli folder, a folder of pictures, or a text file with a word on each line.
    """
    from experiments import design_game

    result = design_game(**settings)
    click.echo(f"{result}\n\nDesign: {result.save(out, overwrite=options.overwriting())}")


@design.command(epilog=f"NAME is one of: {STUDIES}.")
@click.argument("name")
@options.out_file
def new(name: str, out: Path) -> None:
    """A commented copy of a bundled study, to edit."""
    from experiments import new_study

    new_study(name, out, overwrite=options.overwriting())
    click.echo(f"Study file: {out}\nEdit it, and give it to `design game` as --study.")


@design.command()
@click.argument("trials", nargs=-1, required=True, type=options.EXISTING)
@click.option("--yoked", type=click.IntRange(0), default=0, help="Viewers who see one game.")
@click.option(
    "--shuffled", type=click.IntRange(0), default=0, help="Viewers who see a new game each block."
)
@click.option(
    "--norming", type=click.IntRange(0), default=0, help="Viewers who choose among all objects."
)
@click.option(
    "--norming-trials", type=click.IntRange(1), default=40, help="Trials for each, at most."
)
@click.option(
    "--choices",
    type=click.IntRange(2),
    help="Objects on the screen in norming, and for solo messages.  [default: all]",
)
@click.option(
    "--sketches", type=options.EXISTING, help="Leave out games with a drawing missing or blank."
)
@click.option("--attention", metavar="SKETCH", help="The id of everybody's attention check.")
@click.option(
    "--attention-every", type=click.IntRange(1), default=8, help="Trials to an attention check."
)
@options.exclude
@options.seed
@options.out_file
def recognition(out: Path, **settings: Any) -> None:
    """New viewers for the messages of played games: yoked, shuffled or norming.

    TRIALS is a trial table or an export's folder.
    """
    from experiments import design_recognition

    result = design_recognition(**settings)
    click.echo(f"{result}\n\nDesign: {result.save(out, overwrite=options.overwriting())}")


COMMANDS = [design]
