"""How written descriptions change: their length, their structure and their words."""

from .analysis import Language, language

__all__ = ["Language", "language"]
