"""The error that users can act on, and the checks that raise it."""

import importlib
import re
from collections.abc import Callable, Collection, Iterable
from types import ModuleType

_ARGUMENT = re.compile(r"`(\w+)=([^`]*)`")
_spellings: list[Callable[[str, str], str]] = []


class InputError(ValueError):
    """Input, a setting or the installation is at fault. The message says where, and the fix."""


def spell_as_flags(spelling: Callable[[str, str], str]) -> None:
    """From now on, `spelled` writes an argument and its value as `spelling` does."""
    _spellings[:] = [spelling]


def spelled(message: str) -> str:
    """A message for whoever is calling. Messages name arguments as Python does: `cache=False`."""
    if not _spellings:
        return message
    return _ARGUMENT.sub(lambda match: _spellings[0](match[1], match[2]), message)


def name_some(names: Iterable[object], most: int = 8) -> str:
    """List names for a message, cut short where there are many."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices, and list them."""
    if value not in choices:
        argument = f"`{argument}=`" if argument.isidentifier() else argument
        raise InputError(f"{argument} cannot be {value!r}. Choose from {name_some(choices, 60)}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name!r}. Install it from sketchcomm's source folder"
            f' with: pip install ".[{extra}]"'
        ) from error
