import json
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from experiments.analyses.match import match
from experiments.study.messages import load_messages
from experiments.study.objects import read_objects
from experiments.study.resemblance import Bridge, measure_resemblance
from plumbing import InputError
from sketches import Labelling, Sketch, Stroke, embed_sketches, render_sketch, render_sketches
from vision import Encoder, standardize

ANGLES = np.linspace(0, 2 * np.pi, 30)
SHAPES = {
    "ball": np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1),
    "box": np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]),
    "tent": np.array([[-1, 1], [0, -1], [1, 1], [-1, 1]]),
}
ENCODER = Encoder("vgg16")


def picture(shape, background=255):

    image = np.full((200, 200, 3), background, np.uint8)
    return cv2.fillPoly(image, [(100 + 70 * SHAPES[shape]).astype(np.int32)], (150, 90, 40))


def drawing(shape, repetition=0, *, size=100, centre=150):
    labels = {"pair": "p", "target": shape, "repetition": repetition}
    stroke = Stroke(centre + size * SHAPES[shape])
    return Sketch(f"p_{shape}_{repetition}", [stroke], labels=labels)


OBJECTS = {shape: picture(shape) for shape in SHAPES}
SKETCHES = [drawing(s) for s in SHAPES] + [drawing(s, 1, size=45, centre=60) for s in SHAPES]


@pytest.fixture(scope="module")
def result():
    return match(SKETCHES, OBJECTS, ENCODER)


def test_shapes_are_matched_wherever_and_however_large_they_are_drawn(result):
    assert result.accuracy == 1
    assert result.confusion.to_numpy().tolist() == (2 * np.eye(3)).tolist()
    assert list(result.by_repetition["n"]) == [3, 3]


def test_a_drawings_values_depend_on_neither_labels_nor_other_drawings(result):
    alone = match([Sketch("x", SKETCHES[1].strokes)], OBJECTS, replace(ENCODER, cache=False))
    np.testing.assert_allclose(
        alone.similarity.loc["x"], result.similarity.loc["p_box_0"], atol=5e-3
    )


def test_two_objects_on_a_grey_background_are_told_apart():
    objects = {shape: picture(shape, background=200) for shape in ("ball", "tent")}
    assert match([drawing("ball"), drawing("tent")], objects, ENCODER).accuracy == 1


def test_one_object_still_ranks_the_drawings():
    found = match(SKETCHES[:3], {"box": OBJECTS["box"]}, ENCODER)
    assert found.similarity["box"].idxmax() == "p_box_0"
    assert found.results()["n_scored"] == 1
    assert "2 drawings whose target has no picture (ball, tent)" in found.html()


def test_the_plain_bridge_is_the_correlation_of_features():
    encoder = replace(ENCODER, precision="float32")
    features = encoder.embed([render_sketch(SKETCHES[0]), *OBJECTS.values()])
    found = match(SKETCHES[:1], OBJECTS, encoder, bridge="plain").similarity
    np.testing.assert_allclose(found.iloc[0], np.corrcoef(features)[0, 1:], atol=1e-4)


def test_features_are_compared_in_their_own_layer_and_it_is_said(tmp_path, capsys):
    path = embed_sketches(SKETCHES[:3], ENCODER).save(tmp_path / "features.npz")
    found = match(path, OBJECTS)
    assert "features cannot be cropped" in capsys.readouterr().err
    assert found.provenance.settings["layer"] == "fc6"
    direct = match(SKETCHES[:3], OBJECTS, ENCODER, bridge="centred")
    np.testing.assert_allclose(found.similarity, direct.similarity, atol=5e-3)
    with pytest.raises(InputError, match="Features cannot be cropped"):
        match(path, OBJECTS, bridge="cropped")


def test_features_lose_their_own_mean_unless_it_is_one_objects():
    features = embed_sketches(SKETCHES[:3], ENCODER)
    unit = standardize(features.matrix)
    objects = standardize(ENCODER.embed(OBJECTS.values()))

    def first_row(rows):
        chosen = features.take(rows)
        chosen.labels["id"] = [f"copy{n}" for n in range(len(rows))]
        return match(chosen, OBJECTS).similarity.iloc[0]

    for rows, mean in ([0, 1, 2] * 3, unit.mean(axis=0)), ([0] * 8 + [1], 0), ([0], 0):
        expected = np.corrcoef(unit[0] - mean, objects - objects.mean(axis=0))[0, 1:]
        np.testing.assert_allclose(first_row(rows), expected, atol=1e-4)


