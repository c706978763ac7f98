import json

import numpy as np
import pytest
from PIL import Image

from experiments import dynamics
from sketches import Labelling, Sketch, Stroke, path_data, render_sketch, to_svg
from vision import Encoder, Features


def scribbles(pairs=3):
    rng = np.random.default_rng(0)
    for pair, target, repetition in np.ndindex(pairs, 1, 4):
        count = 5 - repetition + rng.integers(2)
        strokes = [Stroke(rng.uniform(100, 200, (3, 2))) for _ in range(count)]
        yield Sketch(f"p{pair}_chair_{target}_{repetition:02d}", strokes)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "svg").mkdir()
    for sketch in scribbles():
        (tmp_path / "svg" / f"{sketch.id}.svg").write_text(to_svg(sketch))
    return tmp_path / "svg"


def test_pictures_give_the_same_similarities_and_no_stroke_test(folder, tmp_path):
    (tmp_path / "png").mkdir()
    for sketch in scribbles():
        Image.fromarray(render_sketch(sketch)).save(tmp_path / "png" / f"{sketch.id}.png")
    drawn, pictured = (
        dynamics(source, Encoder("vgg16"), permutations=9) for source in (folder, tmp_path / "png")
    )
    assert drawn.results()["strokes"]["b"] < 0
    assert pictured.results()["strokes"] is None
    assert pictured.results()["drift"]["b"] == pytest.approx(
        drawn.results()["drift"]["b"], abs=0.01
    )
    assert pictured.html().count("data:image/jpeg") == 12


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: [path.unlink() for path in f.iterdir()], "svg"),
        (lambda f: (f / "p0_chair_0_01.svg").write_text("<svg"), "p0_chair_0_01.svg"),
        (lambda f: (f / "p0_chair_0_01.svg").rename(f / "doodle.svg"), "doodle.svg"),
        (lambda f: (f / "p0_chair_0_01.svg").rename(f / "p0_chair_0_0.svg"), "Duplicate labels"),
        (lambda f: [path.unlink() for path in f.glob("p0*")], "Too few pairs"),
        (lambda f: [path.unlink() for path in f.glob("*_0[123].svg")], "Too few repetitions"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(folder, tmp_path, run_command, spoil, message):
    spoil(folder)
    done = run_command("dynamics", folder, "--out", tmp_path / "out", succeeds=False)
    assert message in done.stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["svg"]


def test_a_rerun_replaces_its_own_files_and_labels_stay_text(simulate_study, tmp_path):
    features = simulate_study(4, 2, 4, hand=1.0)
    odd = "=<script>$a_$"
    labels = features.labels.assign(
        target=odd + features.labels["target"], arm=features.labels["pair"] < "p2"
    )
    features = Features(features.matrix, labels, features.provenance)
    (tmp_path / "notes.txt").write_text("mine")
    dynamics(features, permutations=9, by="arm").save(tmp_path)
    assert (tmp_path / "by_curves.csv").exists()
    report = dynamics(features, permutations=9, rng=5).save(tmp_path).read_text()
    assert not (tmp_path / "by_curves.csv").exists()
    assert (tmp_path / "notes.txt").exists()
    assert odd not in report
    assert f",'{odd}" in (tmp_path / "drift.csv").read_text()
    assert "Simulated data" in report
    assert "simulated" in (tmp_path / "curves.svg").read_text()
    assert json.loads((tmp_path / "results.json").read_text())["provenance"]["seed"] == 5


def relabelled(study, **labels):
    return Features(study.matrix, study.labels.assign(**labels), study.provenance)


@pytest.mark.parametrize("change", [0, 1])
def test_stroke_counts_that_fit_no_model_do_not_stop_the_other_tests(simulate_study, change):
    study = simulate_study()
    counted = relabelled(study, n_strokes=9 - change * study.labels["repetition"])
    result = dynamics(counted, permutations=9)
    assert result.results()["strokes"] is None
    assert result.results()["drift"] == dynamics(study, permutations=9).results()["drift"]
    assert "Strokes were not tested: their number varies too little" in str(result)


def test_copies_are_refused_rather_than_fitted_on_rounding(simulate_study):
    with pytest.raises(ValueError, match="are these copies"):
        dynamics(simulate_study(hand=1, noise=0), permutations=9)


def test_a_control_arm_is_not_taken_for_control_drawings(simulate_study):
    study = simulate_study()
    arms = np.where(study.labels["pair"] < "p4", "control", "feedback")
    results = dynamics(relabelled(study, condition=arms), permutations=9, by="condition").results()
    assert results["by"]["pairs"] == {"control": 4, "feedback": 6}


def test_too_small_a_study_says_what_was_left_out(simulate_study):
    with pytest.raises(ValueError, match=r"Too few pairs.*blank drawing: 144"):
        study = simulate_study()
        dynamics(relabelled(study, n_strokes=3 * (study.labels["pair"] < "p2")))


@pytest.mark.parametrize("columns", [["pair"], ["sketch"], ["pair", "target", "repetition"]])
def test_by_takes_any_column_of_a_trial_table(simulate_study, columns):
    study = simulate_study()
    labels = study.labels.assign(sketch=study.labels["id"], Arm=study.labels["pair"] < "p4")
    trials = Labelling(trials=labels[[*columns, "Arm"]].drop_duplicates())
    results = dynamics(study, labelling=trials, permutations=9, by="arm").results()
    assert results["by"]["pairs"] == {"False": 6, "True": 4}


def test_by_takes_any_column_of_a_table_of_strokes(tmp_path):
    rows = [
        f"{s.id[:2]},chair,{s.id[-2:]},{'ab'[s.id < 'p2']},{path_data(stroke)}"
        for s in scribbles(4)
        for stroke in s.strokes
    ]
    (tmp_path / "a.csv").write_text("\n".join(["gameID,target,repetition,arm,svgData", *rows]))
    results = dynamics(tmp_path / "a.csv", Encoder("vgg16"), permutations=9, by="arm").results()
    assert results["by"]["pairs"] == {"a": 2, "b": 2}
