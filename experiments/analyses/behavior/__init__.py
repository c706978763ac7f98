"""Accuracy, time, message size and efficiency, in any design."""

from .analysis import Behavior, behavior

__all__ = ["Behavior", "behavior"]
