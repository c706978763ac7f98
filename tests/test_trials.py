import csv

import pandas as pd
import pytest

from experiments.study.exclusions import read_exclusions
from experiments.study.trials import COLUMNS, fill_optional, read_trials
from plumbing import InputError, write_table

CLEAN = """\
group,participant,pair,trial,repetition,condition,target,context,correct,rt,sketch,choice
communication,007,007,1,0,repeated,a,a|b|c,1,2.5,007_a_00,a
communication,007,007,2,0,control,d,e|d|f,0,3.25,007_d_00,f
yoked,v1,007,1,0,repeated,a,c|b|a,1,1.5,007_a_00,a
yoked,v1,007,2,0,attention,d,d|e|f,1,,007_d_00,d
"""


@pytest.fixture
def save(tmp_path):
    def write(text, name="trials.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_columns_are_typed_and_names_stay_text(save):
    trials = read_trials(save(CLEAN))
    assert trials["pair"].tolist() == ["007"] * 4
    assert trials["correct"].tolist() == [1, 0, 1, 1]
    assert trials["rt"].dropna().tolist() == [2.5, 3.25, 1.5]
    assert trials["trial"].dtype == trials["correct"].dtype == "int64"
    assert not trials["simulated"].any()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "My study\n\n" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("yoked", "Yoked").replace("repeated", "REPEATED"),
        lambda text: text.replace("group,participant", "Group, Participant").replace("|", " | "),
        lambda text: text.replace("c,1,", "c,TRUE,").replace("f,0,", "f,FALSE,"),
        lambda text: text.replace("1,,007", "1.0,NA,007"),
    ],
)
def test_files_as_people_save_them_read_alike(save, change):
    untidy = read_trials(save(change(CLEAN), "untidy.csv"))
    pd.testing.assert_frame_equal(untidy, read_trials(save(CLEAN)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("yoked,v1,007,1", "yolked,v1,007,1", "line 4: group is 'yolked'"),
        ("control", "contrl", "line 3: condition is 'contrl'"),
        ("v1,007,2", "v1,007,1", "line 5: trial 1 of participant 'v1' is a duplicate of line 4"),
        ("yoked,v1,007,2", "shuffled,v1,007,2", "line 5: participant 'v1' is in group shuffled"),
        ("control,d", "control,z", r"line 3: the target 'z' is not in its context 'e\|d\|f'"),
        ("007_d_00,f", "007_d_00,z", "line 3: the choice 'z' is not in its context"),
        ("007_d_00,f", "007_d_00,d", "line 3: correct is 0, but the choice is 'd'"),
        ("e|d|f", "d|d|f", "line 3: context is"),
        ("e|d|f", "d", "line 3: context is 'd'"),
        ("f,0,3.25", "f,2,3.25", "line 3: correct is '2'; expected 0 or 1"),
        ("f,0,3.25", "f,,3.25", "line 3: correct is empty"),
        ("3.25", "-3", "line 3: rt is '-3'"),
        ("3.25", "slow", "line 3: rt is 'slow'"),
        ("007,2,0,control", "007,-1,0,control", "line 3: trial is '-1'"),
        ("007,2,0,control", "007,2,-1,control", "line 3: repetition is '-1'"),
        (",target,", ",aim,", "no column target"),
        (".5,", "500,", "milliseconds"),
    ],
)
def test_a_fault_names_the_file_and_the_row(save, old, new, message):
    with pytest.raises(InputError, match=f"trials.csv.*{message}"):
        read_trials(save(CLEAN.replace(old, new)))


def test_a_header_alone_is_refused(save):
    with pytest.raises(InputError, match="no trials"):
        read_trials(save(CLEAN.splitlines()[0]))


def test_tables_are_joined_and_a_trial_in_two_of_them_is_refused(save):
    header, *rows = CLEAN.splitlines()
    games = save("\n".join([header + ",note", *(row + ",kept" for row in rows[:2])]), "games.csv")
    viewers = save("\n".join([header, *rows[2:]]), "viewers.csv")
    assert read_trials([games, viewers])["note"].tolist() == ["kept", "kept", "", ""]
    with pytest.raises(InputError, match=r"all.csv, line 2: .* of line 2 of .*games.csv"):
        read_trials([games, save(CLEAN, "all.csv")])


