"""Tables of chat and of trials, and exports' folders."""

import pandas as pd
import pytest

from sketchcomm import InputError, Utterance, read_utterances
from utterances import holds_text

CHAT = """gameID,trialNum,repetitionNum,intendedName,role,contents,off task
g1,1,1,A,director,hi there,yes
g1,1,1,A,director,a rabit,
g2,1,1,A,director,null,
g1,1,1,A,matcher,ears up?,
g1,1,1,A,Director,"yes, big ears",no
g1,2,2,A,director,Rabit,
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="chat.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def texts(*arguments, **settings):
    return {one.id: one.text for one in read_utterances(*arguments, **settings)}


def test_a_senders_messages_on_the_task_are_joined(write):
    expected = {"g1_A_01": "a rabit, yes, big ears", "g2_A_01": "null", "g1_A_02": "Rabit"}
    assert texts(write(CHAT)) == expected
    assert texts(write(CHAT.replace("role", "sender"))) == expected
    assert texts(write(CHAT.replace("contents", "said")), {"text": "said"}) == expected
    assert texts(write(CHAT.replace("A,Director", "a,Director"))) == expected
    assert read_utterances(write(CHAT)).table["words"].tolist() == [5, 1, 1]


def test_spelling_replaces_whole_words_in_any_case(write):
    spelling = write("Wrong;Right\nrabit;rabbit\near;x\nbig ears;long ears\n", "spelling.csv")
    found = texts(write(CHAT), spelling=spelling)
    assert (found["g1_A_01"], found["g1_A_02"]) == ("a rabbit, yes, long ears", "rabbit")
    with pytest.raises(InputError, match="line 3: 'A' has another correction"):
        texts(write(CHAT), spelling=write("wrong,right\na,b\nA,c\n", "spelling.csv"))


def test_a_trial_table_gives_each_text_once_however_many_read_it():
    rows = [
        ("communication", "text", 1, "B", "a|b", 1, "the cat"),
        ("communication", "text", 1, "C", "b|a", 0, "the cat"),
        ("communication", "drawing", 2, "B", "a|b", 1, ""),
        ("communication", "text", 3, "B", "a|b", 1, ""),
        ("yoked", "text", 9, "viewer", "a|b", 1, "the cat"),
    ]
    columns = ["group", "medium", "trial", "receiver", "context", "correct", "text"]
    table = read_utterances(pd.DataFrame(rows, columns=columns).assign(game=7, target="a")).table
    assert table[["id", "context", "correct", "text"]].to_numpy().tolist() == [
        ["7_a_01", "a|b", 0.5, "the cat"],
        ["7_a_02", "a|b", 1.0, ""],
    ]


def test_rooms_and_stages_that_meet_one_target_have_their_own_ids():
    table = pd.DataFrame({"sender": list("ACA"), "receiver": list("BDC"), "stage": [1, 1, 2]})
    found = texts(table.assign(pair="g", target="t", repetition=1, text=list("xyz")))
    assert found == {"g-A_t_01_stage1": "x", "g-C_t_01": "y", "g-A_t_01_stage2": "z"}


def test_rows_without_a_trial_stay_apart(write):
    assert list(texts(write("text,target\nTotal,A\na dog,A\n")).values()) == ["Total", "a dog"]
    assert texts([Utterance("a", "one"), Utterance("b", "two")]) == {"a": "one", "b": "two"}


def test_an_export_obeys_the_marks_in_its_messages(write):
    write(
        'pair,trial,repetition,target,sender,receiver,text\ng,1,1,t,A,B,"hi, cat"\n', "trials.csv"
    )
    lines = "pair,trial,repetition,target,sender,player,role,time,text,off_task\n"
    lines += "g,1,1,t,A,A,sender,1,hi,1\ng,1,1,t,A,A,sender,2,cat,\n"
    assert texts(write(lines, "messages.csv").parent) == {"g_t_01": "cat"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("contents", "said", "has no column of text"),
        ("matcher", "watcher", "line 5: role is 'watcher'"),
        ("there,yes", "there,maybe", "line 2: .* is 'maybe', not yes or no"),
        ("g1,2,2", "g1,2,two", "line 7: repetitionNum is 'two'"),
        ("g2,", ",", "line 4: gameID is empty"),
    ],
)
def test_bad_tables_are_refused_with_the_place(write, old, new, message):
    with pytest.raises(InputError, match=message):
        read_utterances(write(CHAT.replace(old, new)))


def test_two_players_without_roles_are_not_both_taken_for_senders(write):
    with pytest.raises(InputError, match="line 2: several players write in this trial"):
        read_utterances(write("game,trial,sender,text\ng,1,p1,a cat\ng,1,p2,which?\n"))


def test_a_table_of_drawings_with_a_description_is_not_text(write):
    assert holds_text(write(CHAT))
    assert not holds_text(write("gameID,description,svgData\ng,cat,M0 0L9 9\n"))
