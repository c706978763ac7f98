"""The bridge from models of convention to drawings: agents that play the drawing game."""

from .partnership import AgentSettings
from .played import PlayedGames
from .playing import play_drawing_game

__all__ = ["AgentSettings", "PlayedGames", "play_drawing_game"]