def test_a_half_played_table_survives_saving_and_reading(save, tmp_path):
    trials = read_trials(save(CLEAN.replace("f,0,3.25,007_d_00,f", "f,,,007_d_00,")), played=False)
    assert trials["correct"].isna().tolist() == [False, True, False, False]
    write_table(trials, tmp_path / "again.csv")
    pd.testing.assert_frame_equal(read_trials(tmp_path / "again.csv", played=False), trials)
    pd.testing.assert_frame_equal(read_trials(trials, played=False), trials)


def test_excluding_a_pair_drops_its_drawings_but_no_attention_check(save, capsys):
    assert read_trials(save(CLEAN), exclude=["007"])["condition"].tolist() == ["attention"]
    assert set(read_trials(save(CLEAN), exclude=["v1", "v2"])["participant"]) == {"007"}
    assert "not excluded: v2" in capsys.readouterr().err


def test_only_an_attention_check_may_belong_to_no_pair_and_no_repetition(save):
    trials = read_trials(save(CLEAN.replace("007,2,0,attention", ",2,NA,attention")))
    assert trials.loc[3, ["pair", "repetition"]].tolist() == ["", 0]
    for cells, column in {",2,0": "pair", "007,2,": "repetition"}.items():
        with pytest.raises(InputError, match=f"line 3: {column} is empty"):
            read_trials(save(CLEAN.replace("007,2,0,control", f"{cells},control")))


GROUP = """\
Game,trial,repetition,condition,target,context,sender,receiver,stage,medium,feedback,time_limit,correct
g,1,0,Close,a,a|b,ann,bo,1,Text,yes,20,1
g,1,0,Close,a,b|a,ann,cy,1,Text,yes,20,0
g,2,0,far,b,a|b,bo,ann,2,drawing,FALSE,,1
g,3,1,far,b,,cy,,3,drawing,,,
"""


def test_a_group_game_has_a_row_for_each_receiver_and_may_have_none(save, tmp_path):
    trials = read_trials(save(GROUP))
    assert set(trials["pair"]) == set(trials["participant"]) == {"g"}
    assert set(trials["group"]) == {"communication"}
    assert trials["condition"].tolist() == ["Close", "Close", "far", "far"]
    assert trials["receiver"].tolist() == ["bo", "cy", "ann", ""]
    assert trials["medium"].tolist() == ["text", "text", "drawing", "drawing"]
    assert trials["feedback"].tolist() == [True, True, False, pd.NA]
    assert trials["correct"].tolist() == [1, 0, 1, pd.NA]
    write_table(trials, tmp_path / "again.csv")
    pd.testing.assert_frame_equal(read_trials(tmp_path / "again.csv"), trials)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ann,cy", "ann,bo", "line 3: trial 1 .* duplicate"),
        ("ann,cy", "ann,ann", "line 3: receiver is 'ann'"),
        ("a,b|a", "b,b|a", "line 3: the target is 'b'"),
        ("2,drawing", "2,song", "line 4: medium is 'song'"),
        ("b,a|b", "b,", "line 4: context is ''"),
    ],
)
def test_a_fault_in_a_group_game_is_named(save, old, new, message):
    with pytest.raises(InputError, match=message):
        read_trials(save(GROUP.replace(old, new)))


def test_a_table_without_roles_has_a_sketcher_and_a_viewer(save):
    alone = read_trials(save(CLEAN))
    assert tuple(alone.columns) == COLUMNS
    joined = read_trials([save(CLEAN), save(GROUP, "group.csv")])
    for trials in (fill_optional(alone), joined[:4]):
        assert trials["receiver"].tolist() == ["viewer", "viewer", "v1", "v1"]
        assert set(trials["medium"]) == {"drawing"}


def test_a_word_game_is_text_trials_with_swapped_roles(save):
    words = "game,condition,trial,speaker,word,target,choice,object1,object2\n"
    trials = read_trials(save(words + "g,fine,1,0,dax,3,3.0,3,4\ng,fine,2,1,wug,3,4,4,3\n"))
    assert fill_optional(trials)[
        ["sender", "receiver", "medium", "text", "context", "repetition", "correct"]
    ].to_numpy().tolist() == [
        ["0", "1", "text", "dax", "3|4", 0, 1],
        ["1", "0", "text", "wug", "4|3", 1, 0],
    ]


