"""The cache's limit, and its command."""

import pytest

from plumbing import Cache, InputError, cache, cache_folder, clear_cache


@pytest.fixture(autouse=True)
def small_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SKETCHCOMM_CACHE", str(tmp_path))
    monkeypatch.setenv("SKETCHCOMM_CACHE_GB", "0.002")


def fill(name, count):
    keys = [str(number) for number in range(count)]
    for start in range(0, count, 5):
        Cache(name).put(dict.fromkeys(keys[start : start + 5], bytes(16384)))
        assert sum(file.stat().st_size for file in cache_folder().iterdir()) <= 2e6
    return keys


def test_the_oldest_entries_go_and_all_stores_share_the_limit():
    keys = fill("features", 400)
    kept = list(Cache("features").get(keys))
    assert len(kept) > 90
    assert kept == keys[-len(kept) :]
    assert len(Cache("renders").get(fill("renders", 40))) == 40
    assert 40 < len(Cache("features").get(keys)) < len(kept)


def test_a_cache_that_is_already_too_large_shrinks(monkeypatch):
    with monkeypatch.context() as roomy:
        roomy.delenv("SKETCHCOMM_CACHE_GB")
        Cache("features").put({f"old{number}": bytes(16384) for number in range(600)})
    assert len(Cache("features").get(fill("features", 5))) == 5


def test_clearing_the_cache_does_not_stop_a_run(monkeypatch):
    fill("features", 5)
    replace, chores = cache._replace, [clear_cache]

    def cleared_meanwhile(rows, database):
        while chores:
            chores.pop()()
        replace(rows, database)

    monkeypatch.setattr(cache, "_replace", cleared_meanwhile)
    Cache("features").put({"new": b"1"})
    assert Cache("features").get(["0", "new"]) == {"new": b"1"}


@pytest.mark.parametrize("limit", ["5 GB", "0", "nan"])
def test_a_bad_limit_is_named(monkeypatch, limit):
    monkeypatch.setenv("SKETCHCOMM_CACHE_GB", limit)
    with pytest.raises(InputError, match="SKETCHCOMM_CACHE_GB"):
        Cache("features").put({"a": b"1"})


def test_the_command_shows_the_cache_and_clears_nothing_else(run_command, tmp_path):
    fill("features", 30)
    (tmp_path / "mine.sqlite").touch()
    assert "0.5 of 2 MB\n  features" in run_command("cache").stdout
    (tmp_path / "deleted-v1.sqlite-journal").touch()
    run_command("cache", "--clear")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.sqlite"]
