"""How far a drawing favours its target over the other objects that the viewer saw."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def list_distractors(labels: Mapping[Any, Any]) -> list[str]:
    """The objects of a drawing's `context` other than its target; none if it has no context."""
    context = labels.get("context")
    if not isinstance(context, str):
        return []
    names = dict.fromkeys(name.strip() for name in context.split("|"))
    return [name for name in names if name and name != labels.get("target")]


def target_margin(resemblance: np.ndarray, target: int, distractors: list[int]) -> np.ndarray:
    """Resemblance to the target, less the mean for its distractors. The last axis is objects."""
    return resemblance[..., target] - resemblance[..., distractors].mean(axis=-1)