def test_margins_use_each_trials_own_distractors(result):
    contexts = {"p_ball_0": "tent|ball", "p_box_0": "ball|box|tent", "p_tent_0": "tent|unseen"}
    trials = pd.DataFrame(contexts.items(), columns=["sketch", "context"])
    found = match(SKETCHES, OBJECTS, ENCODER, Labelling(trials=trials))
    ball, box = (result.similarity.loc[name] for name in ("p_ball_0", "p_box_0"))
    expected = [ball["ball"] - ball["tent"], box["box"] - (box["ball"] + box["tent"]) / 2]
    np.testing.assert_allclose(found.scores["margin"], expected + [np.nan] * 4)
    assert any("unseen" in note for note in found.notes)


def test_blank_and_excluded_drawings_are_listed_not_scored():
    other = replace(drawing("box"), id="theirs", labels={"pair": "q"})
    found = match([SKETCHES[0], Sketch("blank"), other], OBJECTS, ENCODER, exclude=["q"])
    assert list(found.similarity.index) == ["p_ball_0"]
    assert found.results()["left_out"] == {"blank drawing": 1, "excluded pair": 1}
    kept = load_messages([SKETCHES[0], Sketch("blank")], ENCODER, keep_blank=True)
    assert measure_resemblance(kept, OBJECTS).table.loc["blank"].isna().all()


def test_unlabelled_drawings_get_a_best_match_and_no_accuracy(tmp_path):
    found = match([Sketch("doodle", SKETCHES[2].strokes)], OBJECTS, ENCODER)
    found.save(tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["accuracy"] is None
    assert list(pd.read_csv(tmp_path / "scores.csv")["best"]) == ["tent"]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({}, "no pictures"),
        (OBJECTS | {"fog": np.full((9, 9), 255, np.uint8)}, "picture of fog is empty"),
        ({"a": OBJECTS["box"], "b": OBJECTS["box"]}, "all look the same"),
    ],
)
def test_useless_objects_are_refused(objects, message):
    with pytest.raises(InputError, match=message):
        match(SKETCHES, objects, ENCODER)


def test_of_a_large_collection_only_a_sample_and_the_needed_objects_are_read(monkeypatch):
    monkeypatch.setattr("experiments.study.resemblance._MOST_AVERAGED", 2)
    objects = OBJECTS | {"dark": picture("box", background=60)}
    whole = Bridge(objects, ENCODER)
    part = Bridge(read_objects(objects | {"dark": None}), ENCODER, needed={"box"})
    assert part.names == ["ball", "box", "tent"]
    [expected], [found] = (
        bridge.compare_sketches(SKETCHES[:1]).values() for bridge in (whole, part)
    )
    np.testing.assert_allclose(found, expected[:, :3], atol=1e-6)


def test_images_are_taken_from_below_only_in_a_stimuli_folder_or_an_empty_one(tmp_path):
    (tmp_path / "images").mkdir()
    Image.fromarray(OBJECTS["box"]).save(tmp_path / "images/box.png")
    Image.fromarray(OBJECTS["ball"]).save(tmp_path / "ball.JPG")
    assert "ball" in read_objects(tmp_path)
    (tmp_path / "contexts.json").touch()
    assert list(read_objects(tmp_path)) == ["box"]


def test_the_command_takes_pictures_and_a_stimuli_folder(result, run_command, tmp_path):
    render_sketches(SKETCHES, tmp_path / "png")
    (tmp_path / "stimuli" / "images").mkdir(parents=True)
    for name, image in OBJECTS.items():
        Image.fromarray(image).save(tmp_path / "stimuli" / "images" / f"{name}.png")
    options = ("--objects", tmp_path / "stimuli", "--model", "vgg16", "--out", tmp_path / "out")
    run_command("match", tmp_path / "png", *options)
    table = pd.read_csv(tmp_path / "out" / "match.csv")
    assert list(table) == ["id", "object", "similarity"]
    expected = [result.similarity.loc[row.id, row.object] for row in table.itertuples()]
    np.testing.assert_allclose(table["similarity"], expected, atol=5e-3)
    assert len(table) == 18
    assert json.loads((tmp_path / "out" / "results.json").read_text())["accuracy"] == 1


def test_peoples_sketches_are_matched_well_above_plain_correlation(shared_data):
    paths = sorted((shared_data / "objects" / "sketches").glob("*.png"))
    # Sketchers that benchmarks/bench_match.py holds out from the choice of bridge.
    held_out = sorted({path.name.split("_")[0] for path in paths})[1::2]
    chosen = [path for path in paths if path.name.split("_")[0] in held_out]
    assert match(chosen, shared_data / "objects" / "images", ENCODER).accuracy >= 0.3


def test_features_stay_marked_simulated_and_targets_find_their_pictures_in_any_case():
    features = embed_sketches(SKETCHES[:3], ENCODER)
    features.labels["simulated"] = "True"
    features.labels["target"] = ["BALL", "Box", "te\u0301nt"]
    objects = dict(zip(["ball", "box", "T\u00e9nt"], OBJECTS.values(), strict=True))
    found = match(features, objects)
    assert found.simulated
    assert list(found.scores["target"]) == list(objects)
