"""Spread parsing over the processor's cores."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
MAX_WORKERS = 4
# Less input than this is parsed before another process would be under way.
WORTH_A_WORKER = 12 << 20


def spread(work: Callable[[Job], Result], jobs: Sequence[Job], size: int) -> Iterator[Result]:
    """The result of each job, in their order. `size` is how many bytes they read in all."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, MAX_WORKERS, size // WORTH_A_WORKER, len(jobs))
    # A process with threads cannot safely fork.
    if workers < 2 or threading.active_count() > 1:
        yield from map(work, jobs)
        return

    import multiprocessing
    from concurrent.futures import Future, ProcessPoolExecutor

    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, context, _start_worker, (os.getpid(),)) as pool:
        # Only a few results wait at a time, however slowly the caller takes them.
        waiting: deque[Future[Result]] = deque()
        for job in jobs:
            waiting.append(pool.submit(work, job))
            if len(waiting) > workers + 1:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _start_worker(parent: int) -> None:
    """A worker would outlive a parent that is killed, and go on holding its locks."""

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
