"""Work spreads over the cores once, from whichever thread starts it."""

from concurrent.futures import ThreadPoolExecutor

from pipelines import parallel


def test_a_callers_thread_gets_every_core_and_our_workers_get_one(monkeypatch):
    def job():
        return parallel.free_cores(), parallel.map_on_all_cores(lambda _: parallel.free_cores(), range(3))

    monkeypatch.setattr(parallel, "core_count", lambda: 4)
    with ThreadPoolExecutor(1) as callers_pool:
        assert callers_pool.submit(job).result() == job() == (4, [1, 1, 1])
