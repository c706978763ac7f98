"""Numbers as arrays: checked on the way in, and then worked on by NumPy or by torch.

torch gives gradients and is quicker on large problems, but importing it takes longer than a small
model does. So the recursion is written in what both libraries share.
"""

import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from plumbing import SettingError

type Array = Any
"""A NumPy array or a torch tensor."""
type Numbers = Sequence[Any] | Array


class TooLargeError(SettingError):
    """The problem is too large to be worked out in the way that was asked for."""


def is_tensor(values: object) -> bool:
    return hasattr(values, "detach")


def library(tensors: bool) -> Any:
    return importlib.import_module("torch") if tensors else np


def log_sum_exp(values: Array, axis: int) -> Array:
    if is_tensor(values):
        return values.logsumexp(axis)
    # SciPy's is several times slower, since terms that underflow are slow to work out.
    peak = values.max(axis, keepdims=True)
    return np.log(floored_exp(values - peak).sum(axis)) + peak.squeeze(axis)


def log_softmax(values: Array, axis: int) -> Array:
    if is_tensor(values):
        return values.log_softmax(axis)
    return values - np.expand_dims(log_sum_exp(values, axis), axis)


def floored_exp(log_values: Array) -> Array:
    """The floor keeps products of two values clear of subnormal numbers, which are very slow."""
    xp = library(is_tensor(log_values))
    floored = log_values.clip(min=0.45 * math.log(xp.finfo(log_values.dtype).tiny))
    return xp.exp(floored, out=floored)


def as_array(
    name: str, values: Numbers, shape: tuple[int | None, ...], above: float = -math.inf
) -> np.ndarray:
    """Finite numbers greater than `above`, in float64. None in `shape` stands for any length."""
    plain: Any = values
    try:
        array = np.asarray(plain.detach() if is_tensor(plain) else plain).astype(float)
    except (TypeError, ValueError) as error:
        raise SettingError(f"{name} must be numbers, in rows of equal length.") from error
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    if not fits or not array.size:
        needed = ", ".join("any" if length is None else str(length) for length in shape)
        raise SettingError(f"{name} must have the shape ({needed}), not {array.shape}.")
    wrong = ~(np.isfinite(array) & (array > above))
    if wrong.any():
        bound = f" and above {above:g}" if math.isfinite(above) else ""
        raise SettingError(f"{name} must be finite{bound}, but one is {array[wrong][0]}.")
    return array


def as_distribution(name: str, values: Numbers | None, length: int) -> np.ndarray:
    """Weights scaled to sum to one. Some may be zero, and None means equal weights."""
    weights = as_array(name, np.ones(length) if values is None else values, (length,))
    if (weights < 0).any() or not weights.any():
        raise SettingError(f"{name} must not be negative or all zero: {weights.tolist()[:8]}.")
    return weights / weights.sum()
