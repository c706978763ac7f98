"""A short vector of floats for Numba, which LLVM keeps in whatever registers the CPU has.

Numba's own vectoriser cannot hold a block of sums in registers, and a matrix product needs that.
Indices here are tuples. They are not checked, and a vector runs along an array's last axis, which
must be contiguous. A uint16 array holds bfloat16.
"""

from collections.abc import Callable
from typing import Any

import numba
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
_HALVES = ir.VectorType(ir.IntType(16), WIDTH)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function at its first call, and keep the result for later runs."""
    try:
        return numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # Numba finds nowhere to write, as in a read-only container.
        return numba.njit(function, nogil=True, **_OPTIONS)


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
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, signature, arguments, _FLOATS), align=4)
        halves = builder.load(_address(context, builder, signature, arguments, _HALVES), align=2)
        return builder.bitcast(builder.shl(builder.zext(halves, _WORDS), _words(16)), _FLOATS)

    return _VECTOR(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = arguments[2]
        if array.dtype != types.float32:
            rounded = builder.add(builder.bitcast(value, _WORDS), _words(0x8000))
            value = builder.trunc(builder.lshr(rounded, _words(16)), _HALVES)
        builder.store(value, _address(context, builder, signature, arguments, value.type), align=2)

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


def _words(value: int) -> Any:
    return _WORDS([value] * WIDTH)
