"""One function over many items: here, in threads, in processes or on a Dask cluster."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from .errors import InputError, import_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

_TASKS_PER_WORKER = 3
_CONNECT_SECONDS = 10
_WORKER_WAIT_SECONDS = 1800


@dataclass(frozen=True)
class Crashed:
    """Stands in for the result of an item that killed its worker."""

    item: Any


def count_cores() -> int:
    """The cores that this process may use, under affinity masks and container quotas."""
    import loky

    return int(loky.cpu_count())


def run_tasks(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int = 0,
    processes: int = 0,
    cluster: str | None = None,
    survive_crashes: bool = False,
) -> Generator[Any, None, None]:
    """Yield `function(item)` for each item, in order, with only a few items in flight.

    `cluster` (a Dask scheduler's address, or "local") wins over `processes`, which wins over
    `threads`; with none of them the work is done in the calling thread. Bind large shared
    arguments with `functools.partial`: each worker receives `function` once. With
    `survive_crashes`, an item that kills its worker yields `Crashed(item)` and the run goes on.
    """
    if cluster:
        yield from _on_cluster(function, items, cluster, survive_crashes)
    elif processes:
        yield from _in_processes(function, items, processes, survive_crashes)
    elif threads:
        pool = ThreadPoolExecutor(threads)
        try:
            for _, task in _ahead(lambda item: pool.submit(function, item), items, lambda: threads):
                yield task.result()
        finally:
            # After Ctrl-C or an error, nobody waits for the tasks that are still running.
            pool.shutdown(wait=False, cancel_futures=True)
    else:
        yield from map(function, items)


def _ahead(
    submit: Callable[[Item], Any], items: Iterable[Item], count_workers: Callable[[], int]
) -> Iterator[tuple[Item, Any]]:
    pending: deque[tuple[Item, Any]] = deque()
    for item in items:
        pending.append((item, submit(item)))
        if len(pending) >= _TASKS_PER_WORKER * count_workers():
            yield pending.popleft()
    while pending:
        yield pending.popleft()


_worker_function: list[Callable[[Any], Any]] = []


def _call_worker_function(item: Any) -> Any:
    return _worker_function[0](item)


def _start_worker(function: Callable[[Any], Any], parent: int) -> None:
    _worker_function[:] = [function]
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    # A parent that is killed outright cannot stop its workers.
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _in_processes(
    function: Callable[[Item], Result], items: Iterable[Item], processes: int, survive: bool
) -> Iterator[Any]:
    import loky

    threads = str(max(1, count_cores() // processes))

    def start(size: int) -> Any:
        return loky.ProcessPoolExecutor(
            size,
            initializer=_start_worker,
            initargs=(function, os.getpid()),
            env=dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads),
        )

    pool = start(processes)

    def submit(item: Item) -> Any:
        nonlocal pool
        try:
            return pool.submit(_call_worker_function, item)
        except loky.BrokenProcessPool:
            pool.shutdown(kill_workers=True)
            pool = start(processes)
            return pool.submit(_call_worker_function, item)

    def run_alone(item: Item) -> Any:
        with start(1) as alone:
            try:
                return alone.submit(_call_worker_function, item).result()
            except loky.BrokenProcessPool as error:
                if survive:
                    return Crashed(item)
                raise InputError(
                    "A worker process died, most likely for lack of memory."
                ) from error

    try:
        for item, task in _ahead(submit, items, lambda: processes):
            try:
                yield task.result()
            except loky.BrokenProcessPool:
                # A crash fails every task in flight, so only a lone retry finds the cause.
                yield run_alone(item)
    finally:
        pool.shutdown(kill_workers=True)


def _on_cluster(
    function: Callable[[Item], Result], items: Iterable[Item], address: str, survive: bool
) -> Iterator[Any]:
    distributed = import_extra("distributed", "cluster")
    with _connect(distributed, address) as client:
        # A task rather than scattered data, so that the scheduler can rebuild it if a worker dies.
        shared = client.submit(_identity, _Opaque(function), pure=False)
        tasks = _ahead(
            lambda item: client.submit(_call_opaque, shared, _Opaque(item), pure=False),
            items,
            lambda: max(1, sum(client.nthreads().values())),
        )
        for item, task in tasks:
            try:
                yield task.result()
            except distributed.KilledWorker as error:
                if not survive:
                    raise InputError(f"A task kept killing workers at {address}.") from error
                yield Crashed(item)


@dataclass(frozen=True)
class _Opaque:
    """Keeps Dask from searching a value for tasks and keys."""

    value: Any


def _identity(value: _Opaque) -> _Opaque:
    return value


def _call_opaque(function: _Opaque, item: _Opaque) -> Any:
    return function.value(item.value)


@contextmanager
def _connect(distributed: Any, address: str) -> Iterator[Any]:
    with ExitStack() as stack:
        target: Any = address
        if address == "local":
            target = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=count_cores(),
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    memory_limit=None,
                )
            )
        try:
            client = distributed.Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
            stack.enter_context(client).wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use the Dask cluster at {address}: {error}") from error
        yield client
