"""Where a photo is fetched and stored: on this machine, or on the nodes of a Ray cluster."""

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from yarl import URL

from birds.core.catalog import Original
from birds.core.cluster import Cluster, Needs, cluster_failure
from birds.core.errors import BirdsError
from birds.crawler.connections import Connections, contact
from birds.crawler.failures import UNREACHABLE, FetchError
from birds.crawler.pacing import MAX_TRANSFERS
from birds.crawler.storing import Storing
from birds.crawler.transfer import Arrived, CarrierLostError, Terms, carry

Reply = Arrived[Original | str] | URL  # Text is the reason why the body is no image.

_RESTARTS = 20


class LocalCarrier:
    """Lives on the loop of its connections."""

    def __init__(self, connections: Connections, project_root: Path) -> None:
        self._connections = connections
        self._storing = Storing(project_root)

    def expect(self, files: int) -> None:
        self._storing.expect(files)

    async def __call__(self, url: URL, terms: Terms, seconds: float) -> Reply:
        return await carry(self._connections, self._storing.store, url, terms, seconds)


class _NodeCarrier:
    """A `LocalCarrier` as a Ray actor. Foreseen errors come back as values."""

    def __init__(self, needs: Needs, project_root: Path, user_contact: str) -> None:
        os.environ["BIRDS_CONTACT"] = user_contact
        self._needs = needs
        self._connections = Connections()
        self._local = LocalCarrier(self._connections, project_root)

    async def ready(self) -> BirdsError | None:
        try:
            self._needs.check()
        except BirdsError as error:
            return error
        return None

    async def carry(self, url: URL, terms: Terms, seconds: float) -> Reply | Exception:
        async def work() -> Reply:
            self._needs.check()  # Ray may have moved this actor since it was ready.
            self._local.expect(1)
            return await self._local(url, terms, seconds)

        try:
            running = asyncio.run_coroutine_threadsafe(work(), self._connections.loop)
            return await asyncio.wrap_future(running)
        except (FetchError, BirdsError, OSError) as error:
            return error


@dataclass
class _Node:
    actor: Any
    starting: asyncio.Task[None] | None = None
    requests: int = 0


class ClusterCarrier:
    """Lives on the client's loop. Each request goes to the node that has fewest."""

    def __init__(self, cluster: Cluster, project_root: Path, here: LocalCarrier) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        self._here = here
        self._errors = cluster.ray.exceptions
        alive = [node for node in cluster.ray.nodes() if node["Alive"]]
        actor = cluster.ray.remote(_NodeCarrier)
        self._nodes = [
            _Node(
                actor.options(
                    num_cpus=0,
                    max_restarts=_RESTARTS,
                    max_concurrency=MAX_TRANSFERS,
                    scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True),
                ).remote(cluster.needs, project_root, contact())
            )
            for node in [node for node in alive if node["Resources"].get("CPU")] or alive
        ]

    def expect(self, files: int) -> None:
        for node in self._nodes:
            node.starting = node.starting or asyncio.create_task(self._start(node))

    async def __call__(self, url: URL, terms: Terms, seconds: float) -> Reply:
        node = await self._least_busy()
        try:
            return await self._on(node, url, terms, seconds)
        except FetchError as error:
            if error.reason not in UNREACHABLE:
                raise
        # The fault may be the node's. The host has seen no request, so this is still its turn.
        self._here.expect(1)
        reply = await self._here(url, terms, seconds)
        node.requests += 1  # For good, or a node that fails at once would always be least busy.
        return reply

    async def _on(self, node: _Node, url: URL, terms: Terms, seconds: float) -> Reply:
        node.requests += 1
        started = node.starting
        try:
            # The client has checked the URL already, and its checker cannot travel.
            reply = await node.actor.carry.remote(url, replace(terms, check_url=None), seconds)
        except self._errors.RayActorError as error:
            # Not Ray but the client sends it again, or it would go out of its host's turn.
            if node.starting is started:
                node.starting = asyncio.create_task(self._start(node))
            raise CarrierLostError from error
        except self._errors.RayError as error:
            raise cluster_failure(error) from error
        finally:
            node.requests -= 1
        if isinstance(reply, Exception):
            raise reply
        return reply

    async def _least_busy(self) -> _Node:
        starts = [node.starting for node in self._nodes if node.starting]
        for start in starts:
            if start.done():
                start.result()
        if ready := [node for node in self._nodes if node.starting and node.starting.done()]:
            return min(ready, key=lambda node: node.requests)
        await asyncio.wait(starts, return_when=asyncio.FIRST_COMPLETED)
        raise CarrierLostError  # The request's turn has passed meanwhile.

    async def _start(self, node: _Node) -> None:
        try:
            refusal = await node.actor.ready.options(max_task_retries=-1).remote()
        except self._errors.RayError as error:
            raise cluster_failure(error) from error
        if refusal:
            raise refusal
