"""Where trials run: in local processes or on a Dask cluster. Either is a `concurrent.futures.Executor`."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from kde_tracker.errors import InputError, KdeTrackerError
from kde_tracker.io.addresses import public_name

log = logging.getLogger(__name__)

ATTEMPTS = 2  # at a trial whose local worker dies
CONNECT_SECONDS = 10.0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalWorkers(ThreadPoolExecutor):
    """Each thread has a process of its own, so one that dies takes no other's work with it, as in a shared pool."""

    def __init__(self, count: int) -> None:
        super().__init__(count, "batch")
        self._context = multiprocessing.get_context("spawn")  # a fork would copy threads and locks in mid-use
        self._lifeline, self._held = self._context.Pipe(duplex=False)
        self._own, self._pools = threading.local(), list[ProcessPoolExecutor]()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        return super().submit(self._in_process, function, *arguments, **options)

    def _in_process(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        for _ in range(ATTEMPTS):
            if self._held.closed:
                break
            if getattr(self._own, "pool", None) is None:
                self._own.pool = ProcessPoolExecutor(1, self._context, _start_worker, (self._lifeline,))
                self._pools.append(self._own.pool)
            try:
                return self._own.pool.submit(function, *arguments, **options).result()
            except BrokenProcessPool:
                self._own.pool = None
        raise KdeTrackerError(f"its worker died {ATTEMPTS} times; if memory ran out, give fewer --jobs")

    def __exit__(self, *error: object) -> None:
        self._held.close()  # ends the processes, busy or not
        self.shutdown(cancel_futures=True)
        for pool in self._pools:
            pool.shutdown()
        self._lifeline.close()


def _start_worker(lifeline: Connection) -> None:
    """The worker ends when the far end of `lifeline` closes, so also if the batch is killed."""
    def end_with_the_batch() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the batch answers it
    threading.Thread(target=end_with_the_batch, daemon=True).start()
    logging.getLogger("kde_tracker").addHandler(logging.NullHandler())  # warnings come back in the outcome

    import cv2
    from threadpoolctl import threadpool_limits

    cv2.setNumThreads(1)  # the other cores have trials of their own
    threadpool_limits(1)


@contextmanager
def dask_workers(address: str) -> Iterator[Executor]:
    """The cluster of the scheduler at `address`. It gives the trials of a worker that dies to another."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask; install this package with its extra: pip install '.[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {public_name(address)} ({type(error).__name__}); give the "
                         "address that 'dask scheduler' prints, such as tcp://HOST:8786") from None
    with client:
        if not client.nthreads():
            log.warning("the cluster has no workers yet; waiting for 'dask worker' to join it")
        yield client.get_executor(pure=False)
