"""Design, run and analyse studies of how drawings and words become conventions.

Every public name is listed in `__init__.pyi`, and loads on first use.
"""

import ast
import importlib
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

# lazy_loader, which the other packages use, follows only names within a package.
_HOMES = {
    alias.name: str(line.module)
    for line in ast.parse(Path(f"{__file__}i").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
