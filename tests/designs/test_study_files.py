"""Study files as people type them, mistakes included."""

import re
from pathlib import Path

import pytest

from experiments.designs.study import SETTINGS
from experiments.designs.study_files import BUNDLED, read_study
from plumbing import InputError
from sketchcomm import new_study
from sketchcomm.cli.designs import STUDIES


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "study.toml").write_bytes(text.encode())
        return read_study(tmp_path / "study.toml")

    return read


def test_all_mistakes_are_listed_with_their_lines_and_the_valid_choices(read):
    text = """players = 4
medium = "talk"
blokcs = 3
undo = True
time_limit = 30000
[within.pace]
slow = { players = 3 }
[within.pace.fast]
feedback = "no"
[[survey]]
name = "a"
question = '''Two
[lines]'''
kind = "choice"
choices = [
  "Yes", "No",
]
[[survey]]
name = "a"
kind = "slider"
blocks = 2
"""
    with pytest.raises(InputError) as caught:
        read(text)
    expected = [
        '2: medium cannot be "talk". Give "drawing" or "text".',
        "3: there is no setting 'blokcs'. Is blocks meant? Here you can set: players, sender,",
        "4: cannot read 'undo = True' (invalid value). Write undo = and then true or false.",
        "5: time_limit cannot be 30000. Give a number from 1 to 600.",
        "7: players cannot be set here.",
        '9: feedback cannot be "no". Give true or false.',
        "18: question 2 needs its question.",
        "19: two questions are named 'a'.",
        '20: kind cannot be "slider". Give "choice", "scale" or "text".',
        "21: blocks cannot be set here. A setting of the whole study goes above the first",
    ]
    for line, start in zip(str(caught.value).splitlines(), expected, strict=True):
        assert line.partition("study.toml, line ")[2].startswith(start)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\npartners = "each"', "line 2: .*even number of players, 4 or more, not 2"),
        (
            'partners = "each"\nplayers = 4\n[between.n]\na = {}\nb = {players = 5}',
            "line 5: .*even",
        ),
        ("replies = true", 'line 1: replies needs medium = "text"'),
        ('medium = "text"\nundo = true', 'line 2: undo needs medium = "drawing"'),
        ("control = true", "line 1: control objects appear only in tests"),
        ("targets = 3\ncontext_size = 4", "line 1: targets is 3"),
        ("stages = 2", 'line 1: stages is 2.*partners = "each"'),
        ("players = true", "line 1: players cannot be true"),
        ("blocks = 2\nblocks = 3", "line 2: .*given twice"),
        ("medium = “text”", 'line 1: .*"drawing" or "text"'),
        ("[between.trial]\na = {}\nb = {}", "line 1: .*another column named 'trial'"),
        ("[between.f]\na = {}", "line 1: f needs its conditions"),
        ("[between.f]\na = {}\nattention = {}", "line 3: .*cannot be named 'attention'"),
        ("[between.f]\na = {}\nb = {}\nblocks = 2", "line 4: blocks cannot be set here"),
        (
            "between.f = {a = {}, b = {undo = true}}\nwithin.g = {c = {}, d = {undo = false}}",
            "both",
        ),
        ("[between]\n" + "".join(f'f{n} = ["a", "b"]\n' for n in range(40)), "limit is 64"),
        ('[survey]\nname = "a"', "line 1: .*double brackets"),
        ('[[survey]]\nname = "a"\nquestion = "b"\nkind = "choice"', "line 1: .*choices"),
        ("# to do", "has no settings"),
        ("a = " + "[" * 5000, "too deep"),
        ("\n" * 3000, "2,000 lines"),
        ("#" * 200_000, "100,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_explained(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_mistyped_setting_causes_no_second_complaint(read):
    with pytest.raises(InputError) as caught:
        read('player = 4\npartners = "each"\nmedium = "chat"\nreplies = true')
    assert re.findall(r"line (\d)", str(caught.value)) == ["1", "3"]


def test_letter_case_hyphens_and_windows_line_ends_do_not_matter(read):
    typed = read('\ufeffSender = "Alternate trials"\r\ncontext-size = 3\r\n').setup
    assert typed == read('sender = "alternate_trials"\ncontext_size = 3').setup


@pytest.mark.parametrize("name", BUNDLED)
def test_a_copy_is_the_bundled_study_and_its_suggestions_work(tmp_path, read, name):
    copy = new_study(name, tmp_path / "copy.toml")
    assert read_study(copy).setup == read_study(name).setup
    read(re.sub(r"^# (?=\w+ = |\[\w+\.)", "", copy.read_text(), flags=re.MULTILINE))


def test_an_unknown_study_lists_the_bundled_ones(tmp_path):
    for call in (read_study, lambda name: new_study(name, tmp_path / "copy.toml")):
        with pytest.raises(InputError, match="alternating, audience, contexts"):
            call("netwrok")


def test_the_help_and_the_manual_name_every_study_and_setting():
    manual = (Path(__file__).parents[2] / "docs" / "designs.md").read_text(encoding="utf-8")
    assert sorted(STUDIES.split(", ")) == list(BUNDLED)
    assert [name for name in (*BUNDLED, *SETTINGS) if f"`{name}`" not in manual] == []
