"""Moved to `experiments.study.resemblance`."""

from experiments.study.resemblance import centre_objects

__all__ = ["centre_objects"]
