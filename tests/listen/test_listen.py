"""`listen` and its captioners, on made-up games in which each pair has its own nicknames."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file
from scipy.stats import binomtest

from experiments.agents.captioner import END, tokenise
from experiments.agents.partners import load_partner
from sketchcomm import Encoder, InputError, LstmCaptioner, Turn, listen

LOOKS = {"crow": "black", "dove": "white", "jay": "blue", "robin": "red"}


def make_games(n_games=6):
    """A colour that every game uses, and after the first repetition only a private nickname."""
    rng, rows = np.random.default_rng(0), []
    for game in range(n_games):
        names = {target: f"n{rng.integers(1e6)}" for target in LOOKS}
        for trial, target in enumerate(
            np.concatenate([rng.permutation(list(LOOKS)) for _ in "123"])
        ):
            text = f"the {LOOKS[target]} bird, " * (trial < 4) + names[target]
            rows.append((f"g{game}", trial + 1, trial // 4 + 1, target, text, int(trial > 0)))
    columns = ["pair", "trial", "repetition", "target", "text", "correct"]
    return pd.DataFrame(rows, columns=columns).assign(context="|".join(LOOKS))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    result, out = listen(make_games(12), folds=2), tmp_path_factory.mktemp("listen") / "out"
    result.save(out)
    return result, out


def test_the_planted_nicknames_are_learnt_and_the_prior_never_knew_them(saved):
    results = json.loads((saved[1] / "results.json").read_text())
    frozen, adaptive, people = results["accuracy"].values()
    assert frozen["by_repetition"][0] > 0.9
    assert frozen["by_repetition"][1:] == [0.25, 0.25]
    assert adaptive["by_repetition"][1:] == [1, 1]
    assert people["by_repetition"] == [0.75, 1, 1]
    assert len(results["lesions"]) == 8
    assert 0 <= adaptive["low"] <= adaptive["overall"] <= adaptive["high"] <= 1
    for rule in ("with_kl", "without_kl"):
        assert results["forgetting"][rule]["final_targets"]["low"] > 0
    page = (saved[1] / "report.html").read_text()
    assert "The adapting model understood" in page
    assert "came to understand" in page


def test_an_answer_depends_on_nothing_later_and_not_on_its_own_target():
    games = make_games(4)
    changed = games.copy()
    late = (games["pair"] == "g0") & (games["trial"] >= 6)
    changed.loc[late, "target"] = "crow"
    changed.loc[late & (games["trial"] > 6), "text"] = "white bird"
    one, two = (listen(t, folds=2, games=1, lesions=False).heard for t in (games, changed))
    assert one["adaptive"][:6].equals(two["adaptive"][:6])
    assert one["adaptive_chance"][:5].equals(two["adaptive_chance"][:5])


def test_rooms_and_stages_start_afresh_and_a_message_is_heard_once(saved):
    game = make_games(1).assign(sender="A", receiver="B", stage=1)
    audience = game.assign(receiver="C", correct=0)
    other_room = game.assign(sender="D", receiver="E")
    later = game.assign(stage=2, trial=game["trial"] + 12, feedback=False)
    table = pd.concat([game, audience, other_room, later])
    heard = listen(table, captioner=saved[0].captioner, lesions=False).heard
    first, second, third = (rows for _, rows in heard.groupby("conversation"))
    assert first["people"].tolist() == [0] + [0.5] * 11
    assert first["adaptive_chance"].tolist() == pytest.approx(second["adaptive_chance"].tolist())
    assert third["adaptive_chance"].tolist() == pytest.approx(third["frozen_chance"].tolist())


def test_games_that_agree_exactly_give_no_certainty_and_only_their_silences_count(saved):
    game = make_games(1)
    games = pd.concat([game.assign(pair=name) for name in "abcd"], ignore_index=True)
    games.loc[len(game), "text"] = "?"
    result = listen(games, captioner=saved[0].captioner, games=2, lesions=False)
    assert set(result.heard["pair"]) == {"a", "c"} and result.notes == []
    frozen = result.accuracy["frozen"]
    wilson = binomtest(round(frozen.overall * 2 * len(game)), 2 * len(game)).proportion_ci(
        method="wilson"
    )
    assert (frozen.low, frozen.high) == pytest.approx(wilson, abs=1e-4)


def test_silent_trials_are_counted_and_unanswered_games_have_no_people(saved, tmp_path):
    games = make_games(1).drop(columns="correct")
    games.loc[3, "text"] = "?"
    result = listen(games, captioner=saved[0].captioner)
    assert "nothing was said: 1 trial" in result.save(tmp_path / "out").read_text()
    assert result.summary()["listener"].tolist() == ["Frozen model", "Adapting model"]


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (make_games(1), {}, "there is only one"),
        (make_games(2).assign(text=""), {}, "written messages"),
        (make_games(2), {"captioner": "pretrained"}, "needs `objects=`"),
        (make_games(2), {"objects": {"crow": np.eye(9, dtype=np.uint8) * 255}}, "dove"),
        (make_games(2), {"folds": 1}, "folds"),
    ],
)
def test_what_cannot_be_replayed_is_refused(table, settings, message):
    with pytest.raises(InputError, match=message):
        listen(table, **settings)


def test_pictures_pass_through_the_network_into_the_captioner_and_the_report():
    rng = np.random.default_rng(0)
    pictures = {name: rng.integers(256, size=(6, 6, 3), dtype=np.uint8) for name in LOOKS}
    encoder = Encoder(lambda images: images[:, :, ::32, ::32].flatten(1))
    result = listen(make_games(12), objects=pictures, encoder=encoder, games=2, lesions=False)
    assert result.accuracy["frozen"].curve["mean"][1] == 1
    assert "<image" in result.figures["examples"].svg


def test_an_undescribed_object_borrows_words_from_the_one_that_it_resembles():
    features = dict(zip(LOOKS, np.eye(4), strict=True)) | {"raven": np.array([0.9, 0.1, 0, 0])}
    captioner = LstmCaptioner.train(make_games(12), features)
    chances = captioner.predict([("the",)], ["raven"])[0]
    assert captioner.vocabulary[chances.argmax()] == "black"


def test_a_saved_captioner_scores_as_it_predicts_and_takes_a_seat(saved):
    result, out = saved
    loaded = LstmCaptioner.load(out / "captioner.safetensors")
    message = tokenise(loaded, ["the", "blue", "birds"])
    scores = loaded.score([("red",), message], ["crow", "jay"])[1]
    assert scores == pytest.approx(result.captioner.score([message], ["crow", "jay"])[0], 1e-4)
    rows = loaded.predict([message[:n] for n in range(4)], ["jay"] * 4)
    numbers = [loaded.vocabulary.index(token) for token in (*message, END)]
    assert rows[range(4), numbers] == pytest.approx(scores[:, 1], 1e-4)

    name = f"speaker:{out / 'captioner.safetensors'}"
    partner, turn = load_partner(name, {}, objects=list(LOOKS)), Turn(tuple(LOOKS))
    assert (partner.medium, partner.sends_first) == ("text", True)
    assert "blue" in partner.make().send(turn, "jay")
    assert partner.make().choose(turn, "A RED one!") == "robin"
    with pytest.raises(InputError, match="does not know the objects owl"):
        load_partner(name, {}, objects=["owl"])


def test_other_files_are_refused_by_name(saved, tmp_path):
    good, path = saved[1] / "captioner.safetensors", tmp_path / "x.safetensors"
    with pytest.raises(InputError, match="no captioner at"):
        LstmCaptioner.load(path)
    path.write_bytes(good.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"x\.safetensors is not a captioner"):
        LstmCaptioner.load(path)
    save_file(load_file(good), path, {"sketchcomm captioner": '{"format_version": 2}'})
    with pytest.raises(InputError, match="format 2"):
        LstmCaptioner.load(path)


def test_the_report_explains_the_fall_at_a_new_partner(saved):
    game = make_games(1).assign(stage=1)
    later = game.assign(stage=2, trial=game["trial"] + 12, repetition=game["repetition"] + 3)
    result = listen(pd.concat([game, later]), captioner=saved[0].captioner, lesions=False)
    assert "partners changed" in result.figures["accuracy"].caption
    assert "partners changed" not in saved[0].figures["accuracy"].caption
