"""Swapped roles, rooms and stages, in the bundled designs and in RefBank's networks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from experiments.analyses.dynamics.partners import relate_players
from experiments.stats.permutation import flip_test
from experiments.study.messages import load_messages
from experiments.study.sample import Sample
from sketchcomm import Features, Labelling, design_game, dynamics, power

from . import calibration

WORDS = ["cup", "hat", "key", "owl"]


def lay_out(study, games=8, **settings):
    """A bundled study's trial table, and the labels of its messages."""
    trials = design_game(WORDS, games, study=study, **settings).trials
    trials = trials.assign(sketch=trials.groupby(["pair", "trial"]).ngroup().astype(str))
    labels = trials.drop_duplicates("sketch").rename(columns={"sketch": "id"})
    names = ["id", "pair", "target", "repetition", "stage", "sender", "receiver"]
    return trials, labels.filter(names).reset_index(drop=True)


def simulate(labels, *habits, seed=0):
    """Simulated features: noise, and a habit for each (columns that share it, its weight)."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(len(labels), 48))
    for columns, weight in [([], 1), *habits]:
        group = labels.groupby(["target", *columns]).ngroup().to_numpy()
        matrix += np.reshape(weight, (-1, 1)) * rng.normal(size=(group.max() + 1, 48))[group]
    return Features(matrix, labels.assign(simulated=True), {})


def sample_of(features):
    return Sample.of(None, load_messages(features, repeated=True))


@pytest.fixture(scope="module")
def network():
    labels = lay_out("network")[1]
    return labels.assign(room=labels[["sender", "receiver"]].min(axis=1))


@pytest.mark.parametrize("study", ["alternating", "audience"])
def test_who_sent_a_message_does_not_change_the_rows(study):
    trials, labels = lay_out(study)
    features = simulate(labels.drop(columns="receiver"), (["pair"], labels["repetition"] / 3))
    named = dynamics(features, labelling=Labelling(trials=trials), permutations=199)
    unnamed = dynamics(
        Features(features.matrix, labels.drop(columns=["sender", "receiver"]), {}), permutations=1
    )
    for name, trend in named.trends.items():
        pd.testing.assert_frame_equal(trend.rows, unnamed.trends[name].rows)
    assert len(named.trends["convergence"].rows) == 8 * 4 * 5
    assert named.trends["convergence"].change.side == "above"
    assert named.messages.missing.empty and named.partners is None


def test_a_player_s_own_hand_is_no_drift():
    """In five turns, the first sender has the last, but not the second."""
    labels = lay_out({"sender": "alternate_blocks", "blocks": 5}, 20)[1]
    series = sample_of(simulate(labels, (["pair", "sender"], 2))).series
    drift = series.similarity_scores(np.ones(len(labels), bool))["drift"]
    assert (
        abs(flip_test(drift, 199, np.random.default_rng(0)).estimate) < 0.01
    )  # one fold would give 0.13


def test_rooms_are_series_of_one_game(network, tmp_path):
    lost = network.query("repetition == 6").iloc[0]
    study = simulate(network[network["id"] != lost["id"]].reset_index(drop=True))
    result = dynamics(study, permutations=9)
    results, n_series = result.results(), 8 * 3 * 2 * 4
    assert results["convergence"]["n"] == n_series * 3 - 2
    assert results["divergence"]["n"] == 28 * 4 * 12 * 4 - 14
    assert {trend.change.pairs for trend in result.trends.values()} == {8}
    assert result.trends["divergence"].curve["repetition"].tolist() == [1, 2, 3, 4]
    players = "|".join(sorted(lost[["sender", "receiver"]]))
    assert result.messages.missing.to_numpy().tolist() == [
        [lost["pair"], lost["target"], 6, lost["stage"], players]
    ]
    assert (result.save(tmp_path).parent / "partners.svg").exists()
    assert power(study, 8, simulations=100).effects["drift"]["n_pairs"] == 8


@pytest.mark.parametrize("stages", [["1", "2", "10"], ["start", "middle", "end"]])
@pytest.mark.parametrize("afresh", [False, True])
def test_stages_may_have_names_and_count_their_repetitions_afresh(network, stages, afresh):
    other = network.assign(
        stage=[stages[int(stage) - 1] for stage in network["stage"]],
        trial=network["repetition"],
        repetition=(network["repetition"] - 1) % (4 if afresh else 12) + 1,
    )
    one, two = (sample_of(simulate(labels)).whole.labels for labels in (network, other))
    columns = ["stage_number", "repetition", "players"]
    assert (
        one.set_index("id")[columns].sort_index().equals(two.set_index("id")[columns].sort_index())
    )


@pytest.mark.parametrize("test", ["drift", "divergence"])
def test_a_game_s_rooms_are_scrambled_together(network, test):
    series = sample_of(simulate(network)).series
    (order,) = series.scrambled(test, 1, np.random.default_rng(0))
    moved, fixed = ("game", "step") if test == "drift" else ("step", "game")
    assert sorted(order) == list(range(len(order)))
    assert all((getattr(series, n)[order] == getattr(series, n)).all() for n in ("target", fixed))
    arrived = pd.Series(getattr(series, moved)[order])
    assert (arrived != getattr(series, moved)).mean() > 0.5
    assert arrived.groupby([series.target, series.game, series.step]).nunique().max() == 1


def test_partners_table_holds_the_plain_means(network):
    study = simulate(network, (["pair"], 1))
    correlation, labels = np.corrcoef(study.matrix), network.reset_index()
    both = labels.merge(labels, on=["target", "stage"])
    both["r"] = correlation[both["index_x"], both["index_y"]]
    cell = ["target", "stage", "repetition_x", "repetition_y"]
    both = both.join(both.query("pair_x != pair_y").groupby(cell)["r"].mean().rename("b"), on=cell)
    met = set(network.query("stage == 1")[["pair", "sender", "receiver"]].itertuples(False, None))
    rows = both.query("pair_x == pair_y and sender_x != sender_y and stage == 2")
    earlier = [
        row in met for row in rows[["pair_x", "sender_x", "sender_y"]].itertuples(False, None)
    ]
    relation = np.select([rows["room_x"] == rows["room_y"], earlier], [0, 1], 2)
    table = dynamics(study, permutations=1).partners.table.query("stage == 2")
    assert table["relation"].tolist() == ["partners", "earlier partners", "not yet met"]
    expected = rows.groupby(relation)[["r", "b"]].mean().to_numpy()
    assert table[["similarity", "other_games"]].to_numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("shared_by", "sides"),
    [
        (["pair", "stage", "room"], ["above", "above", "inside"]),
        (["pair"], ["inside", "above", "above"]),
        (["pair", "sender"], ["inside", "inside", "inside"]),
    ],
)
def test_a_planted_convention_is_found_among_those_who_share_it(network, shared_by, sides):
    result = dynamics(simulate(network, (shared_by, 0.6), seed=1), permutations=255)
    names = ["partners_vs_unmet", "partners_vs_other_games", "unmet_vs_other_games"]
    assert [result.results()["partners"][name]["side"] for name in names] == sides
    sentences = result.sections()[0].blocks[0].sentences
    assert [sentence.count("p = ") for sentence in sentences] == [1] * 6


def test_rooms_without_receivers_are_not_guessed(network):
    result = dynamics(simulate(network.drop(columns="receiver")), permutations=9)
    assert result.results()["partners"] is None
    assert "`receiver` are needed" in str(result)


@pytest.mark.parametrize(
    ("blocks", "tested"), [(3, ["drift", "convergence", "divergence"]), (2, ["divergence"])]
)
def test_a_short_solo_study_gives_what_it_can(blocks, tested, tmp_path):
    labels = lay_out("solo", blocks=blocks)[1]
    study = simulate(labels, (["pair"], labels["repetition"]))
    result = dynamics(study, permutations=255)
    assert list(result.trends) == list(power(study, 8, simulations=100).effects) == tested
    assert result.trends["divergence"].change.side == "below"
    assert ("Drift was not tested" in result.save(tmp_path).read_text()) == (blocks == 2)


@pytest.fixture(scope="module")
def networks(shared_data):
    return calibration.RealStudy.read(shared_data / "refbank" / "hawkins2023_frompartners")


def test_real_conventions_spread_only_once_players_have_met_someone_in_common(networks):
    rows = relate_players(networks.sample(23, "complete", np.random.default_rng(0))[0])
    means = rows.groupby(["relation", "stage"], observed=True)["difference"].mean()
    assert abs(means["not yet met", 1]) < 0.02
    assert 0.08 < means["not yet met", 2] < means["partners"].min() - 0.08


def test_real_players_dealt_to_other_groups_seldom_seem_partners(networks):
    assert np.mean(list(calibration.false_partners(networks, 23, "complete", 25).values())) < 0.13


def test_real_descriptions_in_shuffled_order_seldom_show_a_trend(networks):
    assert np.mean(list(calibration.false_trends(networks, 12, "complete", 60).values())) < 0.09


def test_a_whole_group_s_growing_convention_does_not_set_partners_apart():
    study = {"players": 4, "partners": "each", "sender": "alternate_blocks", "blocks": 2}
    labels = lay_out(study, games=30)[1]
    features = simulate(labels, (["pair"], 2 * (labels["repetition"] % 2 == 0)))
    found = dynamics(features, permutations=255).partners.contrasts
    assert found["partners_vs_unmet"].side == "inside"


@pytest.fixture(scope="module")
def settling():
    """Messages lose what all games share, and a game's own habit stands out more and more."""
    labels = lay_out("alternating", games=12, blocks=4)[1]
    step = labels["repetition"].rank(method="dense")
    return simulate(labels, ([], 8 * 0.45 ** (step - 1)), (["pair"], 2))


