"""Word games: their design, and each player's lexicon as inferred from play."""

import lazy_loader

# Lazy, so that making a design loads no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
