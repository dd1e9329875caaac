"""Telling the user early how long a long job will take."""

import logging
import time
from collections.abc import Callable

logger = logging.getLogger(__name__)

MEASURING_SECONDS = 3.0
LONG_SECONDS = 20.0


class Estimate:
    """Times the first steps of a job, and speaks once if all of them will take long."""

    def __init__(self, steps: int, message: Callable[[float], str]) -> None:
        self._steps, self._message = steps, message
        self._started: float | None = None
        self._done = 0
        self._settled = False

    def step(self) -> None:
        if self._started is None:  # The first step pays for compiling, so it is not timed.
            self._started = time.monotonic()
            return
        self._done += 1
        elapsed = time.monotonic() - self._started
        if elapsed >= MEASURING_SECONDS and not self._settled:
            self._settled = True
            seconds = elapsed / self._done * self._steps
            if seconds >= LONG_SECONDS:
                logger.info(self._message(seconds))


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} seconds" if seconds >= 1.5 else "a second"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"
