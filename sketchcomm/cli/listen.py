"""`listen`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@click.option("--objects", type=options.EXISTING_FOLDER, help="Pictures of the objects.")
@click.option(
    "--captioner",
    type=click.Choice(["lstm", "pretrained"]),
    default="lstm",
    help="Train one on the other games, or use SmolVLM, which needs --objects.",
)
@click.option(
    "--adaptation",
    type=click.Choice(["default", "dissertation", "program"]),
    default="default",
    help="The weights of the loss terms.",
)
@click.option("--folds", type=int, default=5, help="Groups of games, each tested in turn.")
@click.option("--games", type=int, help="Replay only this many games.  [default: all]")
@click.option(
    "--lesions/--no-lesions", default=True, help="Also remove each term, and trace forgetting."
)
@options.exclude
@options.encoder
@options.seed
@options.out_analysis(
    *("choices.csv", "accuracy.csv", "forgetting.csv", "captioner.safetensors"),
    *("accuracy.svg", "lesions.svg", "forgetting.svg", "examples.svg"),
)
def listen(out: Path, **settings: Any) -> None:
    """Replay recorded speakers to a frozen and an adapting model listener."""
    import experiments

    options.finish(experiments.listen(**settings), out)


COMMANDS = [listen]
