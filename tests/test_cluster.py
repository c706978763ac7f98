"""A real two-worker Dask cluster on loopback gives what one process gives."""

import os
import signal
import threading
import time

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from experiments import dynamics, lesion, make_stimuli
from plumbing import InputError, run_tasks
from sketches import Sketch, Stroke, embed_sketches, render_sketches
from stimuli import generate_chairs
from vision import Encoder

ENCODER = Encoder("vgg16", cache=False)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def sketches():
    rng = np.random.default_rng(0)
    return [
        Sketch(
            f"p{pair}_t{target}_{repetition}",
            [Stroke(rng.uniform(120, 180, (2, 2))) for _ in range(rng.integers(1, 4))],
            labels={"pair": f"p{pair}", "target": f"t{target}", "repetition": repetition},
        )
        for pair, target, repetition in np.ndindex(6, 4, 5)
    ]


@pytest.fixture(scope="module")
def features(sketches):
    return embed_sketches(sketches, ENCODER)


def with_a_worker_killed(client, work):
    """Run `work`, and kill the first worker that is found in the middle of one of its tasks."""
    client.wait_for_workers(2)
    pids, finished, killed = client.run(os.getpid), threading.Event(), []

    def watch():
        while not killed and not finished.wait(0.01):
            for worker, keys in client.processing().items():
                if not killed and any("call_opaque" in key for key in keys):
                    os.kill(pids[worker], signal.SIGKILL)
                    killed.append(worker)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
    finally:
        finished.set()
        watcher.join()
    assert killed
    return result


def test_features_survive_a_killed_worker(client, sketches, features):
    address = client.scheduler.address
    spread = with_a_worker_killed(
        client, lambda: embed_sketches(sketches, ENCODER, cluster=address)
    )
    np.testing.assert_array_equal(spread.matrix, features.matrix)
    pd.testing.assert_frame_equal(spread.labels, features.labels)


def test_permutations_survive_a_killed_worker(client, features):
    def run(cluster=None):
        return dynamics(features, permutations=1500, rng=3, cluster=cluster)

    spread, alone = with_a_worker_killed(client, lambda: run(client.scheduler.address)), run()
    for name in ("drift", "convergence", "divergence"):
        np.testing.assert_allclose(spread.trends[name].null.t, alone.trends[name].null.t, atol=1e-6)
        assert spread.trends[name].permutation["p"] == alone.trends[name].permutation["p"]


def test_lesions(client, sketches):
    spread, alone = (
        lesion(sketches[:10], encoder=ENCODER, cluster=cluster).tables()["importance"]
        for cluster in (client.scheduler.address, None)
    )
    assert len(alone) >= 8
    pd.testing.assert_frame_equal(spread, alone)


def test_rendering(client, sketches, tmp_path):
    generate_chairs(tmp_path / "meshes", 4)
    for name, cluster in {"spread": client.scheduler.address, "alone": None}.items():
        render_sketches(sketches, tmp_path / name / "sketches", cluster=cluster)
        make_stimuli(tmp_path / "meshes", ENCODER, cluster=cluster).save(tmp_path / name)
    spread, alone = (
        {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.png")}
        for name in ("spread", "alone")
    )
    assert len(alone) == len(sketches) + 4
    assert spread == alone


@pytest.mark.parametrize(("lost", "cause"), [("worker", "no workers"), ("scheduler", "was lost")])
def test_losing_the_last_worker_or_the_scheduler_ends_the_run(monkeypatch, lost, cause):
    monkeypatch.setattr("plumbing.parallel._NEW_WORKER_SECONDS", 0.5)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    quick = dask.config.set({"distributed.comm.timeouts.connect": "2s"})
    monkeypatch.setattr("plumbing.parallel._CONNECT_SECONDS", 2)
    with (
        quick,
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster,
    ):
        results = run_tasks(time.sleep, [0.01] * 50, cluster=cluster.scheduler_address)
        next(results)
        cluster.sync((cluster.workers[0] if lost == "worker" else cluster.scheduler).close)
        with pytest.raises(InputError, match=cause):
            list(results)
