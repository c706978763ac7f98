"""A short vector of floats for Numba, which LLVM keeps in whatever registers the CPU has.

Numba's own vectoriser cannot hold a block of sums in registers, and a matrix product needs that.
Indices here are tuples. They are not checked, and a vector runs along an array's last axis, which
must be contiguous.
"""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import models, register_model

# Numba's annotations lack its settings and some options, and misstate how intrinsics are called.
_numba: Any = numba
intrinsic = _numba.extending.intrinsic

_CHOSEN = _numba.config.CPU_FEATURES
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN

WIDTH = 64 if "+avx512f" in _FEATURES else 16
"""Four AVX-512 or NEON registers, or two of AVX2, so that a product's sums fit on each."""

# Kernels allocate nothing, so they do without Numba's reference counts.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
step = _numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
"""A part of a kernel, which may take and return vectors."""

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_WORDS = ir.VectorType(_INT, WIDTH)
_CACHE_LINE = 64
_SOURCES = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function at its first call, and keep the result for later runs."""
    # Numba watches only the function's own file, though code from the others is compiled into it.
    function.__qualname__ += f"_{hashlib.sha256(_SOURCES).hexdigest()[:8]}"
    try:
        return numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # Numba finds nowhere to write, as in a read-only container.
        return numba.njit(function, nogil=True, **_OPTIONS)


def aligned_empty(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """An array that starts on a cache line, so that no register's load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


class Scratch:
    """Named buffers for one thread at a time. Asking for a name again overwrites its contents."""

    def __init__(self) -> None:
        self._buffers: dict[str, np.ndarray] = {}

    def array(self, name: str, shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._buffers or len(self._buffers[name]) < size:
            # Room to grow costs nothing until it is touched.
            self._buffers[name] = aligned_empty((2 * size,), np.uint8)
        return self._buffers[name][:size].view(dtype).reshape(shape)


class _Vector(types.Type):
    pass


_VECTOR = _Vector("vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS)


Typed = tuple[Any, Callable[..., Any]]
"""A call's signature, and the function that writes its instructions."""


@intrinsic
def splat(typing: Any, value: Any) -> Typed:
    """A number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.cast(builder, arguments[0], value, types.float32)
        first = builder.insert_element(_FLOATS(ir.Undefined), number, _INT(0))
        return builder.shuffle_vector(first, first, _WORDS(None))

    return _VECTOR(value), emit


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _FLOATS), align=4)

    return _VECTOR(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, _FLOATS)
        builder.store(arguments[2], address, align=4)

    return types.void(array, index, vector), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Typed:
    """Start to bring an element into the second-level cache. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _INT(0), _INT(2), _INT(1)])

    return types.void(array, index), emit


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Typed:
    """a * b + c."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{WIDTH}f32", _FLOATS, arguments)

    return _VECTOR(a, b, c), emit


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Typed:
    """The larger in each lane, and `b` where either is NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _VECTOR(a, b), emit


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    ]
    element = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(element, pointee.as_pointer())


def _call(builder: Any, name: str, returns: Any, arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
