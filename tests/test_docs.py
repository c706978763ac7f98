"""The demo, and the examples in the docs, which start from the demo's files.

`sh` and `python` blocks are run. In the others, commands and flags are checked.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pandas as pd
import pytest

import sketchcomm
from scripts.make_pictures import PICTURES
from sketchcomm import InputError, demo
from sketchcomm.cli.main import cli

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def blocks(name):
    text = PAGES[name].read_text(encoding="utf-8")
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_demo_finds_conventions_and_says_that_they_are_simulated(demo_folder):
    results = json.loads((demo_folder / "results.json").read_text())
    assert results["strokes"]["t"] < -2
    assert results["convergence"]["permutation"]["side"] == "above"
    for report in demo_folder.rglob("report.html"):
        assert "Simulated data" in report.read_text(encoding="utf-8")
    for table in ("trials.csv", "viewers.csv"):
        assert pd.read_csv(demo_folder / table)["simulated"].all()


def test_the_demo_never_writes_over_a_real_study(tmp_path):
    (tmp_path / "trials.csv").write_text("precious")
    with pytest.raises(InputError, match=r"trials\.csv"):
        demo(tmp_path)
    assert (tmp_path / "trials.csv").read_text() == "precious"


@pytest.mark.parametrize(
    "name", [name for name in PAGES if {"sh", "python"} & {kind for kind, _ in blocks(name)}]
)
def test_examples_run(name, demo_folder, tmp_path, monkeypatch):
    shutil.copytree(demo_folder, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    notebook = {}
    for kind, code in blocks(name):
        if kind == "python":
            exec(compile(code, name, "exec"), notebook)
        elif kind == "sh":
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_every_command_and_flag_in_the_docs_exists():
    checked = 0
    for name in PAGES:
        for _, code in blocks(name):
            for line in re.findall(r"^(?:\$ )?sketchcomm (.*)", code.replace("\\\n", " "), re.M):
                command, words = cli, shlex.split(line, comments=True)
                while isinstance(command, click.Group) and not words[0].startswith("-"):
                    command = command.commands[words.pop(0)]
                known = {"--help"} | {o for p in command.params for o in p.opts + p.secondary_opts}
                assert {w.split("=")[0] for w in words if w.startswith("--")} <= known, (name, line)
                checked += 1
    assert checked > 20


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
    if name not in ("README.md", "index.md"):
        assert f"docs/{name}" in PAGES["README.md"].read_text(encoding="utf-8")


def test_every_picture_is_shown_and_made_by_the_script():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES.values())
    kept = {path.name for path in (ROOT / "docs" / "images").iterdir()}
    assert set(re.findall(r"images/([\w.-]+)\)", text)) == kept
    assert {f"{name}.png" for name in PICTURES} == kept


def test_the_site_builds_with_every_link_command_and_public_name(tmp_path):
    build = [sys.executable, "-m", "sphinx", "--fail-on-warning", "-q", ROOT / "docs", tmp_path]
    done = subprocess.run(build, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    api, commands, search = (
        (tmp_path / name).read_text(encoding="utf-8")
        for name in ("api.html", "commands.html", "searchindex.js")
    )
    assert [name for name in sketchcomm.__all__ if f'id="sketchcomm.{name}"' not in api] == []
    assert "<strong>permutations</strong>" in api
    assert [name for name in cli.commands if f'id="sketchcomm-{name}"' not in commands] == []
    assert "448" in commands  # a default that no other page gives
    assert "UNSET" not in commands
    assert '"prolif"' in search  # the index holds stems
