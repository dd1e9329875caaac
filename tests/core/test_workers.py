import os

from birds.core import workers


def test_work_goes_to_a_helper_and_outlives_it(monkeypatch):
    monkeypatch.setattr(workers, "cpu_count", lambda: 2)
    with workers.Workers() as pool:
        others = set()
        for _ in range(5000):
            others = set(pool.map(eval, ["__import__('os').getpid()"] * 600)) - {os.getpid()}
            if others:
                break
        os.kill(others.pop(), 9)
        assert list(pool.map(abs, range(-600, 0))) == list(range(600, 0, -1))
