import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from plumbing import Crashed, InputError, run_tasks
from plumbing.shared_memory import Slot, pack


@pytest.mark.parametrize("where", [{}, {"threads": 2}, {"processes": 2}, {"cluster": "local"}])
def test_results_come_in_order_from_an_endless_stream(where):
    results = run_tasks(lambda n: n * n, itertools.count(), **where)
    assert list(itertools.islice(results, 20)) == [n * n for n in range(20)]
    results.close()


def test_a_crash_is_laid_at_the_item_that_caused_it():
    def work(n):
        return os._exit(1) if n == 3 else n

    results = list(run_tasks(work, range(10), processes=2, survive_crashes=True))
    assert results == [0, 1, 2, Crashed(3), *range(4, 10)]
    with pytest.raises(InputError, match="worker process died"):
        list(run_tasks(work, [3], processes=1))


def test_workers_end_when_their_parent_is_killed():
    program = (
        "import os, time; from plumbing import run_tasks;"
        "tasks = run_tasks(lambda _: os.getpid(), range(9), processes=1);"
        "print(next(tasks), flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    with pytest.raises(psutil.NoSuchProcess):
        for _ in range(600):
            if worker.status() == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(worker.pid)
            time.sleep(0.1)


def count_slots():
    return sum(one.resolve().is_relative_to("/dev/shm") for one in Path("/proc/self/fd").glob("*"))


@pytest.mark.parametrize("most_slots", [0, 100])
def test_arrays_come_back_whole_however_many_are_kept(monkeypatch, most_slots):
    monkeypatch.setattr("plumbing.shared_memory._MOST_SLOTS", most_slots)

    def work(n):
        return n, np.full(40_001, n, np.uint8), np.empty(0), np.eye(3).T * n

    before, results = count_slots(), list(run_tasks(work, range(250), processes=1))
    assert count_slots() <= before + most_slots
    for n, (number, large, empty, small) in enumerate(results):
        assert (number, large.sum(), empty.size, small.trace()) == (n, 40_001 * n, 0, 3 * n)
        large[0] = 1
    del results, large, empty, small
    assert count_slots() <= before


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, results come through the pipe")
def test_shared_memory_is_used_again_but_never_under_an_array_that_is_kept():
    before, kept = count_slots(), {}

    def work(n):
        return np.full([90_000, 5, 50_000][n % 3], n, np.uint8)

    for n, array in enumerate(run_tasks(work, range(200), processes=2)):
        np.testing.assert_array_equal(array, work(n))
        if n % 40 == 0:
            kept[n] = array[7:]
        assert 0 < count_slots() <= before + 10 + 2 * len(kept)
    for n, array in kept.items():
        np.testing.assert_array_equal(array, work(n)[7:])


def test_a_worker_writes_to_no_file_but_its_slot(tmp_path):
    (mine := tmp_path / "mine").write_text("mine")
    parcel = pack(np.ones(50_000), Slot(mine, tmp_path.stat()))
    assert (parcel.result.sum(), mine.read_text()) == (50_000, "mine")


def test_a_local_cluster_needs_no_main_guard_and_leaves_the_environment_alone(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os; from plumbing import run_tasks\n"
        "before = dict(os.environ)\n"
        "print(list(run_tasks(abs, [-1, 2], cluster='local')), before == dict(os.environ))"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[1, 2] True\n", "")
