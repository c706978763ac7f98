"""The entry point: gathers the commands, and turns failures into one message."""

import atexit
import gc
import importlib
import os
import pkgutil
import signal
import sys
from pathlib import Path
from typing import Any

import click

from plumbing import InputError, spell_as_flags


class _Interrupted(BaseException):
    """Ctrl-C, under a name that click does not turn into its own message."""


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--columns a=b c=d` stands for `--columns a=b --columns c=d`."""
        spelled: list[str] = []
        for word in args:
            flag = spelled[-2] if len(spelled) > 1 else ""
            is_more = flag in ("--columns", "--values") and "=" in word and word[0] != "-"
            spelled += [flag, word] if is_more and not Path(word).exists() else [word]
        return super().parse_args(ctx, spelled)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise _Interrupted from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="sketchcomm")
def cli() -> None:
    """Design, run and analyse studies of how drawings and words become conventions."""


for _file in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if _file.name not in ("main", "options"):
        for _command in importlib.import_module(f".{_file.name}", __package__).COMMANDS:
            cli.add_command(_command)


def main() -> None:
    # By default the collector walks the libraries' many objects again and again as they
    # load, and once more at exit, which is a third of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A scheduler's SIGTERM or a closed terminal unwinds like Ctrl-C, leaving no scratch folder.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    # After Ctrl-C, loky's tracker removes the workers' locks, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    spell_as_flags(_as_flag)
    try:
        cli(prog_name="sketchcomm")
    except _Interrupted:
        pass
    except Exception as error:
        if os.environ.get("SKETCHCOMM_TRACEBACK"):
            raise
        from plumbing import say

        say(f"Error: {_describe(error)}")
        sys.exit(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print("\nStopped. No output was left half written.", file=sys.stderr, flush=True)
    # Scratch folders and workers go with the frames that held them. Busy threads are not awaited.
    gc.collect()
    sys.stdout.flush()
    os._exit(128 + signal.SIGINT)


def _as_flag(name: str, value: str) -> str:
    """An argument as the running command spells it: `cache=False` is --no-cache."""
    command: click.Command = cli
    for word in sys.argv[1:]:
        command = getattr(command, "commands", {}).get(word, command)
    flag = next((one for one in command.params if one.name == name), None)
    if isinstance(flag, click.Argument):
        return flag.human_readable_name
    spelling = flag.opts[0] if flag else f"--{name.replace('_', '-')}"
    if value == "False":
        return (flag.secondary_opts or flag.opts)[0] if flag else f"--no-{spelling[2:]}"
    return spelling if value in ("", "True") else spelling + " " + value.strip("\"'")


def _describe(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, ModuleNotFoundError):
        return f"{error.name} is not installed. In sketchcomm's source folder, run: pip install ."
    if isinstance(error, MemoryError):
        return "out of memory."
    return (
        f"unexpected {type(error).__name__}: {error}. This is a fault in sketchcomm;"
        " set SKETCHCOMM_TRACEBACK=1 to see where."
    )
