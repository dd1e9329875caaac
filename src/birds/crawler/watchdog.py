"""A process that ends the browser when birds has ended, even if birds was killed outright.

Run as `python watchdog.py DRIVER_PID SCRATCH_FOLDER`. It acts when its standard input closes.
"""

import contextlib
import shutil
import sys

import psutil


def end_all(driver: psutil.Process) -> None:
    with contextlib.suppress(psutil.Error):
        driver.suspend()  # Or it could start a browser between the listing and the kill.
        for process in [*driver.children(recursive=True), driver]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def main() -> None:
    with contextlib.suppress(psutil.Error):
        driver = psutil.Process(int(sys.argv[1]))
        sys.stdin.buffer.read()
        end_all(driver)
    shutil.rmtree(sys.argv[2], ignore_errors=True)


if __name__ == "__main__":
    main()
