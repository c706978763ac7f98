"""Conventions of the code, as tests."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "plumbing": set(),
    "conventions": set(),
    "vision": {"plumbing"},
    "stimuli": {"plumbing", "vision"},
    "sketches": {"plumbing", "vision"},
    "experiments": {"plumbing", "vision", "stimuli", "sketches", "conventions"},
    "sketchcomm": {"plumbing", "vision", "stimuli", "sketches", "conventions", "experiments"},
}


def absolute_imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name.split(".")[0]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.lineno, node.module.split(".")[0]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    forbidden = set(MAY_IMPORT) - MAY_IMPORT[package] - {package}
    files = list((ROOT / package).rglob("*.py"))
    assert files
    offences = [
        f"{path.relative_to(ROOT)}:{line} imports {name}"
        for path in files
        for line, name in absolute_imports(path)
        if name in forbidden
    ]
    assert offences == []


@pytest.mark.parametrize("package", sorted(set(MAY_IMPORT) - {"sketchcomm"}))
def test_every_public_name_exists(package):
    module = importlib.import_module(package)
    assert module.__all__
    for name in module.__all__:
        assert type(getattr(module, name)) is not type(module), name


def test_help_loads_no_heavy_library():
    program = (
        "import sys; from sketchcomm.cli.main import cli;"
        "[cli([*name, '--help'], standalone_mode=False) for name in [[], *zip(cli.commands)]];"
        "sys.exit(', '.join({'torch', 'numpy', 'pandas'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "dynamics" in done.stdout
