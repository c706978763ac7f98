"""Every command that writes: it replaces nothing of the user's, and its report can be read."""

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

from plumbing import RECORD, InputError, outputs
from sketchcomm import Sketch, Stroke, read_sketches, write_ndjson
from sketchcomm.cli.main import cli

from .language.corpora import play
from .report_checks import find_small_text, find_unprinted_cells, find_unstored_numbers

# The first path of each is the input that is then given as the output.
RUNS = {
    "agents": "design.csv --drawings demo/sketches.ndjson --model vgg16",
    "behavior": "demo/trials.csv demo/viewers.csv",
    "convert": "few.ndjson --to ndjson",
    "convert ": "few.ndjson --to svg",
    "demo": "--model vgg16",
    "design game": "demo/stimuli/contexts.json --pairs 2",
    "design lexicon": "--pairs 2 --simulate 0.1",
    "design new": "network",
    "design recognition": "demo/trials.csv --yoked 2",
    "dynamics": "demo/features.npz --trials demo/trials.csv --by sets --permutations 19",
    "export": "study.db",
    "features": "few.ndjson --model vgg16",
    "language": "said.csv --permutations 19",
    "lesion": "few.ndjson --model vgg16",
    "lexicon": "words/trials.csv --post-test words/post_test.csv --steps 5",
    "listen": "told.csv",
    "match": "demo/features.npz --objects demo/stimuli --trials demo/trials.csv",
    "measure": "few.ndjson",
    "observe": "demo/recognition.csv --sketches demo/features.npz",
    "power": "demo/features.npz --pairs 6 --simulations 100",
    "render": "few.ndjson",
    "simulate": "coordination",
    "simulate ": "implicature",
    "stimuli": "demo/stimuli/images --model vgg16",
}
REPORTS = [
    "agents",
    "behavior",
    "demo",
    "dynamics",
    "language",
    "lesion",
    "lexicon",
    "listen",
    "match",
    "power",
    "simulate",
    "simulate ",
    "stimuli",
]
# Fixed parts of a method, which its paragraph states and no run can change.
CONSTANTS = {"power": {"80%"}, "simulate": {".01", ".5", ".99"}}
# Their files are named after the drawings, so each is checked as it comes.
NAMED_BY_INPUT = ("convert ", "render")


def run(name, out, *more):
    words = [*shlex.split(f"{name} {RUNS[name]}"), "--out", str(out), *more]
    return CliRunner().invoke(cli, words, catch_exceptions=False)


def snapshot():
    return {p: p.is_file() and (p.stat().st_ino, p.stat().st_mtime_ns) for p in Path().rglob("*")}


