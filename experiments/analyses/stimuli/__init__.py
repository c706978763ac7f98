"""From a folder of meshes to sets of objects that are ready for a study."""

from .analysis import Stimuli, make_stimuli

__all__ = ["Stimuli", "make_stimuli"]
