"""Model viewers, which play a recognition design before people do."""

from .learning import Learner
from .observing import Observed, observe

__all__ = ["Learner", "Observed", "observe"]
