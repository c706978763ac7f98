"""Any study gives a balanced table that the server accepts."""

import itertools
import json
import random
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from experiments.designs.study_files import BUNDLED
from experiments.server.plans import list_plans, read_design
from experiments.server.settings import Settings
from plumbing import InputError
from sketchcomm import design_game

SETS = [[f"s{number}_{index}" for index in range(24)] for number in range(4)]
WORDS = "art bread café dog fear ghost home ice joy king love NA".split()  # noqa: SIM905
TURNS = ["alternate_trials", "alternate_blocks"]


def as_served(design):
    """Reading a design for the server includes `read_trials(played=False)`."""
    return list_plans(read_design(design.trials), "design", Settings(), random.Random(0), False)


def spread(counts, names):
    return max(counts[name] for name in names) - min(counts[name] for name in names)


def home(name):
    return name.partition("_")[0]


@st.composite
def studies(draw):
    partners, size = draw(st.sampled_from(["fixed", "each"])), draw(st.integers(2, 3))
    players = draw(st.sampled_from([4, 6]) if partners == "each" else st.integers(1, 5))
    study = {
        "players": players,
        "partners": partners,
        "sender": draw(st.sampled_from(["fixed", *TURNS] if players > 1 else ["fixed"])),
        "medium": draw(st.sampled_from(["drawing", "text"])),
        "context_size": size,
        "targets": size * draw(st.integers(1, 2)),
        "contexts": draw(st.sampled_from(["any", "close", "far"])),
        "blocks": draw(st.integers(1, 4)),
        "pre_test": draw(st.booleans()),
        "post_test": draw(st.booleans()),
    }
    study["control"] = (study["pre_test"] or study["post_test"]) and draw(st.booleans())
    if draw(st.booleans()):
        study["between"] = {"pace": {"slow": {}, "fast": {"time_limit": 7.5}}}
    if draw(st.booleans()):
        other = {"feedback": False, "contexts": draw(st.sampled_from(["any", "far"]))}
        study["within"] = {"help": {"usual": {}, "other": other}}
    return study


@given(studies(), st.integers(2, 4), st.integers(0, 2**32 - 1))
def test_every_study_is_playable_and_does_what_it_says(study, n_games, seed):
    design = design_game(SETS, n_games, study=study, rng=seed)
    plans, rows = as_served(design), design.trials.drop_duplicates(["pair", "trial"])
    assert len(plans) == n_games
    assert rows["sketch"].is_unique == (study["medium"] == "drawing")
    for (_, game), plan in zip(rows.groupby("pair"), plans.values(), strict=True):
        assert len(plan.seats) == study["players"]
        blocks, rooms = defaultdict(list), defaultdict(set)
        for row, trial in zip(game.to_dict("records"), plan.trials, strict=True):
            is_other = row.get("help") == "other"
            kind = (study["within"]["help"]["other"] if is_other else study)["contexts"]
            shown = trial.views[trial.sender]
            assert len(shown) == study["context_size"]
            assert kind == "any" or len({*map(home, shown)}) == (len(shown) if kind == "far" else 1)
            assert trial.rules.feedback != is_other and trial.rules.medium == study["medium"]
            assert (trial.rules.time_limit == 7.5) == (row.get("pace") == "fast")
            rooms[row.get("stage", 1)].add(frozenset(trial.views))
            blocks[frozenset(trial.views), row["repetition"]].append(trial)
        repeated = {*game.loc[game["condition"] != "control", "target"]}
        control = {*game.loc[game["condition"] == "control", "target"]}
        assert len(repeated) == study["targets"] * (1 + ("within" in study))
        assert len(control) == len(repeated) * study["control"] and not control & repeated
        last = len(rooms) * study["blocks"]
        numbers = range(1 - study["pre_test"], last + 1 + study["post_test"])
        assert {repetition for _, repetition in blocks} == set(numbers)
        for (_, repetition), trials in blocks.items():
            due = repeated if 1 <= repetition <= last else repeated | control
            assert sorted(trial.target for trial in trials) == sorted(due)
            seen = Counter(name for trial in trials for name in trial.views[trial.sender])
            assert seen == dict.fromkeys(due, study["context_size"])
        for stage in rooms.values():
            assert sorted(seat for room in stage for seat in room) == plan.seats
        if study["partners"] == "each":
            senders = {trial.sender for trial in plan.trials}
            due = [
                set(two)
                for two in itertools.combinations(plan.seats, 2)
                if study["sender"] != "fixed" or len(senders & set(two)) == 1
            ]
            met = [room for stage in rooms.values() for room in stage]
            assert sorted(map(sorted, met)) == sorted(map(sorted, due))


