"""The error that users can act on, and the checks that raise it."""

import importlib
import re
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from types import ModuleType

_ARGUMENT = re.compile(r"`(\w+)=([^`]*)`")
_spellings: list[Callable[[str, str], str]] = []


class InputError(ValueError):
    """Input, a setting or the installation is at fault. The message says where, and the fix."""


class SettingError(InputError):
    """A setting makes no sense. The message says what to change."""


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


def check_count(argument: str, value: object, least: int, most: int | None = None) -> None:
    """Refuse anything but a whole number in the range."""
    ceiling = float("inf") if most is None else most
    if not isinstance(value, Integral) or not least <= int(value) <= ceiling:
        span = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise SettingError(f"`{argument}=` must be a whole number {span}, not {value!r}.")


def check_number(argument: str, value: object, least: float, most: float) -> None:
    """Refuse anything but a number in the range."""
    if not isinstance(value, Real) or not least <= float(value) <= most:
        span = f"from {least:g} to {most:g}"
        raise SettingError(f"`{argument}=` must be a number {span}, not {value!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name!r}. Install it from sketchcomm's source folder"
            f' with: pip install ".[{extra}]"'
        ) from error
