"""Accuracy, response time and efficiency, in the game and in its recognition controls."""

from .analysis import Behavior, behavior

__all__ = ["Behavior", "behavior"]
