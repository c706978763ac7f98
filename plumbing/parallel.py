"""One function over many items: here, in threads, in processes or on a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice, starmap
from typing import Any

from .errors import InputError, import_extra
from .shared_memory import Parcel, Slot, Slots, pack
from .status import say

_TASKS_PER_WORKER = 3
_MOST_WORKERS = 16
_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 1800
_NEW_WORKER_SECONDS = 60
_POLL_SECONDS = 2.0


@dataclass(frozen=True)
class Crashed:
    """Stands in for the result of an item that killed its worker."""

    item: Any


def count_cores() -> int:
    """The cores that this process may use, under affinity masks and container quotas."""
    import loky

    return int(loky.cpu_count())


def count_workers[Item](batches: Iterable[Item], few: int) -> tuple[int, Iterator[Item]]:
    """The processes to start for a stream, and the stream. A `few` batches are worth none."""
    rest, cores = iter(batches), count_cores()
    first = deque(islice(rest, few + 1))
    # With many cores, the caller is busy enough to need two of them.
    count = min(cores if cores <= 4 else cores - 2, _MOST_WORKERS)
    is_worthwhile = len(first) > few and cores > 1
    return count * is_worthwhile, chain((first.popleft() for _ in range(len(first))), rest)


def run_tasks[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int = 0,
    processes: int = 0,
    cluster: str | None = None,
    survive_crashes: bool = False,
) -> Generator[Any, None, None]:
    """Yield `function(item)` for each item, in order, with only a few items in flight.

    `cluster` (a Dask scheduler's address, or "local" for a process a core) wins over `processes`,
    which wins over `threads`; with none of them the work is done in the calling thread. Bind large
    shared arguments with `functools.partial`: each worker receives `function` once. The tasks of a
    worker that dies run again. With `survive_crashes`, an item that kills its worker again yields
    `Crashed(item)` and the run goes on.
    """
    if cluster == "local":
        yield from _in_processes(function, items, count_cores(), survive_crashes)
    elif cluster:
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


def _ahead[Item](
    submit: Callable[[Item], Any], items: Iterable[Item], n_workers: Callable[[], int]
) -> Iterator[tuple[Item, Any]]:
    pending: deque[tuple[Item, Any]] = deque()
    for item in items:
        pending.append((item, submit(item)))
        if len(pending) >= _TASKS_PER_WORKER * n_workers():
            yield pending.popleft()
    while pending:
        yield pending.popleft()


_worker_function: list[Callable[[Any], Any]] = []


def _call_worker_function(item: Any, slot: Slot | None) -> Parcel:
    return pack(_worker_function[0](item), slot)


def _start_worker(function: Callable[[Any], Any], parent: int) -> None:
    _worker_function[:] = [function]
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    # A parent that is killed outright cannot stop its workers.
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _in_processes[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], processes: int, survive: bool
) -> Iterator[Any]:
    import loky

    threads = str(max(1, count_cores() // processes))
    environment = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
    # loky would take the loading of a network for a leak, and restart the worker.
    environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e12"

    pools: dict[int, Any] = {}
    lone = 0

    def submit(item: Item, size: int = processes) -> Any:
        if size in pools:
            with suppress(loky.BrokenProcessPool):
                return pools[size].submit(_call_worker_function, item, slots.take())
            pools[size].shutdown(kill_workers=True)
        pools[size] = loky.ProcessPoolExecutor(
            size or 1,
            initializer=_start_worker,
            initargs=(function, os.getpid()),
            env=environment,
        )
        return pools[size].submit(_call_worker_function, item, slots.take())

    def finish(item: Item, task: Any) -> Any:
        with suppress(loky.BrokenProcessPool):
            return slots.unpack(task.result())
        # A crash fails every task in flight, so only a lone retry finds the cause.
        with suppress(loky.BrokenProcessPool):
            return slots.unpack(submit(item, lone).result())
        if not survive:
            raise InputError("A worker process died, most likely for lack of memory.")
        return Crashed(item)

    with closing(Slots()) as slots:
        try:
            yield from starmap(finish, _ahead(submit, items, lambda: processes))
        finally:
            for pool in pools.values():
                pool.shutdown(kill_workers=True)


def _on_cluster[Item, Result](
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
                yield _wait_for(task, client, address)
            except distributed.KilledWorker as error:
                if not survive:
                    raise InputError(f"A task kept killing workers at {address}.") from error
                yield Crashed(item)


def _wait_for(task: Any, client: Any, address: str) -> Any:
    """Dask itself would wait for ever for a worker."""
    while not task.done():
        with suppress(TimeoutError):
            return task.result(_POLL_SECONDS)
        if not task.done() and not client.nthreads():
            say(f"{address} has no worker left. Waiting {_NEW_WORKER_SECONDS} s for another.")
            client.wait_for_workers(1, timeout=_NEW_WORKER_SECONDS)
    return task.result()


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
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the Dask cluster at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
            yield client
        except Exception as error:  # Which one Dask raises depends on what it was doing.
            if client.status != "running" or isinstance(
                error, CancelledError | distributed.comm.CommClosedError
            ):
                cause = "its scheduler was lost"
            elif isinstance(error, TimeoutError):
                cause = "it has no workers"
            else:
                raise
            raise InputError(
                f"Cannot go on with the Dask cluster at {address}: {cause}."
            ) from error
