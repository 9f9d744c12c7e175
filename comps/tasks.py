"""Runs independent pieces of work: on this machine's cores, or on a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from comps.errors import CompsError
from comps.progress import log

_MOST_THREADS = 8
_THREAD_NAME = "comps-task"  # Work that already has a core to itself is not spread again.
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Results in order. FAISS, DuckDB, GDAL and ONNX Runtime release the GIL as they work."""
    busy = threading.current_thread().name.startswith(_THREAD_NAME) and threads is None
    if busy or (isinstance(items, list) and len(items) == 1):
        yield from map(work, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    threads = threads or min(cores(), _MOST_THREADS)
    with ThreadPoolExecutor(threads, _THREAD_NAME) as pool:
        yield from _in_order(lambda item: pool.submit(work, item), items, 2 * threads)


def at_once(first: Callable[[], Any], *others: Callable[[], Any]) -> list[Any]:
    """The results of unlike jobs, run side by side. Each may spread its own work further.

    The first runs on this thread, where Ctrl-C can stop it.
    """
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(min(cores(), _MOST_THREADS))
    try:
        started = [pool.submit(copy_context().run, job) for job in others]
        return [first(), *(future.result() for future in started)]
    finally:
        pool.shutdown(cancel_futures=True)


def is_on_cluster() -> bool:
    return _cluster.get() is not None


def run_tasks(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `in_threads`, but on the cluster if there is one. A task must be safe to run twice."""
    if (client := _cluster.get()) is None:
        return in_threads(work, items)
    ahead = 4 * max(2, sum(client.nthreads().values()))
    return _in_order(lambda item: client.submit(work, item, pure=False), items, ahead)


def _in_order(submit: Callable[[Item], Any], items: Iterable[Item], ahead: int) -> Iterator[Any]:
    """Only `ahead` tasks are out at once, which bounds the memory that results take."""
    waiting: deque[Any] = deque()
    try:
        for item in items:
            waiting.append(submit(item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Within this, `run_tasks` uses the Dask scheduler at that address, if one is given."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=15, set_as_default=False)
    except ImportError:
        raise CompsError("--scheduler needs Dask. Install comps with its dask extra.") from None
    except (OSError, ValueError) as error:
        raise CompsError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    log.info(f"Dask workers at {scheduler}: {len(client.nthreads())}.")
    with client:
        token = _cluster.set(client)
        try:
            yield
        finally:
            _cluster.reset(token)
