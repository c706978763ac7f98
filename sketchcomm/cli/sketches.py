"""Commands that read sketches: info, render, convert and features."""

from pathlib import Path
from typing import Any

import click

from . import options

_inputs = click.argument(
    "inputs", metavar="INPUT...", nargs=-1, required=True, type=options.EXISTING
)


@click.command()
@_inputs
@options.labelling
def info(inputs: tuple[Path, ...], labelling: Any) -> None:
    """Say what sketches or texts were found, and how they were understood.

    INPUT is a file, folder or zip of SVGs, pictures, Quick, Draw!, sketch-rnn, jsPsych or paper.js
    data, or a features file; or a table of text, or an export's or RefBank's folder.
    """
    import utterances
    from sketches import summarise_sketches

    if utterances.holds_text(inputs, labelling.mapped):
        click.echo(utterances.read_utterances(inputs, labelling.mapped))
    else:
        click.echo(summarise_sketches(inputs, labelling))


@click.command()
@_inputs
@options.out_files()
@options.labelling
@options.cluster
def render(inputs: tuple[Path, ...], out: Path, labelling: Any, cluster: str | None) -> None:
    """Draw each sketch as <id>.png, at its canvas's size."""
    from sketches import render_sketches

    count = render_sketches(
        inputs, out, labelling, cluster=cluster, overwrite=options.overwriting()
    )
    click.echo(f"Wrote {_counted(count, 'picture', 'pictures')} to {out}")


@click.command()
@_inputs
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="A file ending in .ndjson, or a folder for an SVG of each sketch.",
)
@click.option(
    "--to", type=click.Choice(["ndjson", "svg"]), help="The format.  [default: as --out implies]"
)
@options.overwrite
@options.labelling
def convert(inputs: tuple[Path, ...], out: Path, to: str | None, labelling: Any) -> None:
    """Write sketches and their labels as one NDJSON file, or as SVGs."""
    from sketches import convert_sketches

    count = convert_sketches(inputs, out, labelling, to=to, overwrite=options.overwriting())
    click.echo(f"Wrote {_counted(count, 'sketch', 'sketches')} to {out}")


@click.command()
@_inputs
@options.out_file
@options.text
@options.encoder
@options.labelling
@options.cluster
def features(
    inputs: tuple[Path, ...], out: Path, encoder: Any, labelling: Any, cluster: str | None
) -> None:
    """Embed sketches, any images or text, and write a features file (.npz)."""
    from sketches import write_features
    from utterances import TextEncoder, embed_utterances

    if isinstance(encoder, TextEncoder):
        found = embed_utterances(inputs, encoder, labelling.mapped)
        found.save(out, overwrite=options.overwriting())
        click.echo(f"Wrote the features of {_counted(len(found), 'text', 'texts')} to {out}")
        return
    count = write_features(
        inputs, out, encoder, labelling, cluster=cluster, overwrite=options.overwriting()
    )
    click.echo(f"Wrote the features of {_counted(count, 'image', 'images')} to {out}")


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


COMMANDS = [info, render, convert, features]
