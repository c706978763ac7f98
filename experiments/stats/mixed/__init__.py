"""Linear mixed models as lme4 and lmerTest fit them, and batches of refits."""

from .model import MixedModel, fit
from .results import MixedFit, Refits
from .subsets import SubsetModel

__all__ = ["MixedFit", "MixedModel", "Refits", "SubsetModel", "fit"]
