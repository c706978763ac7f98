"""`serve` and `export`: run the experiment in browsers, and collect its data."""

from pathlib import Path
from typing import Any

import click

from . import options


def _setting(flag: str, kind: Any, meaning: str, default: object = None) -> Any:
    # No default here: an option that is left out keeps the value stored in the database.
    shown = "" if default is None else f"  [default: {default}]"
    if kind is bool:
        return click.option(flag, default=None, help=meaning + shown)
    return click.option(flag, type=kind, help=meaning + shown)


@click.command()
@click.argument("design", type=options.EXISTING_FILE)
@click.option("--stimuli", type=options.EXISTING, help="Objects' pictures. Words need none.")
@click.option(
    "--db",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The study's database, made if absent.",
)
@click.option("--sketches", type=options.EXISTING, help="The drawings of a recognition design.")
@click.option("--partner", metavar="MODEL", help="A model in one seat: its name, or file.py:Class.")
@click.option("--partner-seat", help="That seat.  [default: one that it can play]")
@click.option("--model", help="The network that the partner sees with.  [default: vgg19]")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes a free port.")
@_setting("--consent", options.EXISTING_FILE, "Your consent text, in Markdown or HTML.")
@_setting("--instructions", options.EXISTING_FILE, "Your instructions, in Markdown or HTML.")
@_setting("--practice/--no-practice", bool, "A practice round before the study.", "practice")
@_setting("--require-id/--no-require-id", bool, "Turn away links without a participant id.")
@_setting("--completion-code", str, "The code on the end page.", "generated")
@_setting("--early-code", str, "The code for those whose partner left or never came.", "the same")
@_setting("--completion-url", str, "Where the end page leads; {code} is filled in.", "Prolific")
@_setting("--time-limit", float, "Seconds from the first pen-down or keystroke.", "30; text: 120")
@_setting("--canvas", int, "The canvas's side, in pixels.", 300)
@_setting("--pen-width", float, "In canvas pixels.", 5)
@_setting("--wait-for-submit/--no-wait-for-submit", bool, "No answer until the sketcher submits.")
@_setting("--hide-until-submit/--no-hide-until-submit", bool, "No drawing is seen until then.")
@_setting("--accuracy-bonus", float, "For each right answer.", 0.03)
@_setting("--speed-bonus", float, "The most added for speed; none at the time limit.", 0.03)
@_setting("--currency", str, "The symbol before amounts.", "$")
@_setting("--feedback-time", float, "Seconds for which feedback shows.", 2)
@_setting("--waiting-timeout", float, "The longest wait for a partner, in seconds.", 600)
@_setting("--reconnect-timeout", float, "Seconds offline before a player has left.", 60)
@_setting("--idle-timeout", float, "Seconds of holding up a game before a player has left.", 120)
@_setting("--partner-timeout", float, "Seconds that a model may take over a move.", 30)
@options.labelling_without_canvas
def serve(model: str | None, **arguments: Any) -> None:
    """Run a DESIGN in browsers.

    Stop with Ctrl-C. Started again on the same --db, the games go on, and options that are left
    out keep their last values.
    """
    import experiments
    import vision

    experiments.serve(encoder=vision.Encoder(model) if model else None, **arguments)


@click.command()
@click.argument("db", type=options.EXISTING_FILE)
# The export knows its own earlier files by their rows, so it checks the folder itself.
@options.out_files()
@click.option("--unfinished", is_flag=True, help="Include abandoned and running games' trials.")
@click.option(
    "--to",
    type=click.Choice(["sketchcomm", "refbank"]),
    default="sketchcomm",
    help="The layout. RefBank is the field's collection of chat games.",
)
def export(db: Path, out: Path, unfinished: bool, to: str) -> None:
    """Write a served study's trials, sketches and payments."""
    import experiments

    options.show(
        experiments.export(db, out, to=to, unfinished=unfinished, overwrite=options.overwriting())
    )


COMMANDS = [serve, export]
