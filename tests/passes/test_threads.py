import time
from concurrent.futures import CancelledError
from contextvars import Context
from itertools import count
from threading import Event

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from unbend.errors import UnbendError
from unbend.passes.threads import computing, ordered_map, stop_if_abandoned, thread_count


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_results_keep_their_order_when_a_later_one_ends_first():
    second_done = Event()

    def work(item):
        if item == 0:
            assert second_done.wait(30)
        second_done.set()
        return item

    with computing(2):
        assert list(ordered_map(work, range(9))) == list(range(9))


def test_only_a_few_items_are_in_flight():
    items = count()
    with computing(3):
        results = ordered_map(str, items)
        next(results)
        results.close()
    assert next(items) <= 4


@pytest.mark.parametrize("error", [UnbendError, KeyboardInterrupt])
def test_a_failure_stops_the_other_threads(error):
    started, stopped = Event(), Event()

    def work(item):
        if item == 0:
            started.wait(30)
            raise error
        started.set()
        try:
            for _ in range(3000):
                stop_if_abandoned()
                time.sleep(0.01)
        except CancelledError:
            stopped.set()

    with computing(2), pytest.raises(error):
        list(ordered_map(work, range(2)))
    assert stopped.is_set()


def test_an_inner_job_keeps_the_outer_count():
    with computing(7), computing():
        assert thread_count() == 7


def test_overlapping_callers_leave_blas_as_they_found_it():
    (first, its_context), (second, other_context) = ((computing(), Context()) for _ in range(2))
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        its_context.run(first.__enter__)
        other_context.run(second.__enter__)
        its_context.run(first.__exit__, None, None, None)
        during = blas_threads()
        other_context.run(second.__exit__, None, None, None)
        assert during <= {1}
        assert blas_threads() == before


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_senseless_count_is_refused(threads):
    with pytest.raises(UnbendError, match="--threads"), computing(threads):
        pass
