import hashlib
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments import design_game, design_recognition, read_trials
from plumbing import InputError
from sketches import Sketch, Stroke
from vision import Features


def play(pairs, size=4, blocks=6, n_sets=2, seed=0):
    sets = [[f"s{number}_{index}" for index in range(2 * size)] for number in range(n_sets)]
    trials = design_game(sets, pairs, context_size=size, blocks=blocks, rng=seed).trials
    rng = np.random.default_rng(seed)
    correct = (rng.random(len(trials)) < 0.8).astype(int)
    return trials.assign(correct=correct, rt=rng.uniform(1, 20, len(trials)))


def by_participant(trials):
    rows = {}
    for row in trials.itertuples():
        rows.setdefault(row.participant, []).append(row)
    return rows


@settings(max_examples=40)
@given(
    size=st.integers(2, 5),
    blocks=st.integers(1, 7),
    spare_games=st.integers(0, 9),
    n_sets=st.integers(2, 6),
    yoked=st.integers(0, 45),
    shuffled=st.integers(1, 45),
    seed=st.integers(0, 2**32 - 1),
)
def test_every_rule_holds(size, blocks, spare_games, n_sets, yoked, shuffled, seed):
    games = play(blocks + 4 + spare_games, size, blocks, n_sets, seed)
    design = read_trials(design_recognition(games, yoked, shuffled, rng=seed).trials, played=False)
    assert design["correct"].isna().all() and design["rt"].isna().all()
    originals = {row.sketch: row for row in games.itertuples()}
    played = by_participant(games)
    n_trials = size * (blocks + 4)
    views = {group: Counter(dict.fromkeys(originals, 0)) for group in ("yoked", "shuffled")}
    viewers = by_participant(design).values()
    assert Counter(rows[0].group for rows in viewers) == Counter(yoked=yoked, shuffled=shuffled)

    for rows in viewers:
        assert [row.trial for row in rows] == list(range(1, len(rows) + 1))
        shown = [row for row in rows if row.condition != "attention"]
        assert [row.repetition for row in shown] == [row.repetition for row in played["pair001"]]
        for row in rows:
            original = originals[row.sketch]
            assert (row.pair, row.target) == (original.pair, original.target)
            assert sorted(row.context.split("|")) == sorted(original.context.split("|"))
        for row in shown:
            original = originals[row.sketch]
            assert (row.repetition, row.condition) == (original.repetition, original.condition)
        drawings = [row.sketch for row in shown]
        assert len(set(drawings)) == n_trials
        views[rows[0].group].update(drawings)
        if rows[0].group == "yoked":
            assert drawings == [row.sketch for row in played[shown[0].pair]]
        else:
            segments = Counter((row.pair, row.repetition, row.condition) for row in shown)
            assert list(segments.values()) == [size] * (blocks + 4)
            assert len({row.pair for row in shown}) == blocks + 4

        checks = [row for row in rows if row.condition == "attention"]
        assert [(row.trial - 1) // 9 for row in checks] == list(range(n_trials // 8))
        (check,) = {row.sketch for row in checks}
        assert check not in drawings and originals[check].correct == 1
        objects = {name for row in shown for name in row.context.split("|")}
        if any(row.correct and row.target not in objects for row in originals.values()):
            assert originals[check].target not in objects

    for counts in views.values():
        assert max(counts.values()) - min(counts.values()) <= 1


@pytest.mark.parametrize("viewers", [10, 13, 16, 27])
def test_groups_of_one_size_see_the_very_same_drawings(viewers):
    trials = design_recognition(play(16), viewers, viewers).trials
    shown = trials[trials["condition"] != "attention"].groupby("group")["sketch"]
    assert sorted(shown.get_group("yoked")) == sorted(shown.get_group("shuffled"))


def test_shuffled_tests_are_interleaved_and_positions_are_new():
    games = play(12)
    trials = design_recognition(games, 0, 200).trials.query("condition != 'attention'")
    tests = trials[trials["repetition"].isin([0, 7])]
    place = tests.groupby("participant").cumcount()
    assert (tests["condition"] == "control").groupby(place).mean().between(0.35, 0.65).all()
    same = trials["context"] == trials["sketch"].map(games.set_index("sketch")["context"])
    assert same.mean() == pytest.approx(1 / 24, abs=0.01)


def test_only_complete_games_are_used():
    games = play(14).astype({"correct": "Int64"})
    games.loc[(games["pair"] == "pair001") & (games["trial"] == 9), "sketch"] = ""
    games.loc[(games["pair"] == "pair002") & (games["trial"] > 38), "correct"] = None
    games = games[(games["pair"] != "pair003") | (games["trial"] < 20)]
    design = design_recognition(games, 20, 20, exclude=["pair004"])
    assert set(design.trials["pair"]) == {f"pair{number:03d}" for number in range(5, 15)}
    assert "pair001 (39 of 40 drawings), pair002 (38 of 40" in str(design)


def test_dropouts_do_not_set_the_length_of_a_game_even_when_they_are_most():
    games = play(9)
    games = games[(games["pair"] > "pair006") | (games["trial"] <= 8)]
    assert set(design_recognition(games, 6, 0).trials["pair"]) == {"pair007", "pair008", "pair009"}


def test_a_stray_trial_or_a_longer_pilot_does_not_set_the_length_of_a_game():
    games = play(5)
    stray = games[-1:].assign(trial=41, repetition=8, sketch="stray")
    pilot = play(1, blocks=8).assign(pair="pilot", participant="pilot")
    design = design_recognition([games, stray, pilot], 4, 0)
    assert set(design.trials["pair"]) == {"pair001", "pair002", "pair003", "pair004"}


def test_one_game_is_enough_for_yoked_viewers_and_no_drawing_of_it_is_rehearsed():
    design = design_recognition(play(1), 2)
    assert design.trials["sketch"].value_counts().tolist() == [2] * 40
    assert "no drawing to spare" in str(design)


def test_a_group_that_is_left_out_has_no_viewers():
    assert set(design_recognition(play(10), shuffled=10).trials["group"]) == {"shuffled"}


def test_with_sketches_a_blank_or_absent_drawing_makes_a_game_incomplete():
    games = play(4)
    line = (Stroke(np.array([[0.0, 0.0], [9.0, 9.0]])),)
    sketches = [Sketch(name, line * (row != 0)) for row, name in enumerate(games["sketch"][:-1])]
    labels = pd.DataFrame({"id": one.id, "blank": not one.strokes} for one in sketches)
    features = Features(np.zeros((len(labels), 2), np.float32), labels, {})
    white = Sketch(sketches[0].id, (), image=np.full((300, 300), 255, np.uint8))
    for source in (sketches, features, [white, *sketches[1:]]):
        design = design_recognition(games, 4, 0, sketches=source)
        assert set(design.trials["pair"]) == {"pair002", "pair003"}


def test_the_check_is_the_drawing_that_earlier_viewers_knew_best():
    games = play(3, n_sets=6).assign(correct=1)
    viewers = design_recognition(games, 30, 0).trials
    easy = games["sketch"][3]
    viewers["correct"] = (viewers["sketch"] == easy).astype(int)
    design = design_recognition([games, viewers], 3, 0).trials
    checks = design[design["condition"] == "attention"].drop_duplicates("participant")
    assert (checks["sketch"] == easy).sum() == 2


def test_the_check_and_its_spacing_can_be_chosen():
    games = play(2)
    trials = design_recognition(
        games, 2, 0, attention=games["sketch"][5], attention_every=20
    ).trials
    assert trials.query("condition == 'attention'")["sketch"].tolist() == [games["sketch"][5]] * 4
    with pytest.raises(InputError, match="'nothing' is not a drawing"):
        design_recognition(games, 2, 0, attention="nothing")


def test_simulated_drawings_stay_labelled():
    design = design_recognition(play(2).assign(simulated=True), 1, 0)
    assert design.trials["simulated"].all() and "simulated" in str(design)


@pytest.mark.parametrize(
    ("games", "yoked", "shuffled", "message"),
    [
        (play(9), 1, 1, "at least 10 complete games.*has 9"),
        (play(10)[:-1], 1, 1, r"has 9. Incomplete: pair010 \(39 of 40"),
        (play(6, blocks=3), 0, 1, "at least 7 complete games"),
        (play(1).replace({"correct": {0: None}}), 1, 0, "at least 1 complete game,"),
        (play(10).drop(columns="sketch"), 1, 1, "`sketch` is empty or absent"),
        (play(10).assign(correct=None), 1, 1, "have not been played"),
        (play(10).assign(correct=0), 1, 1, "correctly answered drawing"),
        (play(10), 0, 0, "at least 1"),
    ],
)
def test_an_impossible_design_says_what_is_needed(games, yoked, shuffled, message):
    with pytest.raises(InputError, match=message):
        design_recognition(games, yoked, shuffled)


def test_the_command_designs_from_study_1(shared_data, tmp_path, run_command):
    source, out = shared_data / "study1" / "trials.csv", tmp_path / "recognition.csv"
    sizes = ("--yoked", 64, "--shuffled", 64)
    done = run_command("design", "recognition", source, *sizes, "--seed", 3, "--out", out)
    assert "games a viewer: 10; viewers a drawing: 1\n" in done.stdout
    assert hashlib.sha256(out.read_bytes()).hexdigest().startswith("0109d98fa54bc8c4")  # as 0.1.0
    written = read_trials(out, played=False)
    assert written["pair"].nunique() == 64 and len(written) == 128 * 45
    for seed in (3, 4):
        design = read_trials(design_recognition(source, 64, 64, rng=seed).trials, played=False)
        assert written.equals(design) == (seed == 3)
