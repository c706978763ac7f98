"""The power of the drift, convergence and divergence tests, from a pilot."""

from .analysis import Power, power

__all__ = ["Power", "power"]
