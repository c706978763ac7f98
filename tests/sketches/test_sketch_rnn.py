import io
import os
import pickle
import zipfile

import numpy as np
import pytest

from plumbing import InputError

STEPS = np.array([[0, 0, 0], [10, 0, 1], [0, 10, 0], [-10, 0, 1]])
SQUARE = [[[20, 20], [280, 20]], [[280, 280], [20, 280]]]


def npz(**arrays):
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


def pickled_npz(body):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive, archive.open("train.npy", "w") as member:
        header = {"descr": "|O", "fortran_order": False, "shape": (1,)}
        np.lib.format.write_array_header_1_0(member, header)
        member.write(body)
    return stream.getvalue()


def ragged(*items):
    return np.fromiter(items, object)


@pytest.mark.parametrize(
    "content",
    [
        npz(train=ragged(STEPS.astype("<i2"), STEPS[:2])),
        npz(train=ragged(np.asfortranarray(STEPS.astype(">f4")))),
        npz(train=ragged(STEPS.tolist())),
        npz(train=np.stack([STEPS, STEPS])),
        npz(train=np.array([STEPS, STEPS], dtype=object)),
        pickled_npz(pickle.dumps(ragged(STEPS), protocol=2)),
    ],
    ids=["ragged", "fortran", "lists", "block", "object block", "protocol 2"],
)
def test_the_ways_that_numpy_saves_sketches(read_text, content):
    sketch = read_text("cat.npz", content, names="{target}")[0]
    assert [stroke.points.tolist() for stroke in sketch.strokes] == SQUARE
    assert (sketch.id, sketch.labels) == ("cat_train_0", {"target": "cat", "split": "train"})


def test_a_pickle_never_runs(read_text, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"a\.npz, train: .*mkdir, which is never run"):
        read_text("a.npz", npz(train=ragged(MakesFolder())))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickled_npz(b"\x80\x02Nr\xff\xff\xff\x7f."), "impossible size"),
        (pickled_npz(b"\x80\x04\x8e" + (2**40).to_bytes(8, "little")), "not an array"),
        (npz(train=ragged(STEPS.astype(object))), r"train\[0\]: not an array of numbers"),
        (npz(train=ragged(STEPS, STEPS * 2)), r"train\[1\]: expected rows"),
        (npz(weights=np.zeros((3, 4))), "holds no arrays of"),
        (npz(features=np.zeros((3, 4))), "holds features"),
        (b"not a zip", "Cannot read"),
    ],
    ids=range(7),
)
def test_other_archives_are_refused(read_text, content, message):
    with pytest.raises(InputError, match=message):
        read_text("a.npz", content)
