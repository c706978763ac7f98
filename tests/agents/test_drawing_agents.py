from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from experiments.agents import AgentSettings, play_drawing_game
from experiments.designs import design_game
from experiments.study.trials import read_trials
from plumbing import InputError
from sketches import Sketch, Stroke, read_sketches, write_ndjson
from stimuli import generate_chairs
from vision import Encoder

ENCODER = Encoder("vgg16")


@pytest.fixture(scope="module")
def drawings(tmp_path_factory):
    """Other chairs than those on which the agents' defaults were chosen."""
    chairs = generate_chairs(tmp_path_factory.mktemp("chairs"), 32, rng=2)
    return {
        chair.name: Sketch(chair.name, [Stroke(300 * line) for line in chair.outline()])
        for chair in chairs
        if chair.family in ("office", "dining")
    }


@pytest.fixture(scope="module")
def design(drawings):
    names = sorted(drawings)
    return design_game([names[:8], names[8:]], 24)


@pytest.fixture(scope="module")
def one_pair(design):
    return design.trials.query("pair == 'pair001'")


@pytest.fixture(scope="module")
def played(design, drawings):
    return play_drawing_game(design, drawings, ENCODER)


def trend(played, measure):
    """The pairs' mean slope over repetitions, and its t."""
    pairs = played.trials.query("condition == 'repeated'").groupby("pair")
    slopes = [np.polyfit(rows["repetition"], rows[measure], 1)[0] for _, rows in pairs]
    return np.mean(slopes), stats.ttest_1samp(slopes, 0).statistic


def test_with_learning_strokes_fall_and_accuracy_rises(played):
    slope, t = trend(played, "n_strokes")
    assert slope < -0.3
    assert t < -4
    assert trend(played, "correct")[1] > 2
    assert trend(played, "rt")[1] < -4


def test_without_learning_nothing_changes(design, drawings):
    static = play_drawing_game(design, drawings, ENCODER, learning=False)
    slope, t = trend(static, "n_strokes")
    assert abs(slope) < 0.1
    assert abs(t) < 3
    assert abs(trend(static, "correct")[1]) < 3


def test_pairs_settle_on_their_own_strokes(played):
    rows = played.trials.query("condition == 'repeated'")
    kept = rows.pivot(index=["target", "pair"], columns="repetition", values="kept_strokes")
    kept = kept.map(lambda text: set(text.split("|")))

    def overlap(first, second):
        return np.mean([len(a & b) / len(a | b) for a, b in zip(first, second, strict=True)])

    assert overlap(kept[6], kept[7]) > overlap(kept[0], kept[1]) + 0.05
    assert overlap(kept[0], kept[7]) < overlap(kept[0], kept[1]) - 0.05
    rivals = kept.groupby("target").shift().dropna()
    own = kept.loc[rivals.index]
    assert overlap(own[7], rivals[7]) < overlap(own[0], rivals[0]) - 0.05


def test_the_saved_game_is_read_back(played, design, tmp_path):
    played.save(tmp_path)
    trials = read_trials(tmp_path / "trials.csv")
    sketches = list(read_sketches(tmp_path / "sketches.ndjson"))
    assert trials["simulated"].all()
    assert trials["sets"].tolist() == design.trials["sets"].tolist()
    assert [sketch.id for sketch in sketches] == design.trials["sketch"].tolist()
    for sketch, trial in zip(sketches, trials.itertuples(), strict=True):
        assert sketch.labels["simulated"]
        assert (sketch.labels["target"], sketch.labels["trial"]) == (trial.target, trial.trial)
        assert len(sketch.strokes) == int(trial.n_strokes)
        assert sketch.strokes[-1].times[-1] < 1000 * trial.rt


def test_the_game_depends_on_the_seed_but_not_on_row_order_or_repetition_labels(one_pair, drawings):
    def outcomes(trials, rng):
        played = play_drawing_game(trials, drawings, ENCODER, rng=rng)
        return played.trials.sort_values("trial")[["kept_strokes", "choice", "rt"]].to_numpy()

    first = outcomes(one_pair, 1)
    assert (first == outcomes(one_pair.assign(repetition=0).iloc[::-1], 1)).all()
    assert (first != outcomes(one_pair, 2)).any()


def test_agents_swap_roles_and_obey_the_feedback_column(one_pair, drawings):
    def play(trials, **settings):
        return play_drawing_game(trials, drawings, ENCODER, **settings)

    deaf, static = play(one_pair.assign(feedback=False)), play(one_pair, learning=False)
    assert deaf.trials["kept_strokes"].equals(static.trials["kept_strokes"])
    senders = (one_pair["repetition"] % 2).map({0: "ann", 1: "bo"})
    swapped = play(one_pair.assign(sender=senders))
    assert [sketch.labels["sender"] for sketch in swapped.sketches] == senders.tolist()
    late = [games.trials.query("repetition > 3")["n_strokes"].mean() for games in (swapped, static)]
    assert late[0] < late[1] - 2


def test_free_ink_leaves_no_reason_to_simplify(one_pair, drawings):
    def late_strokes(ink_cost):
        settings = AgentSettings(ink_cost=ink_cost)
        played = play_drawing_game(one_pair, drawings, ENCODER, settings=settings)
        return played.trials.query("repetition > 3")["n_strokes"].mean()

    assert late_strokes(0) > late_strokes(1) + 3


def test_the_command_finds_drawings_in_a_file(run_command, one_pair, drawings, tmp_path):
    one_pair.drop(columns="sketch").to_csv(tmp_path / "design.csv", index=False)
    write_ndjson(drawings.values(), tmp_path / "chairs.ndjson")
    run_command(
        *("agents", tmp_path / "design.csv", "--drawings", tmp_path / "chairs.ndjson"),
        *("--model", "vgg16", "--out", tmp_path / "out"),
    )
    trials = read_trials(tmp_path / "out" / "trials.csv")
    assert trials["sketch"].tolist() == one_pair["sketch"].tolist()


def test_simulated_play_replaces_its_own_files_but_never_an_export(one_pair, drawings, tmp_path):
    played = play_drawing_game(one_pair[:2], drawings, ENCODER)
    assert played.save(tmp_path / "own") == played.save(tmp_path / "own")
    (tmp_path / "trials.csv").write_text("real")
    with pytest.raises(InputError, match="would replace"):
        played.save(tmp_path)
    assert (tmp_path / "trials.csv").read_text() == "real"


def test_unusable_input_is_refused(one_pair, drawings):
    target = one_pair["target"].iloc[0]
    cases = {
        "objects with no drawing": (one_pair, {target: drawings[target]}),
        "has 0 strokes": (one_pair, drawings | {target: replace(drawings[target], strokes=())}),
        "all look the same": (one_pair, dict.fromkeys(drawings, drawings[target])),
        "not in the group communication": (one_pair.assign(group="yoked"), drawings),
        "has no receiver": (one_pair.assign(receiver=""), drawings),
        "is not drawn": (one_pair.assign(medium="text"), drawings),
        "sketch id of an earlier trial": (one_pair.assign(sketch="same"), drawings),
    }
    for message, arguments in cases.items():
        with pytest.raises(InputError, match=message):
            play_drawing_game(*arguments, ENCODER)
    with pytest.raises(InputError, match="`vivid_chance=` must be a number from 0 to 1"):
        AgentSettings(vivid_chance=2)
