"""Features, their file and their similarity."""

import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from plumbing import InputError
from vision import Features, is_features_file, join_features, load_features, pearson, save_features

MADE = {"model": "vgg16", "weights": "ab", "layer": "fc6", "versions": {"numpy": "2"}}


def make(n=3, width=5, provenance=MADE, labels=None):
    matrix = np.random.default_rng(n).random((n, width), np.float32)
    table = pd.DataFrame({"id": [f"{i:03}" for i in range(n)]} | (labels or {}))
    return Features(matrix, table, provenance)


def test_the_file_is_plain_arrays(tmp_path):
    features = make(labels={"pair": ["01", "é", "x"], "repetition": [0, 1, 2], "a.b": [True] * 3})
    with np.load(features.save(tmp_path / "f.npz"), allow_pickle=False) as file:
        assert set(file) == {"features", "id", "pair", "repetition", "a.b", "provenance"}
        np.testing.assert_array_equal(file["features"], features.matrix, strict=True)
        assert file["repetition"].tolist() == [0, 1, 2]
        assert json.loads(file["provenance"].item()) == MADE | {"format_version": 1}
    loaded = load_features(tmp_path / "f.npz")
    pd.testing.assert_frame_equal(loaded.labels, features.labels)
    assert loaded.provenance == MADE


names = st.text(max_size=8) | st.sampled_from(
    ["features", "provenance", "file", "allow_pickle", "../x", "%66eatures", "id.npy"]
)
values = st.sampled_from(
    [
        st.booleans(),
        st.integers(-(2**53), 2**53),
        st.floats(allow_nan=False),
        st.text("aé 1", min_size=1),
    ]
).flatmap(lambda kind: st.lists(st.none() | kind, min_size=3, max_size=3))


@given(st.dictionaries(names.filter(lambda name: name != "id"), values, max_size=4))
def test_labels_of_any_name_and_type_survive_with_their_gaps(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "labels.npz"
    features = make(
        labels={name: pd.Series(column, dtype=object) for name, column in labels.items()}
    )
    save_features([features.take([0]), features.take([]), features.take([1, 2])], path)
    loaded = load_features(path).labels
    assert list(loaded) == ["id", *labels]
    for name, column in labels.items():
        found = [None if pd.isna(value) else value for value in loaded[name].astype(object)]
        assert [(type(v), v) for v in found] == [(type(v), v) for v in column]


def test_parts_may_have_different_labels(tmp_path):
    parts = [make(1, labels={"n_strokes": [4]}), make(2, labels={"word": ["cat", "giraffe"]})]
    assert save_features(iter(parts), tmp_path / "f.npz") == 3
    for whole in (load_features(tmp_path / "f.npz"), join_features(parts)):
        assert whole.labels["n_strokes"].fillna(-1).tolist() == [4, -1, -1]
        assert whole.labels["word"].fillna("-").tolist() == ["-", "cat", "giraffe"]
        np.testing.assert_array_equal(whole.matrix, np.concatenate([p.matrix for p in parts]))


def test_writing_a_stream_takes_the_same_memory_at_ten_times_the_length(tmp_path):
    def peak(n_parts):
        tracemalloc.start()
        save_features((make(300, 1024) for _ in range(n_parts)), tmp_path / "f.npz")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(4) * 1.2 > peak(40)


def test_different_provenance_is_never_mixed_and_leaves_no_file(tmp_path):
    parts = [make(), make(provenance=MADE | {"layer": "fc7"})]
    with pytest.raises(InputError, match=r"layer \(fc6 and fc7\)"):
        join_features(parts)
    with pytest.raises(InputError, match="Cannot mix"):
        save_features(parts, tmp_path / "f.npz")
    assert not list(tmp_path.iterdir())
    assert len(join_features([make(), make(provenance=MADE | {"versions": {}})])) == 6


def test_take_keeps_labels_with_their_rows():
    features = make(4)
    for rows in ([3, 1], features.labels["id"].isin(["001", "003"]), slice(1, None, 2)):
        taken = features.take(rows)
        assert taken.labels.index.tolist() == [0, 1]
        np.testing.assert_array_equal(taken.matrix, features.matrix[taken.labels["id"].astype(int)])
    with pytest.raises(InputError, match="rows of labels"):
        Features(features.matrix[:2], features.labels, MADE)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"provenance": json.dumps({"format_version": 2})}, "version 2.*Upgrade"),
        ({"provenance": "[1]"}, "provenance"),
        ({"pair": np.array([{}, {}], object)}, "Object arrays"),
        ({"pair": ["a"]}, "`pair`"),
        ({"features": [[1, 2], [np.nan, 1]]}, "features of b are not all finite"),
        ({"features": [1, 2]}, "matrix"),
        ({"id": None}, "no `id`"),
    ],
)
def test_faulty_files_are_refused(tmp_path, change, message):
    arrays = {"features": np.eye(2), "id": ["a", "b"]} | change
    np.savez(tmp_path / "f.npz", **{k: v for k, v in arrays.items() if v is not None})
    with pytest.raises(InputError, match=rf"f\.npz.*{message}"):
        load_features(tmp_path / "f.npz")


def test_a_cut_file_is_refused(tmp_path):
    path = make().save(tmp_path / "f.npz")
    assert is_features_file(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cannot be read as a features file"):
        load_features(path)


def test_pearson_is_scipys():
    a, b = make(3, 50).matrix + 100, make(4, 50).matrix
    expected = [[stats.pearsonr(x.astype(float), y.astype(float))[0] for y in b] for x in a]
    np.testing.assert_allclose(pearson(a, b), expected, atol=1e-12)
    np.testing.assert_allclose(pearson(b), np.corrcoef(b), atol=1e-12)
    assert np.isnan(pearson([0.1, 0.1, 0.1], [1, 2, 3])).all()
    with pytest.raises(InputError, match="same model and layer"):
        pearson(a, b[:, 1:])


@pytest.mark.parametrize("sizes", [[1], [9, 1], [3] * 37, [1000, 24]])
def test_a_streamed_file_passes_the_archives_own_check(tmp_path, sizes):
    save_features(map(make, sizes), tmp_path / "f.npz")
    with zipfile.ZipFile(tmp_path / "f.npz") as archive:
        assert archive.testzip() is None
    expected = np.concatenate([make(size).matrix for size in sizes])
    np.testing.assert_array_equal(load_features(tmp_path / "f.npz").matrix, expected)


def test_dissimilarity_is_scipys_correlation_distance_with_labels():
    features = make(4, labels={"target": ["owl", "cat", "owl", "cat"], "gap": [1, None, 2, 3]})
    table = features.dissimilarity()
    assert table.index.tolist() == table.columns.tolist() == features.labels["id"].tolist()
    np.testing.assert_allclose(squareform(table), pdist(features.matrix, "correlation"), atol=1e-6)
    means = features.matrix.reshape(2, 2, -1).mean(axis=0)
    found = features.dissimilarity("target").loc["owl", "cat"]
    assert found == pytest.approx(pdist(means, "correlation")[0], abs=1e-6)
    with pytest.raises(InputError, match="no gap for 001"):
        features.dissimilarity(["target", "gap"])
