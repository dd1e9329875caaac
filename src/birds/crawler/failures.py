"""Why a request failed, in a few fixed words, and whether another try could help."""

import email.utils
import errno
import time
from http import HTTPStatus

import aiohttp

NOT_A_URL = "not an http or https address"
PRIVATE = "leads to a private address"
UNKNOWN_HOST = "host not found"
NO_CONNECTION = "cannot connect"
TOO_SLOW = "timed out"
CUT_OFF = "cut off in transfer"
REDIRECT_LOOP = "too many redirects"
UNREACHABLE = frozenset({UNKNOWN_HOST, NO_CONNECTION})

_PASSING_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504})
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class FetchError(Exception):
    """`passing` failures are tried again, after `wait` seconds if the server named a time."""

    def __init__(
        self, reason: str, *, passing: bool = False, status: int = 0, wait: float | None = None
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.passing = passing
        self.status = status
        self.wait = wait


def status_failure(status: int, retry_after: str | None) -> FetchError:
    reason = f"HTTP {status} {_PHRASES.get(status, '')}".strip()
    passing = status in _PASSING_STATUSES
    return FetchError(reason, passing=passing, status=status, wait=_seconds(retry_after))


def transport_failure(error: Exception) -> FetchError:
    match error:
        case TimeoutError():
            return FetchError(TOO_SLOW)
        case aiohttp.ClientConnectorDNSError():
            return FetchError(UNKNOWN_HOST, passing=True)
        case aiohttp.ClientSSLError():
            return FetchError("bad certificate or TLS")
        case aiohttp.ClientConnectorError() if error.errno == errno.EACCES:
            return FetchError(PRIVATE)
        case aiohttp.ClientConnectorError():
            return FetchError(NO_CONNECTION, passing=True)
        case aiohttp.ClientPayloadError() | aiohttp.ClientConnectionError():
            return FetchError(CUT_OFF, passing=True)
        case ValueError():
            return FetchError(NOT_A_URL)
    return FetchError("not a valid HTTP reply")


def _seconds(retry_after: str | None) -> float | None:
    """Retry-After is a number of seconds or a date."""
    text = (retry_after or "").strip()
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    date = email.utils.parsedate_tz(text)
    try:
        return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
    except (OverflowError, ValueError):
        return None
