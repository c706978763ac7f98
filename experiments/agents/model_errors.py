"""The `conventions` package stands alone, so its errors are translated here."""

from collections.abc import Iterator
from contextlib import contextmanager

from conventions import SettingError
from plumbing import InputError


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise InputError(str(error)) from error
