import numpy as np
import pandas as pd
import pytest

from experiments.analyses.lesion import lesion
from experiments.study.drawings import MAX_STROKES
from plumbing import InputError
from sketches import Labelling, Sketch, Stroke, render_sketches
from vision import Features

LINE = Stroke(np.array([[50, 50], [200, 200]]))


def drawing(pair, target, repetition, strokes=(LINE,)):
    labels = {"pair": pair, "target": target, "repetition": repetition}
    return Sketch(f"{pair}_{target}_{repetition}", strokes, labels=labels)


STUDY = [
    *(drawing("a", "cup", n) for n in (10, 0, 2)),
    drawing("a", "cup", 1, strokes=()),
    *(drawing("a", "control", n) for n in (0, 1)),
    *(drawing("b", "cup", n) for n in range(3)),
]


def references(result):
    return result.strokes.groupby("id", sort=False)["reference"].first().to_dict()


def test_each_drawing_meets_the_next_that_holds_ink_and_the_rest_are_accounted_for(encoder):
    result = lesion(STUDY, encoder, exclude=["b"])
    assert references(result) == {"a_cup_0": "a_cup_2", "a_cup_2": "a_cup_10"}
    assert result.left_out["reason"].value_counts().to_dict() == {
        "excluded pair": 3,
        "control series": 2,
        "blank drawing": 1,
        "no successor": 1,
    }


def test_with_swapped_roles_a_drawing_meets_the_partners_next(encoder):
    turns = [drawing("a", "cup", n) for n in range(4)]
    for n, sketch in enumerate(turns):
        sketch.labels["sender"] = "xy"[n % 2]
    assert references(lesion(turns, encoder)) == {f"a_cup_{n}": f"a_cup_{n + 1}" for n in range(3)}


def test_against_intact_takes_controls_and_unlabelled_drawings(encoder):
    result = lesion([*STUDY, Sketch("doodle", [LINE])], encoder, against="intact", exclude=["b"])
    assert list(result.maps) == [
        *("doodle", "a_control_0", "a_control_1", "a_cup_0", "a_cup_2", "a_cup_10")
    ]
    assert "repetition 10<" in result.html()


def test_a_trial_table_supplies_labels(encoder):
    sketches = [Sketch(name, [LINE]) for name in ("late", "early")]
    trials = pd.DataFrame(
        {"sketch": ["early", "late"], "pair": "a", "target": "cup", "repetition": [0, 1]}
    )
    assert references(lesion(sketches, encoder, Labelling(trials=trials))) == {"early": "late"}


def test_pictures_are_refused_for_having_no_strokes_whatever_their_names(tmp_path):
    render_sketches([Sketch("doodle", [LINE])], tmp_path / "png")
    with pytest.raises(InputError, match=r"doodle\.png is a picture, which has no strokes"):
        lesion(tmp_path / "png")


def test_features_are_refused(tmp_path):
    features = Features(np.eye(2), pd.DataFrame({"id": ["a", "b"]}), {})
    for source in features, features.save(tmp_path / "features.npz"):
        with pytest.raises(InputError, match="have no strokes"):
            lesion(source)


@pytest.mark.parametrize(
    ("sketches", "options", "message"),
    [
        ([Sketch("doodle", [LINE])], {}, 'doodle has no pair.*`against="intact"`'),
        ([drawing("a", "cup", 0)], {}, 'No drawing has a successor.*`against="intact"`'),
        (STUDY, {"exclude": ["a", "b"]}, "No drawing is left.*excluded pair"),
        (STUDY, {"against": "first"}, "Choose from next, last, intact, object"),
        (STUDY, {"against": "object"}, "Give `objects=`"),
        ([Sketch("dense", [LINE] * (MAX_STROKES + 1))], {}, "dense has 2,001 strokes"),
    ],
)
def test_refusals_name_their_cause(sketches, options, message):
    with pytest.raises(InputError, match=message):
        lesion(sketches, **options)


def test_a_target_with_no_picture_is_refused(encoder):
    objects = {"mug": np.eye(20, dtype=np.uint8) * 255}
    with pytest.raises(InputError, match="no picture of control, which a_control_0 needs"):
        lesion(STUDY, encoder, against="object", objects=objects)
