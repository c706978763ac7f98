"""`measure` on a table of text under another lab's column names."""

import pandas as pd
import pytest

from sketchcomm import InputError, Labelling, measure

TABLE = "Dyad;Block;Item;Arm;Description\nd1;1;sun;x;a round thing\nd1;1;moon;y;a thin one too\n"


def test_a_block_of_several_trials_is_not_joined_into_one_message(tmp_path):
    (tmp_path / "said.csv").write_text(TABLE)
    with pytest.raises(InputError, match=r"line 3: an earlier row has this game and repetition"):
        measure(tmp_path / "said.csv")
    assert list(measure(tmp_path / "said.csv", Labelling(columns="target=Item"))["words"]) == [3, 4]


def test_every_use_of_the_columns_flag_counts(tmp_path, run_command):
    (tmp_path / "said.csv").write_text(TABLE)
    flags = ("--columns", "target=Item", "--columns", "arm=Arm")
    run_command("measure", tmp_path / "said.csv", *flags, "--out", tmp_path / "sizes.csv")
    found = pd.read_csv(tmp_path / "sizes.csv")[["target", "arm", "words"]]
    assert found.to_numpy().tolist() == [["sun", "x", 3], ["moon", "y", 4]]
