"""The importance of each stroke, and which strokes survive."""

from .analysis import Lesions, lesion

__all__ = ["Lesions", "lesion"]
