import json

import numpy as np
import pandas as pd
import pytest

from experiments.designs.word_games import WordGames
from plumbing import InputError
from sketchcomm import design_word_games, fit, lexicon, play_planted


@pytest.fixture(scope="module")
def games():
    return play_planted(design_word_games(3, trials=32))


def quick(tables, **settings):
    """`tables` holds trials, and perhaps vocabulary and post_test."""
    return lexicon(**tables, **({"steps": 10} | settings))


def private_words(game, words):
    """Each player says their own word for object a, and errs on hearing the other's."""
    rows = [(game, "c", n + 1, n % 2, words[n % 2], "a", "b", "a", "b") for n in range(8)]
    columns = "game condition trial speaker word target choice object1 object2"
    return pd.DataFrame(rows, columns=columns.split())


def test_players_are_tracked_across_roles_and_vocabularies_may_differ():
    trials = pd.concat([private_words("g", "xy"), private_words("h", "yx")])
    vocabulary = pd.DataFrame({"game": list("gghhh"), "word": list("xyxyw")})
    result = lexicon(trials, vocabulary=vocabulary, steps=200)
    cells = result.cells.set_index(["game", "player", "word", "object"])
    believed = cells[cells["mean"] > 1.5].query("word != 'w'")
    expected = ["g0xa", "g0yb", "g1xb", "g1ya", "h0xb", "h0ya", "h1xa", "h1yb"]
    assert sorted("".join(map(str, cell)) for cell in believed.index) == expected
    assert (believed["count"] == 4).all()
    assert cells["count"].sum() == 32
    assert "Every game is left out" in result.html()


def test_post_test_measures_by_hand():
    said = {
        (0, "word_to_object"): "xa xb ya",
        (0, "object_to_word"): "xa xb yb",
        (1, "word_to_object"): "xa yb",
        (1, "object_to_word"): "xa yb",
    }
    rows = [("g", *key, *cell, 1) for key, cells in said.items() for cell in cells.split()]
    rows.append(("h", 0, "word_to_object", "x", "a", 1))
    columns = ["game", "player", "direction", "word", "object", "selected"]
    trials = pd.concat([private_words("g", "xy"), private_words("h", "xy")])
    tables = {"trials": trials, "post_test": pd.DataFrame(rows, columns=columns)}
    result = quick(tables, words=3, min_accuracy=0)

    players = result.tables()["players"].set_index("game")
    measures = ["mismatches", "size", "specific", "abstract"]
    assert players.loc["g", measures].to_numpy().tolist() == [[2, 1, 0, 1], [0, 2, 2, 0]]
    assert result.games.loc["g", ["size", "alignment", "coverage"]].tolist() == [1.5, 4, 1]
    # Half a post-test is no evidence of an empty lexicon.
    assert players.loc["h", measures].isna().all(axis=None)
    assert result.cells.query("game == 'h'")["post_test"].isna().all()
    assert result.conditions["size"].tolist() == [1.5]


def test_a_gap_in_a_full_listing_keeps_a_player_out_of_the_mismatches(games):
    result = quick(vars(games) | {"post_test": games.post_test.iloc[1:]})
    assert (result.agreement["answered"], result.agreement["complete"]) == (6, 5)


def test_games_are_left_out_of_summaries_with_a_reason(games):
    trials = games.trials.query("game != 'game001' or trial <= 16").copy()
    late = trials.eval("game == 'game002' and trial >= 30")
    wrong = trials["object1"].where(trials["object1"] != trials["target"], trials["object2"])
    trials.loc[late, "choice"] = wrong[late]
    result = quick(vars(games) | {"trials": trials})
    assert result.results()["left_out"] == {
        "game001": "fewer than 30 trials",
        "game002": "last-quarter accuracy below 0.75",
    }
    assert result.epochs["accuracy"].tolist() == [1, 1]
    assert result.words.groupby("game")["epoch"].max().tolist() == [1, 2, 2]
    named = quick(vars(games), exclude=["game003"])
    assert named.results()["left_out"] == {"game003": "excluded by name"}


