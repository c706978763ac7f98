"""The bridge from models of convention to drawings: agents that play the drawing game."""

from .sketchers.partnership import AgentSettings
from .sketchers.played import PlayedGames
from .sketchers.playing import play_drawing_game

__all__ = ["AgentSettings", "PlayedGames", "play_drawing_game"]
