"""`design game` and `design recognition`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.group()
def design() -> None:
    """Write a trial table to be played."""


@design.command()
@click.argument("stimuli", metavar="STIMULI_DIR", type=options.EXISTING)
@click.option("--pairs", type=click.IntRange(1), required=True, help="Pairs to be recruited.")
@click.option("--context-size", type=click.IntRange(2), default=4, help="Objects on the screen.")
@click.option(
    "--blocks", type=click.IntRange(1), default=6, help="Blocks between pre-test and post-test."
)
@options.seed
@options.out_file
def game(out: Path, **settings: Any) -> None:
    """Contexts, trial order and screen positions for pairs who draw."""
    from experiments import design_game

    result = design_game(**settings)
    click.echo(f"{result}\n\nDesign: {result.save(out, overwrite=options.overwriting())}")


@design.command()
@click.argument("trials", nargs=-1, required=True, type=options.EXISTING_FILE)
@click.option("--yoked", type=click.IntRange(0), default=0, help="Viewers who see one game.")
@click.option(
    "--shuffled", type=click.IntRange(0), default=0, help="Viewers who see a new game each block."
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
    """Yoked and shuffled viewers for the drawings of played games."""
    from experiments import design_recognition

    result = design_recognition(**settings)
    click.echo(f"{result}\n\nDesign: {result.save(out, overwrite=options.overwriting())}")


COMMANDS = [design]
