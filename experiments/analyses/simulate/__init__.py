"""The published models of convention formation, each with its report."""

from .analysis import simulate

__all__ = ["simulate"]
