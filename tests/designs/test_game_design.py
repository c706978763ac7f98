import hashlib
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from experiments import design_game, read_trials
from plumbing import InputError


def make_sets(sizes):
    return [[f"s{number}_{index}" for index in range(size)] for number, size in enumerate(sizes)]


@given(
    size=st.integers(2, 5),
    spare=st.lists(st.integers(0, 5), min_size=2, max_size=5),
    pairs=st.integers(1, 45),
    blocks=st.integers(1, 7),
    seed=st.integers(0, 2**32 - 1),
)
def test_every_rule_holds(size, spare, pairs, blocks, seed):
    sets = make_sets([2 * size + extra for extra in spare])
    design = design_game(sets, pairs, context_size=size, blocks=blocks, rng=seed)
    trials = read_trials(design.trials, played=False)
    assert trials["correct"].isna().all() and trials["rt"].isna().all()
    assert trials["sketch"].is_unique and (trials["participant"] == trials["pair"]).all()
    assert trials["pair"].nunique() == pairs

    games = {}
    for row in trials.itertuples():
        games.setdefault(row.pair, []).append(row)
    uses = {name: {"repeated": 0, "control": 0} for objects in sets for name in objects}
    is_within = []
    for rows in games.values():
        assert [row.trial for row in rows] == list(range(1, size * (blocks + 4) + 1))
        assert [row.repetition for row in rows] == sorted(row.repetition for row in rows)
        contexts = {row.condition: frozenset(row.context.split("|")) for row in rows}
        for row in rows:
            assert set(row.context.split("|")) == contexts[row.condition]
            assert set(row.sketcher_context.split("|")) == contexts[row.condition]
        repeated, control = contexts["repeated"], contexts["control"]
        assert len(repeated) == len(control) == size and not repeated & control
        for repetition in range(blocks + 2):
            due = repeated | control if repetition in (0, blocks + 1) else repeated
            assert sorted(row.target for row in rows if row.repetition == repetition) == sorted(due)
        homes = [{name.split("_")[0] for name in context} for context in (repeated, control)]
        assert len(homes[0]) == len(homes[1]) == 1
        is_within.append(homes[0] == homes[1])
        assert rows[0].sets == ("within" if is_within[-1] else "between")
        for condition, context in contexts.items():
            for name in context:
                uses[name][condition] += 1

    assert is_within == [pair % 2 == 0 for pair in range(pairs)]
    counts = pd.DataFrame(uses).T
    for objects in sets:
        assert (counts.loc[objects].max() - counts.loc[objects].min()).max() <= 1
    assert (counts["repeated"] - counts["control"]).abs().max() <= 1
    by_set = counts.groupby(lambda name: name.split("_")[0]).sum() // size
    assert by_set["repeated"].max() - by_set["repeated"].min() <= 1
    assert by_set["control"].max() - by_set["control"].min() <= 2


def test_balance_is_exact_where_the_numbers_allow():
    trials = design_game(make_sets([8, 8]), 64).trials
    uses = trials[trials["repetition"] == 0].groupby(["condition", "target"]).size()
    assert uses.tolist() == [16] * 32


def test_positions_and_order_are_random_and_the_roles_independent():
    trials = design_game(make_sets([8, 8]), 200).trials
    places = {
        column: [
            context.split("|").index(target)
            for context, target in zip(trials[column], trials["target"], strict=True)
        ]
        for column in ("context", "sketcher_context")
    }
    joint = pd.DataFrame(places).value_counts()
    assert len(joint) == 16 and chisquare(joint).pvalue > 0.001
    tests = trials[trials["repetition"].isin([0, 7])]
    assert (
        (tests["condition"] == "control").groupby(tests["trial"]).mean().between(0.35, 0.65).all()
    )
    assert trials["context"].map(lambda text: frozenset(text.split("|"))).nunique() > 70


@pytest.mark.parametrize(
    ("sizes", "pairs", "size", "blocks", "seed", "written_by_0_1_0"),
    [
        ((8, 8), 20, 4, 6, 0, "85b93600367804c1"),
        ((9, 8, 13), 7, 3, 2, 5, "dc22756f04d943e9"),
        ((4, 5, 6, 7), 33, 2, 1, 9, "b4f84de6117148d7"),
    ],
)
def test_a_seed_keeps_its_table(tmp_path, sizes, pairs, size, blocks, seed, written_by_0_1_0):
    for study in ({}, {"study": "conventions"}):
        sized = {"context_size": size, "blocks": blocks, "rng": seed}
        file = design_game(make_sets(sizes), pairs=pairs, **sized, **study).save(tmp_path / "d.csv")
        assert hashlib.sha256(file.read_bytes()).hexdigest().startswith(written_by_0_1_0)


def test_a_seed_gives_one_design():
    first, again, other = (design_game(make_sets([8, 9]), 6, rng=seed).trials for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"sets": make_sets([8])}, "at least 2 sets of 8 objects"),
        ({"sets": make_sets([8, 7])}, "sets of 8, 7.*at least 2 sets of 8"),
        ({"sets": make_sets([8]) * 2}, "more than once: s0_0"),
        ({"sets": [["a|b"], []]}, r"set 1: 'a\|b' is not an object's name"),
        ({"sets": ["abcdefgh", "ijklmnop"]}, "expected"),
        ([], "expected"),
        ({"sets": make_sets([8, 8]), "format_version": 2}, "format version 2"),
    ],
)
def test_unusable_stimuli_say_what_is_needed(tmp_path, content, message):
    (tmp_path / "contexts.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"contexts.json.*{message}"):
        design_game(tmp_path, 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pairs": 0}, "`pairs=` must be"),
        ({"pairs": 2, "context_size": 1}, "`context_size=` must be"),
        ({"pairs": 10**9}, "the limit is"),
    ],
)
def test_impossible_sizes_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        design_game(make_sets([8, 8]), **settings)


def test_the_command_writes_the_design_and_prints_its_balance(tmp_path, run_command):
    (tmp_path / "contexts.json").write_text(json.dumps({"sets": make_sets([6, 6])}))
    out = tmp_path / "design.csv"
    sizes = ("--pairs", 8, "--context-size", 3, "--blocks", 2)
    done = run_command("design", "game", tmp_path, *sizes, "--seed", 5, "--out", out)
    assert "4 within a set, 4 between sets" in done.stdout
    expected = design_game(tmp_path, 8, context_size=3, blocks=2, rng=5).trials
    assert read_trials(out, played=False).equals(read_trials(expected, played=False))
