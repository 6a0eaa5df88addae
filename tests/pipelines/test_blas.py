"""Our functions keep BLAS on one thread, and give the caller's setting back."""

import pytest
import threadpoolctl

import ganash_tf
from ganash_tf import messages
from pipelines import blas

# Those that are loaded by now, NumPy's among them. OpenCV and SciPy may bring their own at any time.
LIBRARIES = threadpoolctl.ThreadpoolController().select(user_api="blas")


def threads():
    return {library["num_threads"] for library in LIBRARIES.info()}


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    blas._controller.cache_clear()  # It may have been made before some of those were loaded.
    with threadpoolctl.threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("this BLAS cannot be controlled")
        yield


def test_the_setting_comes_back_after_an_error(small, monkeypatch):
    monkeypatch.setattr(messages.advice, "why_no_message", lambda *_: f"{threads()} thread")
    with pytest.raises(ganash_tf.NoMessageError, match=r"\{1\} thread"):
        ganash_tf.decode(small[:32, :32])
    assert threads() == {2}


def test_the_last_of_overlapping_calls_lifts_the_limit():
    first, second = blas.one_thread(), blas.one_thread()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert threads() == {1}
    second.__exit__(None, None, None)
    assert threads() == {2}
