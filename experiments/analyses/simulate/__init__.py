"""The published models of convention formation, each with its report."""

from .models import simulate
from .result import Simulation

__all__ = ["Simulation", "simulate"]
