"""Word games: their design, and each player's lexicon as inferred from play."""

from .analysis import lexicon
from .design import WordGames, design_word_games
from .planted import play_planted
from .result import InferredLexicons

__all__ = ["InferredLexicons", "WordGames", "design_word_games", "lexicon", "play_planted"]
