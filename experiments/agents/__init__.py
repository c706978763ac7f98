"""Models that play: the `Player` protocol, drawing agents, model viewers and planted players."""

import lazy_loader

# Lazy, so that the protocol can be imported without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
