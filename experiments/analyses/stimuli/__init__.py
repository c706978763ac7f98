"""From a folder of meshes to sets of objects that are ready for a study."""

from .making import make_stimuli
from .result import Stimuli

__all__ = ["Stimuli", "make_stimuli"]
