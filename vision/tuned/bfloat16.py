"""Bfloat16 matrix products, through torch, which has the kernels for AVX-512 BF16, AMX and Arm."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

_OPENMP = ThreadpoolController().select(user_api="openmp")


class Bfloat16Matrices:
    """NumPy has no bfloat16, so the arrays that it multiplies hold the bits as uint16."""

    dtype: ClassVar[Any] = np.uint16
    tile_size: ClassVar[int] = 2
    fewest_rows: ClassVar[int] = 96

    def __init__(self, matrices: torch.Tensor) -> None:
        self._matrices = matrices

    @classmethod
    def mixed(cls, mixing: np.ndarray, taps: np.ndarray) -> Self:
        stack = torch.einsum("mt,cdt->mdc", torch.tensor(mixing), torch.tensor(taps))
        return cls(stack.to(torch.bfloat16, memory_format=torch.contiguous_format))

    def multiply(self, left: np.ndarray, out: np.ndarray, n_rows: int) -> None:
        # The spare rows are multiplied too: torch picks its kernel, and so its rounding, by shape.
        left[:, n_rows:] = 0
        # Each core has its own caller. torch resets a thread's limit when first asked for it.
        torch.get_num_threads()
        with _OPENMP.limit(limits=1):
            torch.bmm(_as_tensor(left), self._matrices, out=_as_tensor(out))


def _as_tensor(bits: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(bits).view(torch.bfloat16)
