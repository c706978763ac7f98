"""Covariances moved through their square roots, which can reach a boundary but not cross it.

Around G = U diag(s)² U', a step is a symmetric matrix D, and leads to U (diag(s) + D)² U'.
Unlike a Cholesky factor, this has no order of variables, and so no false optimum where one
variance is zero.
"""

from dataclasses import dataclass

import numpy as np

from .criterion import Derivatives
from .layout import Block
from .symmetric import basis, from_traces, pack, spans, unpack

_FLAT = 1e-6
# Less curvature than this, over a change as large as the term itself, may be rounding.
NOISE = 1e-4


@dataclass(frozen=True)
class Curvature:
    """A Hessian's `values` and the `slopes`, (batch, n), along `directions`, (batch, n, n).

    `jacobian`, (batch, n, n), takes a gradient in the entries of G to one in the step.
    """

    values: np.ndarray
    directions: np.ndarray
    slopes: np.ndarray
    jacobian: np.ndarray

    @property
    def is_flat(self) -> np.ndarray:
        return np.abs(self.values) <= _FLAT


class Roots:
    """The eigenvectors and standard deviations of each term's covariance."""

    def __init__(self, blocks: list[Block], entries: np.ndarray) -> None:
        sizes = [size for block in blocks for size in block.sizes]
        self._spans = spans([size * (size + 1) // 2 for size in sizes])
        matrices = [unpack(entries[:, at], k) for at, k in zip(self._spans, sizes, strict=True)]
        self.variances, self.axes = zip(*map(np.linalg.eigh, matrices), strict=True)
        self.deviations = [np.sqrt(np.maximum(values, 0)) for values in self.variances]

    def with_variances(self, variances: list[np.ndarray]) -> np.ndarray:
        """The entries of covariances with the same axes."""
        pairs = zip(self.axes, variances, strict=True)
        return np.hstack([pack(axes * values[:, None] @ axes.mT) for axes, values in pairs])

    def move(self, step: np.ndarray) -> np.ndarray:
        """The entries of the covariances after a (batch, n) step."""
        entries = []
        for at, axes, deviations in zip(self._spans, self.axes, self.deviations, strict=True):
            size = axes.shape[-1]
            root = axes @ (deviations[:, None] * np.eye(size) + unpack(step[:, at], size))
            entries.append(pack(root @ root.mT))
        return np.hstack(entries)

    def reach(self, step: np.ndarray) -> np.ndarray:
        """(batch,) the largest change that a step makes, relative to its term's size."""
        pairs = zip(self._spans, self.deviations, strict=True)
        return np.max([np.abs(step[:, at]).max(axis=1) / (1 + s[:, -1]) for at, s in pairs], axis=0)

    def curvature(self, derivatives: Derivatives) -> Curvature:
        floor = np.empty(derivatives.gradient.shape)
        jacobian, bend = np.zeros((2, *derivatives.hessian.shape))
        for at, axes, deviations in zip(self._spans, self.axes, self.deviations, strict=True):
            size = axes.shape[-1]
            floor[:, at] = NOISE / (1 + deviations[:, -1:]) ** 2
            turned = axes[:, None] @ basis(size) @ axes.mT[:, None]
            lengths = pack(deviations[:, :, None] + deviations[:, None, :])
            jacobian[:, at, at] = pack(turned) * lengths[..., None]
            pulled = from_traces(derivatives.gradient[:, at], size)[:, None] @ turned
            shape = (len(axes), -1, size * size)
            bend[:, at, at] = 2 * pulled.reshape(shape) @ turned.reshape(shape).mT
        hessian = jacobian @ derivatives.hessian @ jacobian.mT + bend
        # Scaled so that "flat" means the same for large and small variances.
        expected = (jacobian @ derivatives.information * jacobian).sum(axis=2)
        scale = (np.abs(expected) + np.abs(np.diagonal(bend, axis1=1, axis2=2)) + floor) ** -0.5
        values, vectors = np.linalg.eigh(hessian * scale[:, :, None] * scale[:, None, :])
        directions = vectors.mT * scale[:, None, :]
        slopes = (directions @ jacobian @ derivatives.gradient[..., None])[..., 0]
        return Curvature(values, directions, slopes, jacobian)
