"""How much drawings resemble pictures of objects."""

from .analysis import Matches, match

__all__ = ["Matches", "match"]
