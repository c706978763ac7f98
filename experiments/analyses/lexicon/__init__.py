"""Each player's lexicon, inferred from a word game."""

from .analysis import lexicon

__all__ = ["lexicon"]
