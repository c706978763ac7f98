"""RefBank's layout, with what other data sets than ours have in it."""

import pytest

from plumbing import InputError
from sketchcomm import behavior, read_trials
from utterances.folders import read_chat

FILES = {
    "trials": """trial_id,game_id,room_num,stage_num,trial_num,rep_num,option_set,target,describer,\
matchers,exclude,exclusion_reason,condition_id
1,1,1,1,1,1,A;B,A,1,2;3,NA,NA,1
2,1,1,2,2,2,A;B,B,1,2;3,FALSE,NA,1
3,2,1,1,1,1,A;B,A,4,5,FALSE,NA,2
4,2,2,1,1,1,A;B,B,6,NA,FALSE,NA,2
5,2,1,1,2,2,A;B,A,4,4,FALSE,NA,2
6,3,1,1,1,1,A;B,A,7,8,TRUE,left,2
""",
    "messages": """text,player_id,role,message_number,message_irrelevant,time_stamp,trial_id
null,1,describer,3,FALSE,4,1
hello,1,describer,1,TRUE,1,1
NA,1,describer,2,NA,2,1
which?,3,matcher,4,FALSE,5,1
,4,describer,1,FALSE,NA,3
gone,7,describer,1,FALSE,NA,6
total,6,describer,1,FALSE,NA,4
""",
    "choices": """choice_id,player_id,time_stamp,trial_id
A,2,6.5,1
timed_out,3,180,1
A,2,NA,2
A,5,NA,3
A,4,NA,5
""",
    "conditions": "condition_id,group_size,structure,language\n1,3,thick,German\n2,3,thin,German\n",
}
NEWER = {"option_set": "image_options", ",target,": ",target_image,", "rep_num": "round_num"}
NEWER |= {"message_number": "message_num", "choice_id": "selected_image"}


@pytest.fixture
def save(tmp_path):
    def write(changes, choices="choices"):
        for name, text in FILES.items():
            for old, new in changes.items():
                text = text.replace(old, new)
            (tmp_path / f"{name.replace('choices', choices)}.csv").write_text(text)
        return tmp_path

    return write


@pytest.mark.parametrize("layout", [({},), (NEWER, "selections")])
def test_the_tables_are_joined_into_a_row_for_each_matcher(save, layout):
    trials = read_trials(save(*layout))
    columns = ["pair", "trial", "stage", "sender", "receiver", "condition", "text", "correct", "rt"]
    assert trials[columns].astype(object).fillna("").to_numpy().tolist() == [
        ["1", 1, 1, "1", "2", "thick", "NA, null", 1, 6.5],
        ["1", 1, 1, "1", "3", "thick", "NA, null", 0, ""],
        ["1", 2, 2, "1", "2", "thick", "", 0, ""],
        ["1", 2, 2, "1", "3", "thick", "", "", ""],
        ["2", 1, 1, "4", "5", "thin", "", 1, ""],
        ["2", 1, 1, "6", "", "thin", "total", "", ""],
        ["2", 2, 1, "4", "5", "thin", "", 1, ""],
    ]
    assert set(trials["language"]) == {"German"}
    chat = read_chat(save(*layout))
    assert chat["text"].tolist() == ["NA", "null", "which?", "total"]
    assert chat["role"].tolist() == ["sender", "sender", "receiver", "sender"]


def test_ids_that_were_saved_with_a_decimal_point_still_join(save):
    clean = read_trials(save({}))
    assert read_trials(
        save({",1,describer": ",1.0,describer", "A,2,6.5,1": "A,2.0,6.5,1.0"})
    ).equals(clean)


def test_the_report_states_what_the_authors_left_out(save):
    report = behavior(save({})).html()
    assert "left: 1 trial of 1 game" in report and "1 message that it marks as off" in report


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("A,5,NA,3", "A,5,NA,9", "choices.csv, line 5: trial_id '9' is not in trials.csv"),
        ("A,2,NA,2", "Z,2,NA,2", r"trials.csv, line 3 \(matcher 2\): the choice 'Z' is not in"),
        ("\n2,1,1,2", "\n1,1,1,2", "trials.csv, line 3: trial_id 1 is on an earlier line"),
        ("TRUE,left", "perhaps,left", "line 7: exclude is 'perhaps'"),
        ("2,3,thin", "4,3,thin", "condition_id '2' is not in conditions.csv"),
        (",describer,matchers", ",speaker,matchers", "has no column describer"),
    ],
)
def test_a_fault_names_its_file_and_line(save, old, new, message):
    with pytest.raises(InputError, match=message):
        read_trials(save({old: new}))
