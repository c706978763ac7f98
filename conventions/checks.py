"""The errors that settings can cause, and the checks that raise them."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

Numbers = Sequence[Any] | np.ndarray | Tensor


class SettingError(ValueError):
    """A setting makes no sense. The message says what to change."""


class TooLargeError(SettingError):
    """The problem is too large to be worked out in the way that was asked for."""


def check_count(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise SettingError(
            f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}."
        )


def check_number(name: str, value: object, least: float, most: float) -> None:
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise SettingError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}.")


def as_tensor(
    name: str, values: Numbers | float, shape: tuple[int | None, ...], above: float = -math.inf
) -> Tensor:
    """Finite numbers greater than `above`, in float64. None in `shape` stands for any length."""
    plain = values.detach() if isinstance(values, Tensor) else values
    try:
        tensor = torch.from_numpy(np.array(np.asarray(plain), dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise SettingError(f"{name} must be numbers, in rows of equal length.") from error
    fits = tensor.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, tensor.shape, strict=True)
    )
    if not fits or not tensor.numel():
        needed = ", ".join("any" if length is None else str(length) for length in shape)
        raise SettingError(f"{name} must have the shape ({needed}), not {tuple(tensor.shape)}.")
    wrong = ~(tensor.isfinite() & (tensor > above))
    if wrong.any():
        bound = f" and above {above:g}" if math.isfinite(above) else ""
        raise SettingError(f"{name} must be finite{bound}, but one is {float(tensor[wrong][0])}.")
    return tensor


def as_distribution(name: str, values: Numbers | None, length: int) -> Tensor:
    """Weights scaled to sum to one. Some may be zero, and None means equal weights."""
    weights = as_tensor(name, [1.0] * length if values is None else values, (length,))
    if (weights < 0).any() or not weights.any():
        raise SettingError(f"{name} must not be negative or all zero: {weights.tolist()[:8]}.")
    return weights / weights.sum()
