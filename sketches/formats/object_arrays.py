"""Arrays of arrays, which NumPy saves as pickles, read without running anything that they name.

NumPy's own constructors are not safe to allow: given an object dtype and raw bytes, they make
pointers. So the pickle builds inert stand-ins, from which only plain numbers are then taken.
"""

import io
import pickle
import pickletools
import re
import tokenize
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib import format as npy

from plumbing import InputError

from ..sketch import check_point_count

_OPCODES = re.compile(
    r"PROTO|FRAME|STOP|MARK|(STACK_)?GLOBAL|REDUCE|BUILD|MEMOIZE|(LONG_)?BIN(PUT|GET)|NONE"
    r"|NEW(TRUE|FALSE)|BININT[12]?|LONG1|BINFLOAT|(SHORT_)?BIN(STRING|BYTES|UNICODE)"
    r"|(EMPTY_)?TUPLE[123]?|EMPTY_LIST|APPENDS?"
)
_ALLOWED = frozenset(code.name for code in pickletools.opcodes if _OPCODES.fullmatch(code.name))
_MALFORMED = (
    pickle.UnpicklingError,
    tokenize.TokenError,
    ValueError,
    TypeError,
    AttributeError,
    IndexError,
    EOFError,
    OverflowError,
    SyntaxError,
)


class _Record:
    """Stands in for an array, a dtype or encoded bytes, and only keeps what it is given."""

    __slots__ = ("arguments", "state")

    def __init__(self, *arguments: Any) -> None:
        self.arguments, self.state = arguments, None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module.replace('._core', '.core')}.{name}" in (
            "numpy.core.multiarray._reconstruct",
            "numpy.ndarray",
            "numpy.dtype",
            "_codecs.encode",
        ):
            # A new object each time, so that a pickle that alters it alters nothing of ours.
            return lambda *arguments: _Record(*arguments)
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is never run")


def read_items(content: bytes) -> Iterator[Callable[[], np.ndarray]] | None:
    """For each item of an .npy file, a function that gives it as an array of numbers.

    None if the file is a plain array of another shape than (n, n_points, 3).
    """
    stream = io.BytesIO(content)
    try:
        is_first = npy.read_magic(stream) == (1, 0)
        with warnings.catch_warnings(action="ignore"):  # about headers from Python 2
            header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, is_fortran, dtype = header(stream)
        body = content[stream.tell() :]
        if dtype.kind == "O":
            items = _unpickle(body).state[4]
            if not isinstance(items, list):
                raise ValueError("it holds no list")
            if len(shape) == 3:  # sketches of equal length, which NumPy has made into a block
                items = np.fromiter(items, object).reshape(shape).tolist()
            return (partial(_numbers, item) for item in items)
        if dtype.kind not in "iuf" or shape[2:] != (3,) or not shape[1]:
            return None
        block = np.frombuffer(body, dtype).reshape(shape, order="F" if is_fortran else "C")
        return (item.copy for item in block)
    except _MALFORMED as error:
        raise InputError(f"not an array of sketches ({str(error)[:200]}).") from error


def _unpickle(body: bytes) -> Any:
    # The unpickler trusts stated lengths and memo indices, and would reserve gigabytes for them.
    for code, argument, position in pickletools.genops(body):
        if code.name not in _ALLOWED:
            raise pickle.UnpicklingError(f"it uses the pickle instruction {code.name}")
        if code.name in ("LONG_BINPUT", "FRAME"):
            most = len(body) if code.name == "FRAME" else position
            if argument > most:  # type: ignore[operator]
                raise pickle.UnpicklingError("it states an impossible size")
    return _Unpickler(io.BytesIO(body), encoding="latin1").load()


def _numbers(item: Any) -> np.ndarray:
    try:
        if isinstance(item, list):
            check_point_count(len(item))
            return np.array([(float(x), float(y), float(lift)) for x, y, lift in item])
        _, shape, dtype, is_fortran, data = item.state
        code, byte_order = dtype.arguments[0], dtype.state[1]
        if not re.fullmatch("[<>|=][iuf][1248]", byte_order + code):
            raise ValueError("its values are not numbers")
        data = data.arguments[0] if isinstance(data, _Record) else data
        values = np.frombuffer(
            data.encode("latin1") if isinstance(data, str) else data, byte_order + code
        )
        return values.reshape(shape, order="F" if is_fortran else "C")
    except _MALFORMED as error:
        raise InputError(f"not an array of numbers ({str(error)[:200]}).") from error
