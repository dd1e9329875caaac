"""Timing whole processes, and printing tables."""

import contextlib
import json
import os
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float  # The peak of the process and its children together.
    output: str
    call_seconds: float = 0.0  # Of the Python call inside a command.

    @property
    def result(self) -> dict:
        return json.loads(self.output)


def measure(*command: object) -> Timing:
    os.sync()  # Or this process would pay for writing the last one's files.
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(min(0.5, 0.03 + (time.perf_counter() - start) / 10)):
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=log)
        threading.Thread(target=watch, daemon=True).start()
        _, status = os.waitpid(process.pid, 0)
        seconds = time.perf_counter() - start
        ended.set()
        output.seek(0)
        log.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{log.read()[-2000:]}")
        return Timing(seconds, peak / 1e9, output.read())


def birds(call: str, *arguments: object) -> Timing:
    """One command, and inside it the public function `call`."""
    with tempfile.NamedTemporaryFile("r") as note:
        probe = Path(__file__).with_name("probe.py")
        whole = measure(sys.executable, "-P", probe, call, note.name, *arguments, "--json")
        return Timing(whole.seconds, whole.gigabytes, whole.output, float(note.read()))


def forget(folder: Path) -> None:
    """Drop its files from the disk's cache, which would hold a small set and not a large one."""
    os.sync()
    for parent, _, names in os.walk(folder):
        for name in names:
            with open(os.path.join(parent, name), "rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def table(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def brief(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 20 else f"{seconds:.1f}"
