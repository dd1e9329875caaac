"""Runs the browser's driver, and ends both when birds has ended, even if it was killed outright.

`python watchdog.py SCRATCH_FOLDER DRIVER ARGUMENT...` acts when its standard input closes.
"""

import contextlib
import shutil
import sys
from subprocess import DEVNULL

import psutil


def end_all(driver: psutil.Popen) -> None:
    with contextlib.suppress(psutil.Error):
        driver.suspend()  # Or it could start a browser between the listing and the kill.
        while browser := [part for part in driver.children(recursive=True) if _is_alive(part)]:
            for part in browser:
                with contextlib.suppress(psutil.NoSuchProcess):
                    part.kill()
    with contextlib.suppress(psutil.Error):
        driver.kill()
        driver.wait()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def main() -> None:
    scratch, *command = sys.argv[1:]
    try:
        driver = psutil.Popen(command, stdin=DEVNULL)
        sys.stdin.buffer.read()
        end_all(driver)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