@given(st.integers(2, 6), st.integers(2, 9), st.sampled_from(TURNS), st.integers(0, 99))
def test_players_take_turns_and_each_sends_each_target(players, targets, sender, seed):
    study = {"players": players, "targets": targets, "sender": sender, "blocks": 2 * players}
    study |= {"pre_test": True, "post_test": True}
    trials = design_game(WORDS, 1, study=study, rng=seed).trials.drop_duplicates("trial")
    blocks = trials[trials["repetition"].between(1, 2 * players)]
    turns = blocks["trial"] - 1 - targets if sender == TURNS[0] else blocks["repetition"] - 1
    assert blocks["sender"].tolist() == ["ABCDEF"[turn % players] for turn in turns]
    sent = blocks.groupby([(blocks["repetition"] - 1) // players, "sender", "target"]).size()
    assert sent.tolist() == [1] * 2 * players * targets
    assert (trials.drop(blocks.index).groupby("target")["sender"].nunique() == 1).all()


@pytest.mark.parametrize("players", [4, 6, 8, 10])
def test_in_a_network_everyone_begins_about_equally_often(players):
    study = {"players": players, "partners": "each", "sender": "alternate_blocks", "blocks": 1}
    sent = design_game(WORDS, 1, study=study).trials["sender"].value_counts() / 4
    assert len(sent) == players and sent.max() - sent.min() == 1


@given(
    st.sampled_from([("any", "any"), ("close", "far"), ("close", "close"), ("far", "any")]),
    st.integers(2, 4),
    st.integers(8, 11),
    st.integers(3, 30),
    st.integers(0, 99),
)
def test_objects_and_conditions_are_used_equally_often(kinds, n_sets, size, n_games, seed):
    sets = [objects[:size] for objects in SETS[:n_sets]]
    objects = [name for members in sets for name in members]
    within = {"side": {"left": {"contexts": kinds[0]}, "right": {"contexts": kinds[1]}}}
    study = {"targets": 4, "blocks": 1, "within": within, "between": {"team": ["x", "y", "z"]}}
    design = design_game(sets, n_games, study=study, rng=seed)
    teams = design.trials.drop_duplicates("pair")["team"].tolist()
    assert all(spread(Counter(teams[:stop]), "xyz") <= 1 for stop in range(n_games + 1))
    for condition, rows in design.trials.groupby("condition"):
        uses = Counter(rows["target"])
        most = 1 if kinds == ("any", "any") else 2
        assert spread(uses, objects) <= most
        said = design.balance[f"each object is repeated ({condition})"]
        assert f"{max(uses.values())} of the pairs" in said
    dealt = design.trials.groupby("pair")["target"].agg(frozenset).tolist()
    assert all(len({*dealt[start : start + 3]}) == 1 for start in range(0, n_games, 3))


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_study_fits_two_sets_of_eight(name):
    design = design_game([objects[:8] for objects in SETS[:2]], 4, study=name)
    assert len(as_served(design)) == 4
    assert all("for 0" not in line for line in design.balance.values())


def test_a_condition_can_change_the_players_the_blocks_and_the_medium():
    crowd = {"players": 4, "partners": "each", "blocks": 2, "medium": "text", "replies": True}
    study = {"between": {"Size": {"alone": {"players": 1, "undo": True}, "crowd": crowd}}}
    plans = as_served(design_game(WORDS, 2, study=study)).values()
    rules = {(len(p.seats), len(p.trials)): {t.rules for t in p.trials} for p in plans}
    ((alone,), (group,)) = rules[1, 72], rules[4, 32]
    assert alone.undo and alone.shows_words and group.replies and group.medium == "text"


def test_twelve_words_turns_and_new_partners_from_the_command_line(tmp_path, run_command):
    (tmp_path / "words.txt").write_text("\n".join(WORDS), encoding="utf-8")
    study, out = tmp_path / "study.toml", tmp_path / "design.csv"
    run_command("design", "new", "network", "--out", study)
    study.write_text(study.read_text().replace("# targets", "targets"))
    given = ("--study", study, "--games", 2, "--out", out)
    assert "12 words" in run_command("design", "game", tmp_path / "words.txt", *given).stdout
    table = read_design(out)
    assert len(table) == 2 * 3 * 2 * 4 * 12 and set(table["display"]) == {"words"}
    assert set(table["target"]) == set(WORDS)


def test_a_plain_folder_of_pictures_is_enough_and_its_subfolders_are_sets(tmp_path):
    for name in ("cats", "dogs"):
        (tmp_path / name).mkdir()
        for number in range(5):
            Image.new("L", (4, 4)).save(tmp_path / name / f"{number}.PNG")
        (tmp_path / name / "5.svg").write_text("<svg/>")
        (tmp_path / name / "notes.txt").write_text("not a picture")
    assert design_game(tmp_path, 3).trials["target"].nunique() == 12
    trials = design_game(tmp_path, 2, study="contexts").trials
    n_kinds = trials["context"].map(lambda cell: len({name[:4] for name in cell.split("|")}))
    assert (n_kinds == trials["distance"].map({"close": 1, "far": 2})).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "w.txt",
            "\ufeff# mine\r\n[Pets]\r\ncat \r\n\r\nguinea pig\r\n[food]\r\ncafe\u0301\r\n007",
        ),
        ("w.csv", "Set;Word\npets;cat\nPets;guinea pig\nfood;café\nfood;007\n"),
    ],
)
def test_words_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    study = {"contexts": "close", "context_size": 2}
    contexts = design_game(tmp_path / name, 2, study=study).trials["context"]
    shown = {frozenset(context.split("|")) for context in contexts}
    assert shown == {frozenset(["cat", "guinea pig"]), frozenset(["café", "007"])}


