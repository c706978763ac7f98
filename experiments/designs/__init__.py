"""Trial tables to be played: the drawing game, and its recognition controls."""

from .design import Design
from .game import design_game
from .recognition import design_recognition

__all__ = ["Design", "design_game", "design_recognition"]
