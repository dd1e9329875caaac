"""The event loop and the connection pools beneath the client. Every socket is checked here."""

import asyncio
import errno
import functools
import gc
import os
import socket
import ssl
import sys
import threading
import urllib.request
from collections.abc import Callable, Coroutine
from concurrent import futures
from importlib import metadata
from typing import Any, TypeVar

import aiohttp
import certifi
from yarl import URL

from birds.crawler.failures import PRIVATE, FetchError
from birds.crawler.reach import ANYWHERE, Reach, addresses_of

AGENT = "birds"
_OPEN_FILES = 8192

Result = TypeVar("Result")


def contact() -> str:
    """How site operators can reach the user, if the user has said."""
    given = os.environ.get("BIRDS_CONTACT", "")
    return "".join(char for char in given if " " <= char <= "~" and char not in "()").strip()


def user_agent() -> str:
    about = "; ".join(filter(None, [contact(), "bot that collects photos for a dataset"]))
    return f"{AGENT}/{metadata.version('birds')} ({about}) aiohttp/{aiohttp.__version__}"


class Connections:
    """The loop has a thread of its own, so that Ctrl-C is prompt and notebooks can call it."""

    def __init__(self) -> None:
        _allow_many_sockets()
        # Thousands of waiting transfers make each collection slow, and it finds almost nothing.
        self._collection = gc.get_threshold()
        gc.set_threshold(50_000, *self._collection[1:])
        self._pools: dict[Reach, aiohttp.ClientSession] = {}
        self._proxies = urllib.request.getproxies()
        self._routes: dict[tuple[str, str, Reach], str | None] = {}
        if sys.platform == "win32":  # Notebooks choose another loop, which starts no processes.
            self.loop = asyncio.ProactorEventLoop()
        else:
            self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_LookupThreads())
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        # In short waits, because Windows delivers Ctrl-C only between them.
        while not futures.wait([future], timeout=0.2).done:
            pass
        return future.result()

    def close(self) -> None:
        self.wait(self._stop_all())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        gc.set_threshold(*self._collection)

    async def get(self, url: URL, reach: Reach, headers: dict[str, str]) -> aiohttp.ClientResponse:
        proxy = await self._proxy_for(url, reach) if url.scheme in self._proxies else None
        pool = self._pool(ANYWHERE if proxy else reach)
        tls = _tls() if url.scheme == "https" else True
        return await pool.get(url, headers=headers, proxy=proxy, ssl=tls, allow_redirects=False)

    async def _proxy_for(self, url: URL, reach: Reach) -> str | None:
        """A proxy makes the connection itself, so the best check left is our own lookup."""
        host = url.raw_host or ""
        route = (url.scheme, host, reach)
        if route not in self._routes:
            addresses = await asyncio.to_thread(addresses_of, host)
            if not all(map(reach.allows, addresses)):
                raise FetchError(PRIVATE)
            local = any(address.startswith(("127.", "::1")) for address in addresses)
            direct = local or await asyncio.to_thread(urllib.request.proxy_bypass, host)
            proxy = self._proxies[url.scheme]
            self._routes[route] = None if direct else proxy if "//" in proxy else f"http://{proxy}"
        return self._routes[route]

    def _pool(self, reach: Reach) -> aiohttp.ClientSession:
        """One pool for each reach, so that a kept connection is never lent to a narrower one."""
        if reach not in self._pools:
            connector = aiohttp.TCPConnector(
                limit=0,
                ttl_dns_cache=300,
                keepalive_timeout=5,
                resolver=aiohttp.ThreadedResolver(),
                socket_factory=functools.partial(_checked_socket, reach),
            )
            self._pools[reach] = aiohttp.ClientSession(
                connector=connector,
                headers={"User-Agent": user_agent()},
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                max_field_size=65536,
            )
        return self._pools[reach]

    async def _stop_all(self) -> None:
        # Once is not enough: a task that is cancelled while it starts a process goes on to wait
        # for pipes that were never connected.
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait([asyncio.gather(*others, return_exceptions=True)], timeout=0.5)
        for pool in self._pools.values():
            await pool.close()


def _checked_socket(reach: Reach, target: aiohttp.AddrInfoType) -> socket.socket:
    """Called with the very address that is connected to next, whatever name led to it."""
    family, kind, protocol, _, address = target
    if not reach.allows(str(address[0])):
        raise OSError(errno.EACCES, PRIVATE)
    return socket.socket(family, kind, protocol)


@functools.cache
def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _allow_many_sockets() -> None:
    """macOS starts a process with room for only 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            wanted = min(hard, _OPEN_FILES) if hard >= 0 else _OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _LookupThreads(futures.ThreadPoolExecutor):
    """A name lookup cannot be interrupted, so it gets a thread that exit does not wait for."""

    def submit(
        self, function: Callable[..., Result], /, *arguments: Any, **options: Any
    ) -> futures.Future[Result]:
        future: futures.Future[Result] = futures.Future()

        def work() -> None:
            try:
                future.set_result(function(*arguments, **options))
            except Exception as error:
                future.set_exception(error)

        future.set_running_or_notify_cancel()
        threading.Thread(target=work, daemon=True).start()
        return future
