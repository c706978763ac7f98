"""Features of sketches, and the commands."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from plumbing import InputError
from sketches import Labelling, Sketch, Stroke, embed_sketches, summarise_sketches, write_ndjson
from vision import Encoder, Features, load_features, pearson

ENCODER = Encoder("vgg16")
CROSS = [Stroke([[50, 50], [250, 250]]), Stroke([[50, 250], [250, 50]])]


@pytest.fixture
def stored(tmp_path):
    labels = pd.DataFrame({"id": ["p_cat_0", "p_cat_1"], "team": ["x", "y"], "n_strokes": [3, 4]})
    provenance = {"model": "vgg16", "layer": "fc6"}
    return Features(np.eye(2), labels, provenance).save(tmp_path / "stored.npz")


def test_strokes_and_their_rendered_pictures_give_the_same_features(run_command, tmp_path):
    sketches = [Sketch("p_x_00", CROSS, labels={"pair": "p", "repetition": 0}), Sketch("p_x_01")]
    write_ndjson(sketches, tmp_path / "a.ndjson")
    run_command("render", tmp_path / "a.ndjson", "--out", tmp_path / "png")
    run_command("features", tmp_path / "png", "--model", "vgg16", "--out", tmp_path / "f.npz")
    from_strokes, from_pictures = (
        embed_sketches(sketches, ENCODER),
        load_features(tmp_path / "f.npz"),
    )
    assert from_strokes.matrix == pytest.approx(from_pictures.matrix, abs=1e-3)
    assert from_strokes.labels.n_strokes.tolist() == [2, 0]
    assert (
        from_strokes.labels.blank.tolist() == from_pictures.labels.blank.tolist() == [False, True]
    )
    with np.load(tmp_path / "f.npz", allow_pickle=False) as arrays:
        assert "n_strokes" not in arrays
        assert arrays["id"].tolist() == ["p_x_00", "p_x_01"]
        assert arrays["repetition"].tolist() == [0, 1]


def test_a_tiny_canvas_is_enlarged_rather_than_blurred():
    usual = Sketch("usual", CROSS)
    tiny = Sketch("tiny", usual.scaled(0.05).strokes, (15, 15))
    assert pearson(embed_sketches([usual, tiny], ENCODER).matrix)[0, 1] > 0.999


def test_faults_are_found_before_the_network_is_needed(tmp_path):
    absent = Encoder("vgg16", weights=tmp_path / "absent.pt")
    with pytest.raises(InputError, match="Duplicate id"):
        embed_sketches(map(Sketch, [*map(str, range(500)), "0"]), absent)


def test_a_features_file_is_labelled_like_sketches(stored):
    assert embed_sketches(stored).labels.columns.tolist() == ["id", "team", "n_strokes"]
    assert embed_sketches(stored, require=["repetition"]).labels.repetition.tolist() == [0, 1]
    trials = pd.DataFrame({"sketch": ["p_cat_1", "p_cat_0"], "trial": [9, 8]})
    features = embed_sketches(stored, labelling=Labelling(columns="pair=team", trials=trials))
    assert features.labels[["pair", "trial"]].to_numpy().tolist() == [["x", 8], ["y", 9]]
    assert features.matrix.tolist() == [[1, 0], [0, 1]]


def test_a_features_file_is_checked(stored):
    with pytest.raises(InputError, match="p_cat_0 has no condition"):
        embed_sketches(stored, require=["condition"])
    with pytest.raises(InputError, match="vgg19"):
        embed_sketches(stored, Encoder("vgg19"))
    with pytest.raises(InputError, match="Duplicate id"):
        embed_sketches([stored, stored])


def test_a_summary_says_how_input_was_understood(samples, stored):
    summary = summarise_sketches(samples / "paperjs_stroke_events")
    assert summary.formats == {"paper.js, a row a stroke": 9}
    for words in ("28 in all", "game-01 (from column gameID)", "300 x 300", "No repetition"):
        assert words in str(summary)
    assert "model: vgg16" in str(summarise_sketches(stored))


def test_info_loads_neither_torch_nor_pandas(samples):
    script = (
        "import sys; from sketchcomm.cli.main import cli;"
        "cli(['info', *sys.argv[1:]], standalone_mode=False);"
        "assert not {'torch', 'pandas'} & set(sys.modules)"
    )
    folders = [path for path in samples.iterdir() if path.is_dir() and "simpl" not in path.name]
    folders = [path for path in folders if "sketch_csv" not in path.name]
    done = subprocess.run([sys.executable, "-c", script, *folders], capture_output=True, check=True)
    assert b"Sketches   2,040" in done.stdout


def test_convert_and_its_errors(run_command, samples, tmp_path):
    done = run_command("convert", samples / "tu_berlin_svg", "--out", tmp_path / "a.ndjson")
    assert "3 sketches" in done.stdout
    same = tmp_path / "a.ndjson"
    assert "also an input" in run_command("convert", same, "--out", same, succeeds=False).stderr


def test_labels_of_another_programs_features_are_typed_and_recognised(tmp_path):
    labels = {"gameID": "gh", "Repetition": "01", "n_strokes": "30", "blank": ["False", "TRUE"]}
    arrays = {name: list(values) for name, values in labels.items()}
    provenance = '{"format_version": "1.0"}'
    np.savez(tmp_path / "f.npz", features=np.eye(2), id=[1, 2], provenance=provenance, **arrays)
    found = embed_sketches(tmp_path / "f.npz", require=["pair", "repetition"]).labels
    rows = found[["pair", "repetition", "n_strokes", "blank"]].to_numpy().tolist()
    assert rows == [["g", 0, 3, False], ["h", 1, 0, True]]


def test_drawing_leaves_opencvs_threads_alone():
    script = (
        "import cv2; cv2.setNumThreads(3); from sketches import Sketch, Stroke, render_sketch;"
        " render_sketch(Sketch('a', [Stroke([[1, 1], [299, 299]])])); print(cv2.getNumThreads())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "3"
