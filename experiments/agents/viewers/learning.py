"""Learning from feedback: ridge regression of the prior's errors on the drawings' features."""

from dataclasses import dataclass

import numpy as np

from plumbing import InputError

_ANCHORED_PENALTY = 0.1
# Just enough to keep the equations solvable when a drawing is shown twice.
_FREE_PENALTY = 1e-3
# A subset of strokes is weaker evidence than the drawing that was really shown.
_SUBSET_WEIGHT = 0.25


@dataclass(frozen=True)
class Examples:
    """Drawings, and subsets of their strokes, with the feedback on each.

    vectors : (n, d) centred, unit length
    errors : (n, n_objects) 1 for the target and 0 for other objects, minus the prior's probability
    block, sketcher, is_subset : (n,) rows are in order of block
    """

    vectors: np.ndarray
    errors: np.ndarray
    block: np.ndarray
    sketcher: np.ndarray
    is_subset: np.ndarray


@dataclass(frozen=True)
class Learner:
    """How the learning viewer learns.

    anchor : penalise corrections, which holds the viewer near its prior
    rehearsal : refit on all earlier blocks, rather than adjust to the newest alone
    subsets : also learn from each half of a drawing's strokes
    sharing : the share of a correction that is common to all sketchers, from 0 to 1
    """

    anchor: bool = True
    rehearsal: bool = True
    subsets: bool = True
    sharing: float = 0.2

    def __post_init__(self) -> None:
        if not 0 <= self.sharing <= 1:
            raise InputError(f"sharing must be from 0 to 1, not {self.sharing!r}.")

    def correct(self, examples: Examples, asked: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """Corrections (n_asked, n_objects) to the prior, for drawings (n_asked, d) by sketcher 0.

        Each learns only from blocks before its own. Within a block no target comes twice, so
        feedback used at once would draw the sketcher's style towards just the wrong objects.
        """
        own = 1 - self.sharing
        same = examples.sketcher[:, None] == examples.sketcher
        kernel = (examples.vectors @ examples.vectors.T) * (self.sharing + own * same)
        penalty = _ANCHORED_PENALTY if self.anchor else _FREE_PENALTY
        kernel += np.diag(np.where(examples.is_subset, penalty / _SUBSET_WEIGHT, penalty))
        reach = (asked @ examples.vectors.T) * (self.sharing + own * (examples.sketcher == 0))
        if self.rehearsal:
            # The leading rows of one Cholesky factor solve the fit to every earlier history.
            root = np.linalg.cholesky(kernel)
            reach = np.linalg.solve(root, reach.T).T
            weights = np.linalg.solve(root, examples.errors)
        else:
            # Each block fits what earlier ones left over, and they are never revised.
            so_far = examples.block[:, None] >= examples.block
            weights = np.linalg.solve(kernel * so_far, examples.errors)
        return (reach * (examples.block < blocks[:, None])) @ weights
