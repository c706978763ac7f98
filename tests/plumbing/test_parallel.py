import itertools
import os
import subprocess
import sys
import time

import psutil
import pytest

from plumbing import Crashed, InputError, run_tasks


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
