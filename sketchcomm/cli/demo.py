"""`demo`."""

from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="demo",
    metavar="DIR",
    help="The folder to write.",
)
@click.option("--play", is_flag=True, help="Play a short game yourself, with a model that learns.")
@click.option("--partner/--no-partner", default=True, help="Without one, --play takes two tabs.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="The port for --play.")
@options.overwrite
@options.seed
@options.encoder
def demo(out: Path, play: bool, partner: bool, port: int, **settings: Any) -> None:
    """Simulate a whole study, from 3D chairs to a report."""
    import experiments

    if play:
        server = experiments.demo_game(out, partner=partner, port=port, **settings)
        where = "to play" if partner else "in two tabs, one for each role"
        click.echo(f"Open {server.url} {where}. Ctrl-C stops the game.")
        server.wait()
    else:
        result = experiments.demo(out, overwrite=options.overwriting(), **settings)
        options.show(f"{result}\n\nReport: {out / 'report.html'}")


COMMANDS = [demo]
