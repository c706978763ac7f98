"""Values computed independently of this code, each to be met within 0.001."""

import numpy as np
import pytest

from experiments.analyses.simulate import simulate


def check(found, expected):
    np.testing.assert_allclose(found, [float(value) for value in expected.split()], atol=0.001)


def test_coordination():
    result = simulate("coordination")
    assert result.exact
    check(result.by_round, ".5000 .8285 .8297 .8474 .8518 .8549 .8571")
    from_target = ".5000 .5000 .6648 .7017 .7374 .7586 .7759"
    check(result.rounds["accuracy_target_feedback"], from_target)
    check(simulate("coordination", feedback="target").by_round, from_target)


def test_reduction():
    result = simulate("reduction")
    assert result.exact
    check(result.by_round, "1.3187 1.2141 1.1858 1.1659 1.1561 1.1493 1.1450")
    check(result.rounds["accuracy"], ".6796 .8924 .9496 .9674 .9742 .9750 .9752")
    check(result.tables()["utterances"].loc[0, ["a1", "a2", "a1 a2"]], ".3403 .3403 .2908")


def test_partners():
    result = simulate("partners")
    check(result.by_round, ".500 .624 .696 .624 .709 .763 .704 .768 .809 .761")
    check(result.rounds["complete_pooling"], ".500 .624 .696 .747 .787 .818 .844 .864 .881 .895")
    check(result.rounds["no_pooling"], ".500 .624 .696 .500 .624 .696 .500 .624 .696 .500")


@pytest.mark.parametrize(
    ("community_sd", "expected"),
    [
        (5, ".500 .763 .830 .854 .896 .923 .931 .948 .960 .962"),
        (5**0.5, ".500 .694 .772 .765 .829 .868 .859 .893 .915 .906"),
    ],
)
def test_partners_under_the_published_prior(community_sd, expected):
    check(simulate("partners", community_sd=community_sd).by_round, expected)


def test_implicature():
    result = simulate("implicature")
    values = result.summary().groupby("phenomenon")["value"].agg(list)
    check(values["specificity"], ".863 .968")
    check(values["horn"], ".777 .640 .889 .514")
    check(values["novel_word"], ".748 .500")
    check(values["novel_word_after_one"], ".769 .497")
    check(values["novel_word_after_ten"], ".798 .572")
    check(values["some"], ".777 .954")
    check(result.rounds.loc[5, ["some_fit", "some_counting"]], ".777 .857")


def test_emergence():
    result = simulate("emergence")
    assert result.exact
    check(result.by_round, ".500 .500 .630 .673 .712 .738 .758 .774 .786 .797")
    check(result.rounds["horn"], ".668 .690 .724 .744 .759 .772 .782 .791 .798 .805")
    outcomes = result.results()["outcomes"]
    check(list(outcomes["horn"].values()), ".610 .246")
    check(list(outcomes["symmetric"].values()), ".459 .459")
