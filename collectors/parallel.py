"""Spread parsing over the processor's cores."""

import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import IO, Any, NoReturn, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
MAX_WORKERS = 4
# Less input than this is parsed before another process would be under way.
WORTH_A_WORKER = 6 << 20
WORTH_A_FORK = 2 << 20


def _cores() -> int:
    """How many this process can spread over. One with threads cannot safely fork."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores if cores and threading.active_count() == 1 else 1


def spread(work: Callable[[Job], Result], jobs: Sequence[Job], size: int) -> Iterator[Result]:
    """The result of each job, in their order. `size` is how many bytes they read in all."""
    workers = min(_cores(), MAX_WORKERS, size // WORTH_A_WORKER, len(jobs))
    if workers < 2:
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


def ahead(items: Generator[Result, None, None], size: float) -> Generator[Result, None, None]:
    """The same items, which another process makes while the caller deals with the earlier ones.

    Making them reads `size` bytes. It must not have begun, nor change what the caller looks at.
    """
    if size < WORTH_A_FORK or _cores() < 2:
        yield from items
        return
    parent, (ours, theirs) = os.getpid(), os.pipe()
    with open(ours, "rb") as incoming, open(theirs, "wb") as outgoing:
        try:
            worker = os.fork()
        except OSError:
            yield from items
            return
        if worker == 0:
            _send(items, outgoing, parent)
        outgoing.close()
        try:
            yield from _receive(incoming)
        finally:
            _stop(worker)


def _send(items: Generator[Result, None, None], pipe: IO[bytes], parent: int) -> NoReturn:
    """Each item in a list of its own, and then an empty list or what went wrong."""
    try:
        # Unwinding lets a reader end its tools and delete its temporary files.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _start_worker(parent)
        ending: list[Result] | Exception = []
        try:
            with closing(items):
                for item in items:
                    pipe.write(pickle.dumps([item]))
                    pipe.flush()
        except Exception as error:
            ending = error
        pipe.write(pickle.dumps(ending))
        pipe.flush()
    finally:
        os._exit(0)


def _receive(pipe: IO[bytes]) -> Iterator[Any]:
    try:
        while isinstance(sent := pickle.load(pipe), list):
            if not sent:
                return
            yield sent.pop()
    except (EOFError, pickle.UnpicklingError):
        raise ChildProcessError("the process that was reading the evidence has died") from None
    raise sent


def _stop(worker: int) -> None:
    # Where SIGCHLD is ignored, a worker that has ended is gone at once.
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(worker, signal.SIGTERM)
        os.waitpid(worker, 0)


def _start_worker(parent: int) -> None:
    """A worker would outlive a parent that is killed, and go on holding its locks."""

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
