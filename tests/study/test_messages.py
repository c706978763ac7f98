import unicodedata

import numpy as np
import pandas as pd
import pytest

from experiments.study.messages import load_messages
from experiments.study.series import number_series
from plumbing import InputError
from sketches import Sketch, Stroke, embed_sketches, render_sketches
from vision import Encoder, Features

ENCODER = Encoder("vgg16")


def drawing(pair, target, repetition, **labels):
    stroke = Stroke(np.array([[50, 50 + 40 * repetition], [200, 20 * len(target)]]))
    labels |= {"pair": pair, "target": target, "repetition": repetition}
    return Sketch(f"{pair}_{target}_{repetition}", [stroke], labels=labels)


def features(rows, columns=("pair", "target", "repetition"), **labels):
    table = pd.DataFrame(rows, columns=columns).assign(id=lambda t: t.index.astype(str), **labels)
    return Features(np.random.default_rng(0).random((len(table), 5)), table, {})


STUDY = [
    *(drawing("a", "cup", n) for n in (3, 0, 2)),
    Sketch("a_cup_1", labels={"pair": "a", "target": "cup", "repetition": 1}),
    *(drawing("a", "spoon", n) for n in (0, 1)),
    *(drawing("b", "cup", n) for n in range(3)),
    *(drawing("c", "cup", n) for n in range(3)),
]
KEPT = ["a_cup_0", "a_cup_2", "a_cup_3", "b_cup_0", "b_cup_1", "b_cup_2"]
GRID = [(pair, target, n) for pair in "pq" for target in ("cup", "café") for n in range(3)]


@pytest.mark.parametrize("form", ["strokes", "stream", "pictures", "features", "both"])
def test_every_form_of_a_study_gives_the_same_messages(form, tmp_path, monkeypatch):
    whole = embed_sketches(STUDY, ENCODER)
    source = {"stream": iter(STUDY), "features": whole, "both": (STUDY, whole)}.get(form, STUDY)
    if form == "pictures":
        render_sketches(STUDY, source := tmp_path / "png")
    elif form in ("features", "both"):
        monkeypatch.delattr(Encoder, "embed_stream")
    messages = load_messages(source, ENCODER, repeated=True, exclude=["c"])
    assert list(messages.labels["id"]) == KEPT
    assert messages.left_out["reason"].value_counts().to_dict() == {
        "excluded pair": 3,
        "control series": 2,
        "blank drawing": 1,
    }
    assert messages.missing.to_numpy().tolist() == [["b", "cup", 3]]
    expected = pd.DataFrame(whole.matrix, whole.labels["id"]).loc[KEPT]
    np.testing.assert_allclose(messages.embed(show=KEPT[:2]).matrix, expected, atol=1e-3)
    assert set(messages.views) == (set() if form == "features" else set(KEPT[:2]))


def test_pictures_are_read_again_and_not_held(tmp_path):
    render_sketches(STUDY[:2], tmp_path / "png")
    messages = load_messages(tmp_path / "png")
    (tmp_path / "png" / "a_cup_0.png").unlink()
    assert [sketch.id for sketch in messages.read()] == ["a_cup_3"]


def test_features_given_beside_drawings_must_cover_them():
    with pytest.raises(InputError, match="The features lack a_cup_3"):
        load_messages((STUDY[:1], features(GRID)))


@pytest.mark.parametrize(("shade", "is_blank"), [(250, True), (235, False)])
def test_a_faint_picture_is_blank_as_a_picture_and_as_features(shade, is_blank):
    image = np.full((64, 64), 255, np.uint8)
    image[20:40, 30:34] = shade
    faint = [Sketch("faint", image=image)]
    for source in faint, embed_sketches(faint, ENCODER):
        assert list(load_messages(source, keep_blank=True).labels["blank"]) == [is_blank]


@pytest.mark.parametrize("flag", [True, "True", "TRUE", "1", 1.0, False, "False", "0", None])
def test_simulated_is_read_however_it_was_stored(flag):
    assert load_messages(features(GRID, simulated=flag)).simulated == (
        flag not in (False, "False", "0", None)
    )


@pytest.mark.parametrize("other", [unicodedata.normalize("NFD", "café"), "CAFÉ", "café "])
def test_two_spellings_of_a_target_are_one_target(other):
    rows = [(p, other if (p, t) == ("q", "café") else t, n) for p, t, n in GRID]
    context = [f"cup|{other if pair == 'q' else 'café'}" for pair, _, _ in rows]
    labels = load_messages(features(rows, context=context), repeated=True).labels
    assert (set(labels["target"]), set(labels["context"])) == ({"cup", "café"}, {"cup|café"})


def test_letters_that_one_game_sets_side_by_side_stay_apart():
    rows = [("p", target, n) for target in "aA" for n in range(3)]
    assert set(load_messages(features(rows), repeated=True).labels["target"]) == {"a", "A"}


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        (("close", "far"), 12),
        (("feedback", "control"), 12),
        (("repeated", "Control"), 6),
        (("repeated", "far"), 12),
        (("close", "attention"), 6),
    ],
)
def test_conditions_are_free_words(words, kept):
    condition = [words[target == "cup"] for _, target, _ in GRID]
    assert len(load_messages(features(GRID, condition=condition), repeated=True)) == kept


def test_only_senders_at_once_and_repetitions_that_start_afresh_split_a_series():
    def count(rows):
        columns = ("pair", "target", "sender", "stage", "repetition")
        labels = load_messages(features(rows, columns), repeated=True).labels
        return np.bincount(number_series(labels)).tolist()

    assert count([("g", "cup", "xy"[n % 2], 0, n) for n in range(5)]) == [5]
    assert count([("g", "cup", who, 0, n) for who in "xy" for n in range(3)]) == [3, 3]
    assert count([("g", "cup", "x", n // 3, n) for n in range(6)]) == [6]
    assert count([("g", "cup", "x", n // 3, n % 3) for n in range(6)]) == [3, 3]
    with pytest.raises(InputError, match="Duplicate labels: 0, 3 are all pair g, target cup"):
        count([("g", "cup", "x", 0, n % 3) for n in range(6)])


def test_a_view_keeps_its_id_as_text():
    messages = load_messages([Sketch("<b>", STUDY[0].strokes)])
    list(messages.read(show=["<b>"]))
    assert "<title>&lt;b&gt;</title><path" in messages.views["<b>"]
