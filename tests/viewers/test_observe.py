import numpy as np
import pandas as pd
import pytest

from experiments import Learner, behavior, design_game, design_recognition, observe
from plumbing import InputError
from vision import Features

LABELS = ["pair", "target", "repetition"]


@pytest.fixture(scope="module")
def games():
    sets = [[f"{letter}{index}" for index in range(6)] for letter in "ab"]
    return design_game(sets, 16, context_size=3, blocks=4).trials.assign(correct=1)


@pytest.fixture(scope="module")
def design(games):
    return design_recognition(games, 16, 16).trials


@pytest.fixture(scope="module")
def features(games):
    """Each drawing is a faint look that all pairs share, plus its own pair's convention."""
    rng = np.random.default_rng(0)

    def one_for_each(*columns):
        codes = games.groupby(list(columns)).ngroup()
        return rng.normal(size=(codes.max() + 1, 128))[codes]

    matrix = 0.3 * one_for_each("target") + one_for_each("pair", "target") + one_for_each("sketch")
    labels = games[["sketch", *LABELS]].rename(columns={"sketch": "id"})
    return Features(matrix.astype(np.float32), labels, {})


def replaced(features, rows, matrix):
    changed = features.matrix.copy()
    changed[rows] = matrix
    return Features(changed, features.labels, {})


def test_conventions_are_learnt_when_yoked_and_do_no_harm_when_shuffled(design, features):
    static, learning = (observe(design, features, viewer=kind) for kind in ("static", "learning"))
    assert static.accuracy.to_numpy().max() < 0.8 and learning.accuracy.loc["yoked", 5] > 0.95
    assert learning.accuracy.loc["shuffled"].mean() > static.accuracy.loc["shuffled"].mean() - 0.03
    assert learning.accuracy[0].equals(static.accuracy[0])


def test_the_static_viewer_picks_the_nearest_mean_of_other_pairs(design, features):
    centred = features.matrix - features.matrix.mean(axis=1, keepdims=True)
    vectors = pd.DataFrame(centred / np.linalg.norm(centred, axis=1, keepdims=True))
    labels = features.labels
    for row in observe(design, features, viewer="static").trials[::11].itertuples():
        others = vectors[(labels["repetition"] == 0) & (labels["pair"] != row.pair)]
        means = others.groupby(labels["target"]).mean().loc[row.context.split("|")] - others.mean()
        drawing = vectors[labels["id"] == row.sketch].iloc[0] - others.mean()
        assert row.choice == means.corrwith(drawing, axis=1).idxmax()


@pytest.mark.parametrize("labelled", ["alike", "not at all", "under other names"])
def test_the_pair_under_test_never_feeds_its_own_prior(design, features, labelled):
    rng = np.random.default_rng(1)
    codes = features.labels.groupby(["pair", "target"]).ngroup()
    # A pair repeats its drawings exactly and shares nothing, so a leak would score 100%.
    private = rng.normal(size=(codes.max() + 1, 128)).astype(np.float32)[codes]
    labels = {
        "alike": features.labels,
        "not at all": features.labels[["id"]],
        "under other names": features.labels.assign(pair="x" + features.labels["pair"]),
    }[labelled]
    shuffled = design[design["participant"].between("shuffled001", "shuffled008")]
    for viewer in ("static", "learning"):
        trials = observe(shuffled, Features(private, labels, {}), viewer=viewer).trials
        assert trials["correct"].mean() < 0.5


def test_later_trials_change_no_earlier_answer(design, features):
    whole = observe(design, features).trials["choice"]
    early = design["repetition"] < 3
    later = np.flatnonzero(features.labels["repetition"] >= 3)
    cut = observe(design[early], replaced(features, later, np.arange(128))).trials["choice"]
    real = design["condition"][early].to_numpy() != "attention"
    assert cut[real].tolist() == whole[early][real].tolist()


def test_an_answer_does_not_depend_on_its_own_feedback(design, features):
    is_last = design["repetition"] == 5
    swapped = design["target"].mask(is_last, design["context"].str.split("|").str[0])
    own_labels = Features(features.matrix, features.labels[["id"]], {})
    choices = [
        observe(table, own_labels).trials["choice"]
        for table in (design, design.assign(target=swapped))
    ]
    assert choices[0].equals(choices[1])


def test_attention_checks_are_answered_but_teach_nothing(design, features):
    trials = observe(design, features).trials
    is_check = trials["condition"] == "attention"
    assert trials.loc[is_check, "correct"].notna().all()
    without = observe(design[~is_check], features).trials
    assert without["choice"].tolist() == trials.loc[~is_check, "choice"].tolist()


def test_row_order_and_other_viewers_change_nothing(design, features):
    whole = observe(design, features).trials
    part = design[design["group"] == "shuffled"].sample(frac=1, random_state=0)
    assert observe(part, features).trials["choice"].tolist() == whole["choice"][part.index].tolist()


@pytest.mark.parametrize("setting", [{"anchor": False}, {"rehearsal": False}, {"sharing": 1}])
def test_each_setting_reaches_the_learner(design, features, setting):
    narrow = Features(features.matrix[:, :8], features.labels, {})
    usual, changed = (observe(design, narrow, learner=one) for one in (None, Learner(**setting)))
    assert not usual.trials["choice"].equals(changed.trials["choice"])


def test_behavior_reads_the_result_as_simulated_and_untimed(design, features):
    people = design.assign(correct=1, rt=2.0, bonus="0.03")
    observed = observe(people, features)
    assert "simulated" in str(observed) and "bonus" not in observed.trials
    result = behavior(observed)
    results = result.results()
    assert result.simulated and results["yoked_vs_shuffled"] is None and results["time"] == {}
    assert results["logistic"]["yoked_vs_shuffled"]["z"] < -2


def test_a_trial_without_a_drawing_stays_unanswered_and_is_counted(design, features):
    observed = observe(design.assign(sketch=design["sketch"].mask(design.index == 7)), features)
    assert np.flatnonzero(observed.trials["correct"].isna()).tolist() == [7]
    assert "for lack of a drawing: 1 trial" in str(observed)


def test_a_missing_drawing_names_the_trial(design, features):
    with pytest.raises(InputError, match="Trial 8 of yoked001 shows 'lost'"):
        observe(design.assign(sketch=design["sketch"].mask(design.index == 7, "lost")), features)


def test_one_pair_alone_has_no_prior(design, features):
    others = set(features.labels["pair"]) - {design["pair"][0]}
    alone = design.query("participant == 'yoked001' and condition != 'attention'")
    with pytest.raises(InputError, match="Give `objects=`"):
        observe(alone, features, exclude=others)