def test_epochs_and_entropy_change(games):
    words = quick(vars(games), epochs=4).words
    series = words.groupby(["game", "word", "player"])
    assert (series.size() == 4).all()
    assert (words.groupby(["game", "player", "epoch"])["uses"].sum() == 8).all()
    pd.testing.assert_series_equal(
        words["entropy_change"], series["entropy"].diff(), check_names=False
    )


@pytest.mark.parametrize(("n_trials", "sizes"), [(5, [5]), (33, [16, 17]), (40, [16, 16, 8])])
def test_a_few_trials_left_over_join_the_last_epoch(n_trials, sizes):
    trials = play_planted(design_word_games(1, trials=48)).trials[:n_trials]
    result = quick({"trials": trials.assign(game=7)})
    assert pd.Series(result.epoch).value_counts(sort=False).tolist() == sizes
    assert result.plot_game(7).caption.startswith("Game 7,")


def test_text_trials_with_named_players_give_the_same_lexicons(games):
    old, names = games.trials, {0: "ann", 1: "bo"}
    trials = old[["game", "condition", "trial", "target", "choice"]].assign(
        sender=old["speaker"].map(names),
        text=old["word"],
        context=old.filter(like="object").astype(str).agg("|".join, axis=1),
    )
    tables = {"trials": trials, "post_test": games.post_test.replace({"player": names})}
    found, expected = quick(vars(games) | tables), quick(vars(games))
    pd.testing.assert_frame_equal(found.cells, expected.cells.assign(player=found.cells["player"]))
    assert found.cells["player"].tolist() == expected.cells["player"].map(names).tolist()


def test_further_columns_of_a_word_game_are_ignored(games):
    trials = games.trials.assign(rt=2500, group="a", correct="yes", context="near")
    found = quick(vars(games) | {"trials": trials})
    pd.testing.assert_frame_equal(found.cells, quick(vars(games)).cells)


def test_names_stay_as_typed_in_tables_and_legends(games, tmp_path):
    names = {
        "game": {"game001": "007", "game002": "7", "game003": "NA"},
        "condition": {"coarse": "_control", "mixed": "007", "fine": "NA"},
    }
    tables = WordGames(*(table.replace(names) for table in vars(games).values())).save(tmp_path)
    result = quick({name: tables / f"{name}.csv" for name in vars(games)})
    assert result.games["condition"].to_dict() == {"007": "_control", "7": "007", "NA": "NA"}
    legend = result.figures["epochs"].figure.axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["007", "NA", "_control"]


def test_row_order_changes_nothing(games):
    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in vars(games).items()}
    pd.testing.assert_frame_equal(quick(shuffled).cells, quick(vars(games)).cells)


def test_without_a_vocabulary_unused_words_are_added_and_announced(games, capsys):
    result = quick({"trials": games.trials})
    assert (result.words.groupby("game")["word"].nunique() == 16).all()
    assert "No vocabulary was given" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        ("trials", {"trial": 1}, "trial 1 of .*game001.* is a duplicate"),
        ("trials", {"trial": 0}, "expected a number from 1"),
        ("trials", {"word": "zzzz"}, "the word 'zzzz' is not in the vocabulary of game001"),
        ("trials", {"trial": 2}, "trial 2 of game001 is a duplicate"),
        ("trials", {"object1": "", "target": 2, "choice": 2}, "the same number of objects"),
        ("trials", {"word": ""}, "word is empty"),
        ("trials", {"object1": 5, "object2": 5}, "two or more different objects"),
        ("trials", {"target": 9}, "the target '9' is not in its context"),
        ("trials", {"choice": 9}, "the choice '9' is not in its context"),
        ("trials", {"speaker": 2}, "2 is not one of the two players of game001"),
        ("trials", {"condition": "other"}, "earlier in another"),
        ("post_test", {"object": 0}, "is a duplicate"),
        ("post_test", {"object": 9}, "object '9' is not in the trials"),
        ("post_test", {"game": "nobody"}, "game 'nobody' is not in the trials"),
        ("post_test", {"word": "zzzz"}, "not in the vocabulary"),
        ("post_test", {"direction": "up"}, "direction is 'up'"),
        ("post_test", {"selected": 2}, "selected is 2"),
    ],
)
def test_a_bad_table_names_the_row(games, tmp_path, table, changes, message):
    frame = getattr(games, table).astype(object)
    frame.loc[2, list(changes)] = list(changes.values())
    frame.to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(InputError, match=rf"bad\.csv, line 4: .*{message}"):
        quick(vars(games) | {table: tmp_path / "bad.csv"})


