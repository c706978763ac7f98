import pytest

from plumbing import Cache, InputError, check_destination, whole_file, whole_folder


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.is_file() and p.read_text() for p in folder.rglob("*")
    }


@pytest.mark.parametrize("writer", [whole_file, whole_folder])
def test_a_failure_leaves_nothing(tmp_path, writer):
    with pytest.raises(KeyboardInterrupt), writer(tmp_path / "deep" / "out") as scratch:
        (scratch / "a" if scratch.is_dir() else scratch).write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}


def test_a_folder_keeps_the_users_own_files(tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "a").write_text("old")
    with whole_folder(tmp_path) as scratch:
        (scratch / "a").write_text("new")
    assert contents(tmp_path) == {"notes": "mine", "a": "new"}


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "trials.csv").write_text("")
    with pytest.raises(InputError, match="also an input"):
        check_destination(tmp_path / "trials.csv", folder=False, inputs=(tmp_path / "trials.csv",))
    with pytest.raises(InputError, match="is a file"):
        check_destination(tmp_path / "trials.csv", folder=True)


def test_the_cache_outlives_its_object_unless_disabled():
    Cache("example").put({"a": b"1"})
    Cache("example", enabled=False).put({"b": b"2"})
    assert Cache("example").get(["a", "b"]) == {"a": b"1"}
    assert Cache("example", enabled=False).get(["a"]) == {}