def test_who_target_and_outcome_are_enough_when_no_more_is_required(save):
    path = save("participant,target,correct\np,a,1\np,b,0\nq,a,1\np,a,1\n")
    trials = read_trials(path, required=())
    assert trials["trial"].tolist() == [1, 2, 1, 3]
    assert trials["repetition"].tolist() == [0, 0, 0, 1]
    with pytest.raises(InputError, match="no column group, pair, trial"):
        read_trials(path)


def many(pairs=6):
    """Games of a pre-test, a block and a post-test."""
    plan = [(0, "repeated", "café"), (0, "control", "desk"), (1, "repeated", "café")]
    plan += [(2, "repeated", "café"), (2, "control", "desk")]
    rows = [
        ("communication", f"pair{n}", f"pair{n}", trial, *step, "café|desk", 1, 2.5 + n, step[2])
        for n in range(pairs)
        for trial, step in enumerate(plan, 1)
    ]
    return pd.DataFrame(rows, columns=[*COLUMNS[:8], "correct", "rt", "choice"])


@pytest.mark.parametrize("spelling", ["cafe\u0301", "Café"])
def test_an_object_spelled_another_way_by_some_pairs_is_one_object(save, spelling):
    text = many().to_csv(index=False)
    untidy = save(text.replace("café", spelling, 20), "untidy.csv")
    pd.testing.assert_frame_equal(read_trials(untidy), read_trials(save(text)))


def test_objects_that_share_a_screen_may_differ_only_in_case():
    trials = many().replace({"café": "A", "desk": "a"}, regex=True)
    assert set(read_trials(trials)["target"]) == {"A", "a"}


@pytest.mark.parametrize("name", ["pair1", "desk"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
def test_a_pair_or_object_may_be_called_na(save, name, quoting):
    text = many().to_csv(index=False, quoting=quoting)
    expected = read_trials(save(text)).replace(name, "NA", regex=True)
    pd.testing.assert_frame_equal(read_trials(save(text.replace(name, "NA"))), expected)


def test_trials_may_start_at_zero_and_a_time_of_zero_is_no_time(capsys):
    trials = many()
    trials.loc[[3, 7], "rt"] = 0
    read = read_trials(trials.assign(trial=trials["trial"] - 1))
    assert read.index[read["rt"].isna()].tolist() == [3, 7]
    assert "row 4, 8" in capsys.readouterr().err


def test_each_participant_is_checked_for_units_and_numbering_at_once():
    trials = many()
    trials.loc[trials["pair"].isin(["pair1", "pair4"]), "rt"] *= 1000
    trials.loc[trials["pair"] == "pair2", "repetition"] += 1
    with pytest.raises(InputError, match=r"(?s)pair1, pair4\).*millis.*\(pair2\).*starts at 1"):
        read_trials(trials)


def test_one_slow_trial_or_a_lost_pre_test_is_no_other_scale():
    trials = many()
    trials.loc[7, "rt"] = 900
    assert len(read_trials(trials[2:])) == 28


def test_every_problem_is_listed_once(save):
    text = CLEAN.replace("2.5", "slow").replace("control,d", "control,z")
    with pytest.raises(InputError) as refusal:
        read_trials(save(text.replace("yoked,v1,007,1,0", "yolked,v1,007,1,x")))
    assert [line.split(", ", 1)[1][:21] for line in str(refusal.value).splitlines()] == [
        "line 4: group is 'yol",
        "line 4: repetition is",
        "line 2: rt is 'slow',",
        "line 3: the target 'z",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "007\nNA\n",
        '"","x"\n"1","007"\n"2","NA"\n"3",NA\n',
        '"x"\n"007"\n"NA"\n',
        ",0\n0,007\n1,NA\n",
        "Game,why\n007,slow\nNA,slow\n",
        "participant,pair\nNA,007\n,NA\n",
    ],
)
def test_exclusions_are_read_as_people_save_them(save, text):
    assert read_exclusions(save(text)) == {"007", "NA"}


def test_exclusions_match_in_any_letter_case():
    assert "pair1" not in set(read_trials(many(), exclude=["PAIR1"])["pair"])