@pytest.fixture(scope="module")
def inputs(demo_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    shutil.copytree(demo_folder, folder / "demo")
    shutil.copy(next(Path(__file__).parent.rglob("*finished*.db")), folder / "study.db")
    sketches = list(read_sketches(demo_folder / "sketches.ndjson"))
    first = sketches[0].labels["pair"]
    of_one = [one for one in sketches if one.labels["pair"] == first]
    last = max(of_one, key=lambda one: one.labels["repetition"] == 3).labels["target"]
    write_ndjson([one for one in of_one if one.labels["target"] == last], folder / "few.ndjson")
    told = (f"{game},{n},{o},{o}{game},a|b\n" for game in "xy" for n, o in enumerate("abab"))
    (folder / "told.csv").write_text("pair,trial,target,text,context\n" + "".join(told))
    play(games=3).to_csv(folder / "said.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run("design game", "design.csv")
        run("design lexicon", "words")
    return folder


@pytest.fixture(scope="module")
def output_of(inputs, tmp_path_factory):
    """A command's output, made once, beside its own copy of the inputs."""

    @functools.cache
    def make(name):
        folder = shutil.copytree(inputs, tmp_path_factory.mktemp("run"), dirs_exist_ok=True)
        with contextlib.chdir(folder):
            assert name == "demo" or run(name, "out").exit_code == 0
        return folder / ("demo" if name == "demo" else "out")

    return make


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_opens_with_findings_prints_whole_and_fits_a_phone(name, output_of, browser):
    folder, problems = output_of(name), []
    with browser.new_page() as page:
        page.on("pageerror", problems.append)
        page.goto((folder / "report.html").as_uri())
        assert page.locator("section").first.locator(".findings li").count()
        assert find_unprinted_cells(page) == []
        assert find_small_text(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert [text for text in page.locator("th").all_text_contents() if "_" in text] == []
        methods = " ".join(page.locator(".methods p").all_text_contents())
    results = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    assert results["simulated"] == ("simulated" in methods.lower()) or name == "listen"
    assert set(find_unstored_numbers(methods, results)) <= CONSTANTS.get(name, set())
    stored = json.dumps(results, ensure_ascii=False)
    for formula in re.findall(r"\w+ ~ (?:[\w*+:| ]|\([^()]*(?:\([^()]*\)[^()]*)*\))*\)", methods):
        assert formula in stored
    assert problems == []


def test_no_writing_command_is_missed():
    def writers(group, prefix):
        for name, command in group.commands.items():
            if isinstance(command, click.Group):
                yield from writers(command, f"{name} ")
            elif {"--out", "--overwrite"} & {flag for one in command.params for flag in one.opts}:
                yield prefix + name

    assert set(writers(cli, "")) == set(map(str.strip, RUNS))


@pytest.mark.parametrize("name", RUNS)
def test_nothing_of_the_users_is_replaced(name, output_of, tmp_path, monkeypatch):
    shutil.copytree(output_of(name).parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    out = Path(output_of(name).name)
    files = [out] if out.is_file() else [p for p in out.iterdir() if p.is_file()]
    nested = sorted(p for p in out.glob("*/**/*") if p.is_file())
    files += list(np.random.default_rng(0).permutation(nested)[:5])
    files = [file for file in files if file.name != RECORD]
    assert files

    def is_refused(where, culprit, *more):
        before = snapshot()
        with monkeypatch.context() as patch, pytest.raises(InputError) as refusal:
            if name not in NAMED_BY_INPUT:
                patch.setattr(outputs, "_scratch", lambda _: pytest.fail(f"{culprit} seen late"))
            run(name, where, *more)
        return str(culprit) in str(refusal.value) and snapshot() == before

    for number, file in enumerate(files):
        foreign = Path(f"theirs{number}", file)
        foreign.parent.mkdir(parents=True)
        foreign.write_text("mine")
        assert is_refused(Path(f"theirs{number}", out), foreign)
        written = file.read_bytes()
        file.write_bytes(written + b"\n")
        assert is_refused(out, file)
        file.write_bytes(written)
    if (source := Path(RUNS[name].split()[0])).exists():
        assert is_refused(source, source, "--overwrite")
    if name != "demo":
        assert run(name, out).exit_code == 0
    if name not in REPORTS or name == "simulate":  # analyses are all saved by one function
        files[0].write_text("mine")
        assert run(name, out, "--overwrite").exit_code == 0
        assert files[0].read_bytes() != b"mine"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no way to send Ctrl-C to one process")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGHUP"])
def test_ctrl_c_or_a_closed_terminal_ends_a_long_run_and_leaves_nothing(tmp_path, ending):
    number = getattr(signal, ending)
    lines = np.random.default_rng(0).uniform(0, 300, (300, 2, 2))
    write_ndjson([Sketch(str(n), (Stroke(line),)) for n, line in enumerate(lines)], tmp_path / "a")
    (tmp_path / "a").rename(tmp_path / "a.ndjson")
    words = shlex.split("-m sketchcomm features a.ndjson --model vgg16 --no-cache --out a.npz")
    # A shell's background jobs, as tests may be, ignore Ctrl-C and pass that on.
    listen = functools.partial(signal.signal, number, signal.SIG_DFL)
    command = [sys.executable, *words]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=listen) as task:
        while task.poll() is None and not list(tmp_path.glob(".partial-*/staged/a.npz")):
            time.sleep(0.05)
        task.send_signal(number)
        assert (b"Stopped." in task.communicate()[1]) == (ending == "SIGINT")
    assert task.returncode == 128 + number
    assert {path.name for path in tmp_path.iterdir()} == {"a.ndjson", RECORD}
