"""Flags that mean the same in every command."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from experiments.reporting import Analysis

Command = Callable[..., Any]

EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
SPELLING_HELP = "Corrections to text: a table with the columns wrong and right."


def _out(holds: tuple[str, ...] | None) -> Callable[[Command], Command]:
    """`--out` and `--overwrite`, checked before the work. A folder `holds` files of these names."""
    option = click.option(
        "--out",
        required=True,
        type=click.Path(path_type=Path),
        metavar="FILE" if holds is None else "DIR",
        help=f"The {'file' if holds is None else 'folder'} to write.",
    )

    def decorate(command: Command) -> Command:
        @wraps(command)
        def checked(**values: Any) -> Any:
            from plumbing import InputError, check_destination

            context, out = click.get_current_context(), values["out"]
            given = (value for name, value in context.params.items() if name != "out")
            inputs = [
                v for value in given for v in (value if isinstance(value, tuple) else [value])
            ]
            paths = [value for value in inputs if isinstance(value, Path) and value.exists()]
            if out.exists() and any(map(out.samefile, paths)):
                raise InputError(f"{out} is also an input. Write the output somewhere else.")
            name = context.command_path.removeprefix(context.find_root().command_path).strip()
            check_destination(out, name, holds=holds, inputs=paths, overwrite=overwriting())
            return command(**values)

        return option(overwrite(checked))

    return decorate


def overwriting() -> bool:
    """Whether `--overwrite` was given."""
    return bool(click.get_current_context().meta.get("overwrite"))


def out_files(*names: str) -> Callable[[Command], Command]:
    """An output folder, with the patterns of the names that may be written in it."""
    return _out(names)


def out_analysis(*names: str) -> Callable[[Command], Command]:
    """An analysis folder, with the patterns of its other files' names."""
    return _out(("report.html", "results.json", *names))


overwrite = click.option(
    "--overwrite",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, given: context.meta.update(overwrite=given),
    help="Replace files that this command did not write, or that have been changed.",
)
out_file = _out(None)
seed = click.option(
    "--seed", "rng", type=click.IntRange(0, 2**32 - 1), default=0, help="One seed, one result."
)
permutations = click.option(
    "--permutations",
    type=click.IntRange(1, 1_000_000),
    default=1000,
    help="Scrambles in each permutation test.",
)
cluster = click.option(
    "--cluster", metavar="ADDRESS", help="Spread the work over a Dask scheduler, or `local`."
)
exclude = click.option(
    "--exclude", type=EXISTING_FILE, help="A table of pairs or participants to leave out."
)

_ENCODER_OPTIONS = {
    "model": click.option(
        "--model", help="vgg19, vgg16 or a timm name; for text, a sentence model.  [default: vgg19]"
    ),
    "layer": click.option("--layer", help="The layer to read.  [default: fc6 for a VGG]"),
    "weights": click.option(
        "--weights", type=EXISTING_FILE, help="Weights, in place of the hub's."
    ),
    "precision": click.option(
        "--precision",
        type=click.Choice(["auto", "float32", "float16", "bfloat16"]),
        default="auto",
        help="auto is float16 for VGG on CUDA, and otherwise float32.",
    ),
    "device": click.option(
        "--device", type=click.Choice(["auto", "cpu", "cuda", "mps"]), default="auto"
    ),
    "preprocessing": click.option(
        "--preprocessing",
        type=click.Choice(["whole", "authors"]),
        help="Resize the whole canvas, or crop as the source study did.  [default: whole]",
    ),
    "cache": click.option(
        "--no-cache",
        "cache",
        flag_value=False,
        default=True,
        show_default=False,
        help="Neither read nor write the cache.",
    ),
}

_READING_OPTIONS = {
    "names": click.option(
        "--names",
        metavar="PATTERN",
        help="How a file name holds labels.  [default: {pair}_{target}_{repetition}]",
    ),
    "columns": click.option(
        "--columns",
        multiple=True,
        callback=lambda _context, _option, given: ",".join(given) or None,
        metavar="LABEL=COLUMN,...",
        help="Columns that hold labels, such as pair=gameID,target=word.",
    ),
    "trials": click.option(
        "--trials", type=EXISTING_FILE, help="A trial table, joined on its `sketch` column."
    ),
    "canvas": click.option(
        "--canvas",
        metavar="WxH",
        help="The canvas that files without one were drawn on, or `each` to fit every drawing.",
    ),
}


def _bundle(
    name: str, options: dict[str, Any], build: Callable[[dict[str, Any]], Any]
) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**values: Any) -> Any:
            given = {key: values.pop(key) for key in options}
            settings = build({key: value for key, value in given.items() if value is not None})
            return command(**values, **{name: settings})

        for option in reversed(options.values()):
            option(bundled)
        return bundled

    return decorate


def _for_text(context: click.Context, parameter: click.Parameter, value: object) -> None:
    context.meta.setdefault("text", {}).update({parameter.name: value} if value else {})


def text(command: Command) -> Command:
    """For a command that takes text, whose `encoder` is then a `TextEncoder`."""
    option = partial(click.option, expose_value=False, callback=_for_text)
    option("--spelling", type=EXISTING_FILE, help=SPELLING_HELP)(command)
    return option("--language", help="The text's language, such as en.  [default: detected]")(
        command
    )


def _build_encoder(given: dict[str, Any]) -> Any:
    from vision import Encoder

    context, encoder = click.get_current_context(), Encoder(**given)
    if (for_text := context.meta.get("text")) is None:
        return encoder
    from experiments.study.messages import as_text_encoder, is_text

    source = context.params.get("source") or context.params.get("inputs")
    if for_text or is_text(source, _build_labelling({"columns": context.params.get("columns")})):
        # An `Encoder` puts a model's name in lower case, which a folder's cannot bear.
        return replace(as_text_encoder(encoder), model=given.get("model"), **for_text)
    return encoder


def _build_labelling(given: dict[str, Any]) -> Any:
    from sketches import Labelling

    return Labelling(**given)


encoder = _bundle("encoder", _ENCODER_OPTIONS, _build_encoder)
# For a command that takes only text. It goes under `text`.
text_encoder = _bundle(
    "encoder",
    {name: _ENCODER_OPTIONS[name] for name in ("model", "device", "cache")},
    _build_encoder,
)
labelling = _bundle("labelling", _READING_OPTIONS, _build_labelling)
# For `serve`, whose --canvas is the one that players draw on.
labelling_without_canvas = _bundle(
    "labelling", {k: v for k, v in _READING_OPTIONS.items() if k != "canvas"}, _build_labelling
)


def show(result: object) -> None:
    """Print a result, with any argument that it names as its flag."""
    from plumbing import spelled

    click.echo(spelled(str(result)))


def finish(result: "Analysis", out: Path) -> None:
    """Save an analysis, and print its summary and where its report is."""
    show(f"{result}\n\nReport: {result.save(out, overwrite=overwriting())}")
