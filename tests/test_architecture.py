"""Conventions of the code, as tests."""

import ast
import graphlib
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
_BELOW = {"plumbing", "vision", "stimuli", "sketches", "utterances", "conventions"}
_GROUND = {"experiments.study", "experiments.stats", "experiments.reporting"}
_FIRST = {"experiments.designs", "experiments.agents"}
MAY_IMPORT = {
    "plumbing": set(),
    "conventions": {"plumbing"},
    "vision": {"plumbing"},
    "stimuli": {"plumbing", "vision"},
    "sketches": {"plumbing", "vision"},
    "utterances": {"plumbing", "vision"},
    "experiments.stats": {"plumbing"},
    "experiments.reporting": _BELOW | {"experiments.stats"},
    "experiments.study": _BELOW | _GROUND,
    "experiments.designs": _BELOW | _GROUND,
    "experiments.agents": _BELOW | _GROUND | _FIRST,
    "experiments.server": _BELOW | _GROUND | _FIRST,
    "experiments.analyses": _BELOW | _GROUND | _FIRST,
}
PACKAGES = sorted(path.parent.name for path in ROOT.glob("*/__init__.pyi"))


def read_imports(root, packages):
    """For each module, the modules of ours that it imports: anywhere in it, and in any way."""
    files = {}
    for path in (p for package in packages for p in (root / package).rglob("*.py*")):
        if path.suffix in (".py", ".pyi"):
            parts = path.relative_to(root).with_suffix("").parts
            files.setdefault(".".join(parts).removesuffix(".__init__"), []).append(path)
    graph = {module: set() for module in files}
    for module, path in ((name, path) for name in files for path in files[name]):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                above = path.relative_to(root).parts[: -node.level] if node.level else ()
                base = ".".join([*above, *filter(None, [node.module])])
                named = (f"{base}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in files else base for name in named}
    return {module: found & set(files) for module, found in graph.items()}


def room(module):
    parts = module.split(".")
    if parts[:2] == ["experiments", "analyses"]:
        return ".".join(parts[:3])
    return ".".join(parts[: 2 if parts[0] == "experiments" else 1])


def find_trespasses(graph):
    def is_allowed(module, imported):
        here = room(module)
        if here in ("sketchcomm", "experiments", "experiments.demo"):
            return here == "sketchcomm" or room(imported) != "sketchcomm"
        return room(imported) in {here} | MAY_IMPORT[".".join(here.split(".")[:2])]

    return [f"{a} imports {b}" for a in graph for b in sorted(graph[a]) if not is_allowed(a, b)]


@pytest.fixture(scope="module")
def graph():
    return read_imports(ROOT, PACKAGES)


def test_each_room_imports_only_from_the_floors_below(graph):
    assert len(graph) > 100
    assert find_trespasses(graph) == []


def test_no_import_cycle_between_files_or_rooms(graph):
    graphlib.TopologicalSorter(graph).prepare()
    rooms = {}
    for module, imported in graph.items():
        rooms.setdefault(room(module), set()).update(set(map(room, imported)) - {room(module)})
    graphlib.TopologicalSorter(rooms).prepare()


def test_these_checks_see_relative_and_hidden_imports(tmp_path):
    for name, text in {
        "power/analysis": "def later():\n    from ..dynamics import report",
        "dynamics/report": "if TYPE_CHECKING:\n    from .analysis import Result",
        "dynamics/analysis": "from . import report",
    }.items():
        path = tmp_path / "experiments" / "analyses" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    graph = read_imports(tmp_path, ["experiments"])
    assert find_trespasses(graph) == [
        "experiments.analyses.power.analysis imports experiments.analyses.dynamics.report"
    ]
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("package", PACKAGES)
def test_every_listed_name_exists(package):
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
