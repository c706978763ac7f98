from .analysis import lexicon as lexicon
from .design import WordGames as WordGames
from .design import design_word_games as design_word_games
from .planted import play_planted as play_planted
from .result import InferredLexicons as InferredLexicons
