"""Recorded speakers, replayed to frozen and adapting listeners."""

from .analysis import listen

__all__ = ["listen"]
