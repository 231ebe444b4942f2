import threading

import pytest

from svmq.core.compute.threads import Crew, map_on_threads


def test_results_keep_their_order_and_no_thread_outlives_the_call():
    together, before = threading.Barrier(4, timeout=30), set(threading.enumerate())

    def square(number):
        together.wait()
        return number * number

    assert map_on_threads(square, range(12), 4) == [number * number for number in range(12)]
    assert set(threading.enumerate()) <= before


def test_a_crew_gains_threads_and_gives_them_up_in_the_middle_of_its_work():
    allowed, together = [1], threading.Barrier(3, timeout=30)

    def take_all(items):
        first = next(items)
        together.wait()
        allowed[0] = 1
        return [first, *items]

    with Crew(lambda: allowed[0]) as crew:
        assert crew.share(list, range(9)) == [list(range(9))]
        allowed[0] = 3
        taken = crew.share(take_all, range(9))

    assert [len(each) for each in taken] == [7, 1, 1]


def test_an_error_on_any_thread_reaches_the_caller():
    together = threading.Barrier(2, timeout=30)

    def fail_elsewhere(_):
        together.wait()
        if threading.current_thread() is not threading.main_thread():
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        map_on_threads(fail_elsewhere, range(2), 2)
