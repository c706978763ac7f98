import pytest

from plumbing import InputError, name_sketch, unify_names


def test_accents_are_one_spelling_without_a_word(capsys):
    assert set(unify_names(["café", "cafe\u0301 "], "target").values()) == {"café"}
    assert capsys.readouterr().err == ""


def test_letter_case_follows_the_commonest_spelling_or_is_refused(capsys):
    names = ["Sofa", "sofa", "Sofa", "007", "7"]
    assert unify_names(names, "target") == {"Sofa": "Sofa", "sofa": "Sofa", "007": "007", "7": "7"}
    assert "'Sofa' and 'sofa'" in capsys.readouterr().err
    with pytest.raises(InputError, match="'Sofa' and 'sofa'"):
        unify_names(names, "target", refuse=True)


def test_a_drawing_is_named_by_its_series_and_in_a_group_by_its_sender():
    assert name_sketch("p1", "sofa", 3) == "p1_sofa_03"
    assert name_sketch("p1", "sofa", 3, "ann") == "p1-ann_sofa_03"
