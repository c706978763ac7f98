"""Efficiency, the balanced integration score: z(correct) - z(time) within a participant."""

import numpy as np
import pandas as pd


def score_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Add `phase` and the two scalings of efficiency, which are NaN for a trial without a time.

    phase : pre, repeated or post
    bis : over all of a participant's trials, from seconds, with the population SD
    bis_gain : over repeated objects, from log seconds, with the sample SD, less the
        participant's mean in the pre-test
    """
    repetition = trials["repetition"]
    is_first = repetition == repetition.groupby(trials["group"]).transform("min")
    # A shuffled viewer may have lost a whole block with an excluded pair, so the group decides.
    ends = repetition.groupby([trials["group"], trials["pair"]]).transform("max")
    is_game = trials["group"] != "shuffled"
    is_last = repetition == ends.where(is_game, ends.groupby(trials["group"]).transform("max"))
    timed = trials[trials["rt"].notna()]
    repeated = timed[timed["condition"] == "repeated"]
    gain = _balance(repeated, np.log(repeated["rt"]), ddof=1)
    start = gain.where(is_first).groupby(repeated["participant"]).transform("mean")
    return trials.assign(
        phase=np.select([is_first, is_last], ["pre", "post"], "repeated"),
        bis=_balance(timed, timed["rt"], ddof=0),
        bis_gain=gain - start,
    )


def _balance(trials: pd.DataFrame, time: "pd.Series[float]", ddof: int) -> "pd.Series[float]":
    participant = pd.factorize(trials["participant"])[0]

    def standardise(values: "pd.Series[float]") -> "pd.Series[float]":
        own = values.groupby(participant)
        # Compared exactly, since the SD of equal floats can be rounding noise rather than 0.
        varies = own.transform("max") > own.transform("min")
        return ((values - own.transform("mean")) / own.transform("std", ddof=ddof)).where(varies, 0)

    return standardise(trials["correct"].astype(float)) - standardise(time)
