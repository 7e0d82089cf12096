"""Spread parsing over the processor's cores.

multiprocessing's pools cost a tenth of such a run to import, and wait forever for a worker that
was killed.
"""

import os
import select
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, NoReturn, TypeVar

import msgspec

Item = TypeVar("Item")
MAX_WORKERS = 4
# Less input than this is parsed before a second process would be under way.
WORTH_A_WORKER = 6 << 20


def workers_for(size: int) -> int:
    """One means this process alone. A process with threads cannot safely fork."""
    if threading.active_count() > 1:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(min(cores or 1, MAX_WORKERS, size // WORTH_A_WORKER), 1)


def spread(jobs: Sequence[Callable[[], Iterator[Item]]], shape: Any) -> Iterator[Item]:
    """Yield what the jobs yield, each job's items in their order. They must be of `shape`."""
    return jobs[0]() if len(jobs) == 1 else forked(jobs, shape)


def forked(jobs: Sequence[Callable[[], Iterator[Item]]], shape: Any) -> Iterator[Item]:
    """Run each job in a process of its own, while the caller works on what they yield."""
    decoder = msgspec.msgpack.Decoder(shape)
    children: dict[IO[bytes], int] = {}
    try:
        for job in jobs:
            reading, writing = os.pipe()
            if (pid := os.fork()) == 0:
                _work(job, writing, [reading, *(pipe.fileno() for pipe in children)])
            os.close(writing)
            children[open(reading, "rb", buffering=0)] = pid  # noqa: SIM115
        while children:
            for pipe in select.select(list(children), [], [])[0]:
                if size := int.from_bytes(_read(pipe, 8)):
                    yield decoder.decode(_read(pipe, size))
                    continue
                pipe.close()
                if status := os.waitstatus_to_exitcode(os.waitpid(children.pop(pipe), 0)[1]):
                    raise RuntimeError(f"a parsing process ended with status {status}")
    finally:
        for pipe, pid in children.items():
            pipe.close()
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _read(pipe: IO[bytes], size: int) -> bytearray:
    data = bytearray()
    while len(data) < size and (more := pipe.read(size - len(data))):
        data += more
    return data


def _work(job: Callable[[], Iterator[Item]], writing: int, unused: list[int]) -> NoReturn:
    status = 1
    try:
        for descriptor in unused:
            os.close(descriptor)
        with open(writing, "wb") as pipe:
            for item in job():
                data = msgspec.msgpack.encode(item)
                pipe.write(len(data).to_bytes(8) + data)
                pipe.flush()
        status = 0
    finally:
        os._exit(status)
