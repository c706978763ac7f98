"""Moved to `experiments.study.objects`."""

from experiments.study.objects import Objects, read_objects

__all__ = ["Objects", "read_objects"]
