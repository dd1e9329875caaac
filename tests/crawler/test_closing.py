import asyncio

import pytest

from birds.crawler.connections import Connections
from birds.crawler.storing import Storing


@pytest.mark.parametrize("turns", range(6))
def test_a_crawl_can_end_at_any_moment_of_a_workers_start(tmp_path, turns):
    connections = Connections()

    async def tasks_left():
        Storing(tmp_path).expect(1)
        for _ in range(turns):
            await asyncio.sleep(0)
        async with asyncio.timeout(10):
            await connections._stop_all()
        return len(asyncio.all_tasks()) - 1

    try:
        assert connections.wait(tasks_left()) == 0
    finally:
        connections.close()
