"""Efficiency, the balanced integration score: z(correct) - z(time) within a participant."""

import numpy as np
import pandas as pd


def score_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Add the two scalings of efficiency, which are NaN for a trial without a time.

    bis : over all of a participant's trials, from seconds, with the population SD
    bis_gain : over repeated objects, from log seconds, with the sample SD, less the
        participant's mean in the pre-test
    """
    timed = trials[trials["rt"].notna()]
    repeated = timed[timed["condition"] == "repeated"]
    gain = _balance(repeated, np.log(repeated["rt"]), ddof=1)
    start = (
        gain.where(repeated["phase"] == "pre").groupby(repeated["participant"]).transform("mean")
    )
    return trials.assign(bis=_balance(timed, timed["rt"], ddof=0), bis_gain=gain - start)


def _balance(trials: pd.DataFrame, time: "pd.Series[float]", ddof: int) -> "pd.Series[float]":
    participant = pd.factorize(trials["participant"])[0]

    def standardise(values: "pd.Series[float]") -> "pd.Series[float]":
        own = values.groupby(participant)
        # Compared exactly, since the SD of equal floats can be rounding noise rather than 0.
        varies = own.transform("max") > own.transform("min")
        return ((values - own.transform("mean")) / own.transform("std", ddof=ddof)).where(varies, 0)

    return standardise(trials["correct"].astype(float)) - standardise(time)
