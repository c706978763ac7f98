"""Many meshes through the rendering processes, with every finished render kept."""

import hashlib
import multiprocessing
import os
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import batched, chain, tee

from plumbing import Cache, Crashed, InputError, count_cores, run_tasks

from ..layouts import Orientation
from ..sources import Source
from .settings import Render, RenderSettings
from .worker import Failure, Job, Worker

TIMEOUT_SECONDS = 120.0

_FORMAT_VERSION = 4  # rises whenever the same mesh would give other pixels
_BATCH = 16
_CLUSTER_BATCH = 48
_MESHES_PER_PROCESS = 30  # fewer do not repay starting one
_MAX_PROCESSES = 8
_ADVICE = {
    "linux": "On Debian or Ubuntu: apt install libegl1 libopengl0 libgl1-mesa-dri (or libosmesa6)."
    " On Fedora: dnf install mesa-libEGL libglvnd-opengl mesa-dri-drivers.",
    "darwin": "macOS has it built in, but only for someone logged in at the screen: run this from"
    " Terminal, not over SSH, and with PYOPENGL_PLATFORM unset.",
    "win32": "Update the graphics driver, and run this at the machine itself, with"
    " PYOPENGL_PLATFORM unset: Remote Desktop and virtual machines often lack OpenGL 4.",
}


def render_sources(
    sources: Sequence[Source],
    orientations: Sequence[Orientation],
    settings: RenderSettings,
    *,
    timeout: float = TIMEOUT_SECONDS,
    cache: bool = True,
    cluster: str | None = None,
) -> Generator[Render | Failure]:
    """Yield each mesh's render, or why there is none, in order.

    A cached render is reused if the settings, the driver and every file that it read are the same.
    """
    store = Cache("renders", enabled=cache)
    salt = ascii([_FORMAT_VERSION, settings, *map(version, ("sketchcomm", "trimesh", "pyrender2"))])

    def look_up() -> Iterator[tuple[str, Render | None, Job]]:
        for batch in batched(zip(sources, orientations, strict=True), _BATCH, strict=False):
            places = (ascii([salt, s.path.absolute(), s.member, turn]) for s, turn in batch)
            keys = [hashlib.sha256(place.encode()).hexdigest() for place in places]
            found = store.get(keys)
            for key, (source, turn) in zip(keys, batch, strict=True):
                kept = Render.from_bytes(found[key]) if key in found else None
                earlier = (kept.driver, kept.fingerprints) if kept else None
                yield key, kept, Job(replace(source, path=source.path.absolute()), turn, earlier)

    sent, awaited = tee(look_up())
    jobs = (job for _, _, job in sent)
    if cluster:
        render_batch = partial(_render_on_dask_worker, settings, timeout)
        shares = batched(jobs, _CLUSTER_BATCH, strict=False)
        batches = run_tasks(render_batch, shares, cluster=cluster)
        outcomes: Iterator[Render | Failure | None] = chain.from_iterable(batches)
    else:
        processes = min(count_cores(), _MAX_PROCESSES, 1 + len(sources) // _MESHES_PER_PROCESS)
        outcomes = _render_in_processes(settings, timeout, jobs, processes)
    unsaved = {}
    try:
        for outcome, (key, kept, _) in zip(outcomes, awaited, strict=True):
            if isinstance(outcome, Render):
                unsaved[key] = outcome.to_bytes()
            if len(unsaved) >= _BATCH:
                store.put(unsaved)
                unsaved.clear()
            result = outcome or kept
            assert result is not None
            yield result
    finally:
        store.put(unsaved)


def _render_in_processes(
    settings: RenderSettings, timeout: float, jobs: Iterable[Job], processes: int
) -> Iterator[Render | Failure | None]:
    """Use the first OpenGL platform that works. Each needs new processes."""
    chosen = os.environ.get("PYOPENGL_PLATFORM")
    usual = ["egl", "osmesa"] if sys.platform == "linux" else ["window"]
    causes = []
    for platform in [chosen] if chosen else usual:
        jobs, attempt = tee(jobs)
        worker = Worker(settings, platform, timeout)
        tasks = run_tasks(worker, chain([None], attempt), processes=processes, survive_crashes=True)
        with closing(tasks):
            trial = next(tasks)
            if trial is None:
                lost = Failure(f"it crashed the renderer, or was not done after {timeout:g} s")
                yield from (lost if isinstance(task, Crashed) else task for task in tasks)
                return
        causes.append(f"{platform}: {getattr(trial, 'reason', 'the driver crashed')}")
    advice = _ADVICE.get(sys.platform, _ADVICE["linux"])
    raise InputError(
        f"Rendering needs OpenGL, and none could be started. {advice} Tried {'; '.join(causes)}."
    )


def _render_on_dask_worker(
    settings: RenderSettings, timeout: float, jobs: Iterable[Job]
) -> list[Render | Failure | None]:
    # Dask's workers are daemons, which may not start the process that keeps OpenGL out of them.
    multiprocessing.current_process().daemon = False
    return list(_render_in_processes(settings, timeout, jobs, processes=1))
