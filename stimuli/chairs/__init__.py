"""Generated chairs, for demonstrations, tests and benchmarks."""

from .generator import Chair, generate_chairs

__all__ = ["Chair", "generate_chairs"]