def test_hard_contexts_are_those_of_the_stimuli_folder(tmp_path):
    hard = [list("abcd"), list("defg"), list("hijk")]
    (tmp_path / "contexts.json").write_text(json.dumps({"sets": SETS, "hard": hard}))
    trials = design_game(tmp_path, 2, study={"contexts": "hard"}).trials
    assert sorted(trials.groupby("pair")["target"].agg(lambda t: sorted({*t}))) == hard[::2]


@pytest.mark.parametrize(
    ("words", "study", "message"),
    [
        (b"cat\ndog\nCat\na|b", {}, r"line 3: 'Cat' repeats line 1.\n.*line 4: 'a\|b' is not"),
        (b"cat, dog, cow, hen", {}, "on one line"),
        (b"caf\xe9\ndog", {}, "not UTF-8"),
        (b"\n", {}, "no objects"),
        (b"cat\ndog", {}, "needs 4, and there are 2: cat, dog"),
        (b"a\nb\nc\nd", {"contexts": "far"}, "no sets"),
        (b"a\nb\nc\nd", {"contexts": "hard"}, "sketchcomm stimuli"),
        (b"[x]\na\nb\n[y]\nc\nd", {"contexts": "far", "context_size": 4}, "has 2 sets"),
        (b"[x]\na\nb\n[y]\nc\nd", {"contexts": "close"}, "sets of 2, 2"),
        (b"a\nb\nc\nd", {"display": "pictures"}, "holds words"),
        (b"a\nb\nc\nd", {"between": {"f": list("xyz")}}, "must be at least 3"),
    ],
)
def test_objects_that_do_not_fit_say_why(tmp_path, words, study, message):
    (tmp_path / "words.txt").write_bytes(words)
    with pytest.raises(InputError, match=message):
        design_game(tmp_path / "words.txt", 2, study=study)