def test_a_finding_says_when_its_figure_goes_the_other_way(settling):
    drift = dynamics(settling, permutations=255).sections()[0].blocks[0].sentences[0]
    assert "(drift) rose" in drift
    assert "itself fell" in drift


def test_power_for_the_reverse_of_an_effect_is_called_that(settling):
    sentences = power(settling, 8, simulations=100).sections()[0].blocks[0].sentences
    assert ["the reverse" in sentence for sentence in sentences] == [True, False, False]


def test_a_test_that_no_game_entered_has_no_verdict_in_the_summary(settling):
    result = dynamics(settling, permutations=9)
    drift = result.trends["drift"]
    result.trends["drift"] = replace(drift, change=replace(drift.change, pairs=0))
    row = result.summary().iloc[0]
    assert row["trend"] == "not tested"
    assert np.isnan(row["permutation p"])


def test_longer_games_on_the_same_curve_do_not_differ():
    study = {"between": {"length": {"short": {"blocks": 4}, "long": {"blocks": 8}}}}
    trials, labels = lay_out(study, games=16)
    labels = labels.assign(length=trials["length"])
    features = simulate(labels, (["pair"], 2 - 4 * 0.5 ** labels["repetition"]))
    result = dynamics(features, by="length", permutations=99)
    assert result.groups.contrasts["p"].min() > 0.05
    assert result.groups.unshared == [5, 6, 7, 8]
    assert "repetitions that all levels had" in str(result.sections())
