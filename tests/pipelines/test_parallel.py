"""Work spreads over the cores once, from whichever thread starts it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipelines import parallel


def test_a_callers_thread_gets_every_core_and_our_workers_get_one(monkeypatch):
    def job():
        return parallel.free_cores(), parallel.map_on_all_cores(lambda _: parallel.free_cores(), range(3))

    monkeypatch.setattr(parallel, "core_count", lambda: 4)
    with ThreadPoolExecutor(1) as callers_pool:
        assert callers_pool.submit(job).result() == job() == (4, [1, 1, 1])


def test_work_beside_the_caller_returns_its_result_or_error(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 2)
    caller_went_on = threading.Event()
    wait = parallel.start_beside(lambda: caller_went_on.wait(60))
    caller_went_on.set()
    assert wait()
    with pytest.raises(ZeroDivisionError):
        parallel.start_beside(lambda: 1 / 0)()


def test_without_a_thread_the_caller_does_the_work(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(parallel, "core_count", lambda: 2)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert parallel.start_beside(threading.get_ident)() == threading.get_ident()
