"""Every library that the source imports is declared, so that none arrives only by luck."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def plain(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.split(".")[0]


def test_every_import_is_declared():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project, ours = settings["project"], settings["tool"]["hatch"]["build"]["targets"]["wheel"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    declared = {plain(requirement) for group in groups for requirement in group}
    modules = {module for package in ours["packages"] for module in imported(package)}
    providers = packages_distributions()
    assert "numpy" in modules
    assert {
        module
        for module in modules - {*ours["packages"], *sys.stdlib_module_names}
        if declared.isdisjoint(map(plain, providers.get(module, [module])))
    } == set()
