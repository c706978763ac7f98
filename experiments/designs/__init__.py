"""Trial tables to be played: games from study files, and their recognition controls."""

from .design import Design
from .game import design_game
from .recognition import design_recognition
from .study_files import new_study

__all__ = ["Design", "design_game", "design_recognition", "new_study"]