def test_from_design_to_report_on_the_command_line(run_command, tmp_path):
    run_command("design", "lexicon", "--pairs", 2, "--simulate", 0, "--out", tmp_path)
    run_command(
        *("lexicon", tmp_path / "trials.csv", "--vocabulary", tmp_path / "vocabulary.csv"),
        *("--post-test", tmp_path / "post_test.csv", "--steps", 200, "--out", tmp_path / "out"),
    )
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results["simulated"]
    assert results["by_epoch"]["auc"][-1] > 0.99
    assert len(results["by_epoch"]["counting_auc"]) == 6
    assert len(pd.read_csv(tmp_path / "out" / "lexicons.csv")) == 2 * 2 * 6 * 16 * 8


def test_a_spreadsheet_s_decimal_points_change_nothing(games):
    trials = games.trials.astype({"choice": float, "object2": float, "trial": float})
    post_test = games.post_test.astype({"object": float, "player": float})
    found = quick(vars(games) | {"trials": trials, "post_test": post_test})
    pd.testing.assert_frame_equal(found.cells, quick(vars(games)).cells)


def test_without_a_vocabulary_a_word_in_two_letter_cases_is_refused():
    with pytest.raises(InputError, match=r"row 2: the word 'X' differs .* only in letter case"):
        lexicon(private_words("g", "xX"))


def test_an_accent_spelled_either_way_is_one_word():
    result = quick({"trials": private_words("g", ["caf\u00e9", "cafe\u0301"])}, words=1)
    assert result.words["word"].unique().tolist() == ["caf\u00e9"]


def test_games_keep_their_own_lexicons_across_batches():
    games = [private_words(f"g{n:03d}", "xy" if n % 3 else "yx") for n in range(160)]
    cells = lexicon(pd.concat(games), words=2, steps=100).cells
    means = cells.query("player == 0 and word == 'x' and object == 'a'")["mean"]
    assert (means > 0).tolist() == [n % 3 > 0 for n in range(160)]


def test_accuracy_is_modelled_over_trials_and_conditions_with_inaccurate_games_in(tmp_path):
    trials, rng = play_planted(design_word_games(12, trials=48)).trials, np.random.default_rng(0)
    is_right = (
        rng.logistic(0.06 * trials["trial"] - 1.5 * (trials["condition"] == "fine") - 0.5) > 0
    )
    wrong = trials["object1"].mask(trials["object1"] == trials["target"], trials["object2"])
    result = quick({"trials": trials.assign(choice=trials["target"].where(is_right, wrong))})
    found = result.results()["accuracy_model"]
    assert found["games"] == trials["game"].nunique() > result.results()["n_kept"]
    assert found["trial"]["b"] == pytest.approx(0.06, abs=3 * found["trial"]["se"])
    assert found["condition"]["df"] == 2 and found["condition"]["p"] < 0.001
    assert "Accuracy rose over trials" in result.save(tmp_path).read_text()
    again = fit(tmp_path / "accuracy.csv", found["trial"]["formula"], family="binomial")
    assert again.effect("trial")["z"] == pytest.approx(found["trial"]["z"])
