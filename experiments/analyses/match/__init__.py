"""How much drawings resemble pictures of objects."""

from .analysis import Matches, match
from .comparing import resemblance

__all__ = ["Matches", "match", "resemblance"]
