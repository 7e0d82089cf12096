import os
import signal
import time

import pytest

from collectors import parallel
from collectors.records import Batch, Gap, Sighting, Span, Unobservable

LARGE = parallel.WORTH_A_FORK


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "_cores", lambda: 2)


def pids():
    yield os.getpid()


def test_only_a_large_input_is_read_in_another_process():
    assert list(parallel.ahead(pids(), LARGE - 1)) == [os.getpid()]
    (worker,) = parallel.ahead(pids(), LARGE)
    assert worker != os.getpid()
    with pytest.raises(ChildProcessError):
        os.waitpid(worker, os.WNOHANG)


def test_items_arrive_whole_and_in_order():
    sighting = Sighting("s", "k", 1.5, "kernel", "mach", "service", "mach-lookup", "é", pid=7)
    batch = Batch([sighting] * 9000, gaps=[Gap("s", "k", None, 2, "lost")], covered=[Span(1, 2)])
    items = [Batch(), batch, Unobservable("caf\udce9", "ask again"), [], batch]
    assert list(parallel.ahead((item for item in items), LARGE)) == items


def test_a_fault_follows_the_items_before_it():
    def failing():
        yield 1
        raise ValueError("torn")

    items = parallel.ahead(failing(), LARGE)
    assert next(items) == 1
    with pytest.raises(ValueError, match="torn"):
        next(items)


def test_a_worker_that_is_killed_does_not_pass_for_the_end():
    def dying():
        yield 1
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(ChildProcessError, match="has died"):
        list(parallel.ahead(dying(), LARGE))


def test_a_caller_that_stops_has_the_worker_tidy_up(tmp_path):
    def waiting():
        try:
            yield 1
            time.sleep(600)
        finally:
            (tmp_path / "tidied").touch()

    items = parallel.ahead(waiting(), LARGE)
    next(items)
    items.close()
    assert (tmp_path / "tidied").exists()


def test_the_caller_does_the_work_when_no_process_can_start(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert list(parallel.ahead(pids(), LARGE)) == [os.getpid()]
