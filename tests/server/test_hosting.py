"""The set-ups that docs/hosting.md describes: the small install, and a reverse proxy."""

import re
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from experiments import export, serve

from .conftest import by_hand
from .pages import QUICK, let_play, wait_for_the_end
from .test_migration import RELEASED, copy_of
from .wire import find_program, free_port, wait_for_port

ROOT = Path(__file__).parents[2]
LINES = (ROOT / "requirements-server.txt").read_text().splitlines()[1:]
WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
from experiments.server.serving import Server
Server.wait = Server.stop
from sketchcomm.cli.main import main
main()
"""


def list_small_install():
    """The listed packages, and all that they require."""
    names, due = set(), [Requirement(line) for line in LINES]
    while due:
        wanted = due.pop()
        name = canonicalize_name(wanted.name)
        if name not in names and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            names.add(name)
            due += map(Requirement, metadata.requires(name) or [])
    return names


def test_the_small_install_is_part_of_the_whole_and_under_300_mb():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(LINES) <= set(project["dependencies"])
    files = (file.locate() for name in list_small_install() for file in metadata.files(name))
    size = sum(file.stat().st_size for file in files if file.suffix != ".pyc" and file.exists())
    # The rest is for pip, sketchcomm itself, and the files that Python compiles as it runs.
    assert size < (300 - 70) * 1e6


def test_serve_and_export_need_nothing_else_and_other_commands_say_what_they_lack(tmp_path):
    small, homes = list_small_install() | {"sketchcomm"}, metadata.packages_distributions()
    absent = [name for name in homes if not small & set(map(canonicalize_name, homes[name]))]
    assert {"torch", "cv2", "scipy", "matplotlib"} <= set(absent)

    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT, " ".join(absent), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)

    sketches = RELEASED / "game" / "sketches.ndjson"
    for name, more in (("game", []), ("recognition", ["--sketches", sketches])):
        db, pictures = copy_of(name, tmp_path), ["--stimuli", RELEASED / "pictures"]
        served = run("serve", RELEASED / f"{name}.csv", *pictures, "--db", db, "--port", 0, *more)
        assert "Participants:" in served.stderr and not served.returncode, served.stderr
        exported = run("export", db, "--out", name)
        assert "trials: 3" in exported.stdout, exported.stderr
    assert "is not installed" in run("render", sketches, "--out", "pictures").stderr


def test_a_game_runs_behind_nginx_under_a_prefix(new_browser, stimuli, tmp_path):
    nginx, port, db = find_program("nginx"), free_port(), tmp_path / "study.db"
    (block,) = re.findall(
        r"```text\n(location.*?)```", (ROOT / "docs/hosting.md").read_text(), re.S
    )
    with serve(by_hand("A>B", "B>A"), stimuli, db, **QUICK) as server:
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        scratch = "".join(f"{kind}_temp_path {tmp_path};" for kind in kinds)
        site = f"listen 127.0.0.1:{port}; {block.replace('http://127.0.0.1:8000/', server.url)}"
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}"
            f" http {{ access_log {tmp_path}/access.log; {scratch} server {{ {site} }} }}"
        )
        command = [nginx, "-e", "stderr", "-c", tmp_path / "nginx.conf"]
        with subprocess.Popen(command) as proxy:
            try:
                wait_for_port(port)
                context, url = new_browser(), f"http://127.0.0.1:{port}/draw/"
                wait_for_the_end(*(let_play(context, f"{url}?id=ann{n}", n) for n in range(2)))
                researcher = context.new_page()
                researcher.goto(server.researcher_url.replace(server.url, url))
                researcher.click("#people button >> nth=0")
                researcher.wait_for_selector("#history figure >> nth=1")
            finally:
                proxy.kill()
    assert export(db, tmp_path / "out").n_sketches == 2
    assert not (tmp_path / "access.log").read_text()
