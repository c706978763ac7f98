"""Linear and logistic mixed models as lme4 and lmerTest fit them, and batches of refits."""

from .model import MixedModel, fit
from .results import MixedFit, Refits

__all__ = ["MixedFit", "MixedModel", "Refits", "fit"]
