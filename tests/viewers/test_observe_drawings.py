"""Model viewers on real drawings, through the network."""

import shutil

import numpy as np
import pandas as pd
import pytest

from experiments import Learner, design_recognition, observe, read_trials
from experiments.agents.observing import split_strokes
from experiments.study.resemblance import Resemblance
from plumbing import InputError
from sketches import Sketch, Stroke, embed_sketches
from vision import Encoder

VGG16 = Encoder("vgg16")


@pytest.mark.parametrize("viewers", ["as recruited", "balanced"])
def test_on_study_1_the_learner_gains_when_yoked_and_holds_when_shuffled(
    shared_data, study1_features, viewers
):
    trials = read_trials(shared_data / "study1" / "trials.csv")
    if viewers == "balanced":
        design = design_recognition(trials, 64, 64)
    else:
        design = trials[trials["group"] != "communication"]
    static = observe(design, study1_features, viewer="static").accuracy
    learning = observe(design, study1_features).accuracy
    gain = learning[7] - learning[0]
    assert gain["yoked"] >= 0.25 and gain["yoked"] - gain["shuffled"] >= 0.15
    harm = (static - learning).loc["shuffled"]
    assert harm.mean() <= 0.03 and harm[7] <= 0.03


@pytest.mark.parametrize(("n_strokes", "sizes"), [(0, []), (1, []), (2, [1, 1]), (5, [2, 3])])
def test_subsets_are_the_two_halves_of_a_drawing(n_strokes, sizes):
    strokes = tuple(Stroke(np.array([[0.0, 0], [9, index]])) for index in range(n_strokes))
    halves = split_strokes(Sketch("one", strokes))
    assert [len(half.strokes) for half in halves] == sizes
    assert sum((half.strokes for half in halves), ()) == (strokes if sizes else ())


def make_design(rows):
    design = pd.DataFrame(rows, columns=["sketch", "repetition", "target", "context"])
    return design.assign(
        group="yoked", participant="v", pair="p", condition="repeated", trial=design.index + 1
    )


def test_subsets_teach_the_part_that_is_later_drawn_alone(monkeypatch):
    turn = np.linspace(0, 2 * np.pi, 30)
    ring = Stroke(np.c_[80 + 50 * np.cos(turn), 80 + 50 * np.sin(turn)])
    zigzag = Stroke(np.c_[np.linspace(30, 270, 9), [200, 270] * 4 + [200]])
    drawings = {
        "whole": (ring, zigzag),
        "other": (Stroke(ring.points * [2, 0.8]),),
        "part": (ring,),
    }
    sketches = [Sketch(name, strokes) for name, strokes in drawings.items()]
    design = make_design(
        [("whole", 0, "a", "a|b"), ("other", 0, "b", "a|b"), ("part", 1, "a", "a|b")]
    )
    neutral = pd.DataFrame(0.0, list(drawings), ["a", "b"])
    monkeypatch.setattr(
        "experiments.agents.observing.measure_resemblance", lambda *_: Resemblance(neutral, {}, "")
    )
    pictures = dict.fromkeys("ab", np.eye(64, dtype=np.uint8).repeat(4, 0).repeat(4, 1) * 255)

    def last_choice(**settings):
        learner = Learner(**settings)
        played = observe(design, sketches, objects=pictures, learner=learner, encoder=VGG16)
        return played.trials["choice"].iloc[-1]

    assert (last_choice(), last_choice(subsets=False)) == ("a", "b")


@pytest.fixture
def objects(shared_data, tmp_path):
    """Pictures of a dog, a car, a bird and a chair, and a design over six sketches of each."""
    names = ["basset", "beetle", "crow", "inlay"]
    rows = []
    for folder in ("images", "sketches"):
        (tmp_path / folder).mkdir()
    for name in names:
        shutil.copy(shared_data / "objects" / "images" / f"{name}.png", tmp_path / "images")
        drawn = sorted((shared_data / "objects" / "sketches").glob(f"*_{name}_*"))[:6]
        for repetition, path in enumerate(drawn):
            shutil.copy(path, tmp_path / "sketches")
            rows.append((path.stem, repetition, name, "|".join(names)))
    make_design(sorted(rows, key=lambda row: row[1])).to_csv(tmp_path / "design.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("viewer", ["static", "learning"])
def test_the_command_recognises_sketches_from_pictures_alone(objects, run_command, viewer):
    inputs = ("--sketches", objects / "sketches", "--objects", objects / "images")
    settings = ("--viewer", viewer, "--model", "vgg16", "--out", objects / "played.csv")
    done = run_command("observe", objects / "design.csv", *inputs, *settings)
    assert f"1 {viewer} viewer (simulated), with a prior from object pictures" in done.stdout
    trials = read_trials(objects / "played.csv")
    assert trials["correct"].mean() > 0.7
    assert trials["simulated"].all() and trials["rt"].isna().all()


def test_with_features_a_picture_prior_ignores_the_pairs_other_drawings(objects):
    features = embed_sketches(objects / "sketches", VGG16)
    design = pd.read_csv(objects / "design.csv")

    def play(trials):
        return observe(trials, features, viewer="static", objects=objects / "images").trials

    whole, crows = play(design), design["target"] == "crow"
    assert whole["correct"].mean() > 0.4
    assert play(design[crows])["choice"].tolist() == whole["choice"][crows].tolist()


def test_an_object_without_a_picture_is_named(objects):
    (objects / "images" / "crow.png").unlink()
    with pytest.raises(InputError, match="crow have no picture"):
        observe(objects / "design.csv", objects / "sketches", objects=objects / "images")
