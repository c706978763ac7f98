"""The public names, their docstrings, and how messages name arguments."""

import ast
import inspect
import re
from importlib.metadata import version
from pathlib import Path

import pytest

import sketchcomm

ROOT = Path(__file__).parents[1]


def test_the_version_is_the_installed_one():
    assert sketchcomm.__version__ == version("sketchcomm")


@pytest.mark.parametrize("name", sketchcomm.__all__)
def test_a_docstring_explains_every_argument(name):
    public = getattr(sketchcomm, name)
    text = public.__doc__ or ""
    assert text
    assert not text.startswith(f"{name}(")  # what a dataclass writes for itself
    if not (inspect.isclass(public) and issubclass(public, Exception)):
        arguments = set(inspect.signature(public).parameters) - {"args", "kwargs"}
        explained = re.findall(r"^\s*([\w, *]+?) :|`\**(\w+)`", text, re.MULTILINE)
        assert arguments - set(re.findall(r"\w+", str(explained))) == set()


def test_one_page_lists_every_name():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert set(sketchcomm.__all__) - set(re.findall(r"`(\w+)`", page)) == set()


def test_no_message_outside_the_command_line_names_a_flag():
    flag = re.compile(r"(?<![\w-])--[a-z]{2}")
    offences = [
        f"{path.relative_to(ROOT)}:{text.lineno}"
        for stub in ROOT.glob("*/__init__.pyi")
        if stub.parent.name != "sketchcomm"
        for path in stub.parent.rglob("*.py")
        for call in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(call, ast.Call) and re.search("Error$|^say$|check_", ast.unparse(call.func))
        for text in ast.walk(call)
        if isinstance(text, ast.Constant) and flag.search(str(text.value))
    ]
    assert offences == []


def test_one_message_names_the_argument_in_python_and_the_flag_in_a_shell(tmp_path, run_command):
    (tmp_path / "a.ndjson").write_text('{"drawing": [[[0, 9], [0, 9]]]}\n')
    (tmp_path / "b.ndjson").write_text("mine")
    with pytest.raises(sketchcomm.InputError, match="`overwrite=True`"):
        sketchcomm.convert_sketches(tmp_path / "a.ndjson", tmp_path / "b.ndjson")
    done = run_command("convert", "a.ndjson", "--out", "b.ndjson", succeeds=False, cwd=tmp_path)
    assert "with --overwrite." in done.stderr
