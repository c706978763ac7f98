"""Replaced by `experiments.study.resemblance`."""

from typing import Any

import pandas as pd

from experiments.study.messages import load_messages
from experiments.study.objects import Objects, read_objects
from experiments.study.resemblance import measure_resemblance
from vision import Encoder


def resemblance(source: Any, objects: Objects, encoder: Encoder | None = None) -> pd.DataFrame:
    drawings = load_messages(source, encoder, keep_blank=True)
    return measure_resemblance(drawings, read_objects(objects)).table
