"""A process that checks and stores pictures: `python -m birds.crawler.store_worker PROJECT`.

It reads each file as a four-byte length and the bytes, answers with a line of JSON, and ends
when its input does.
"""

import json
import signal
import sys
from pathlib import Path

from birds.core.errors import BadImageError
from birds.core.parallel import keep_freed_memory
from birds.core.project import ProjectFiles
from birds.curate.arrivals import store_original


def store(project: ProjectFiles, data: bytes) -> dict[str, object]:
    try:
        image = store_original(project, data)
    except BadImageError as error:
        is_page = data[:200].lstrip().lower().startswith((b"<!doctype html", b"<html"))
        return {"reason": "an HTML page, not an image" if is_page else error.reason}
    except MemoryError:
        return {"reason": "too large for the memory"}
    except OSError as error:
        return {"os_error": [error.errno, error.strerror, error.filename]}
    return {"image": [image.hash, image.extension, image.width, image.height]}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The crawl decides when to stop.
    keep_freed_memory()
    files, answers = sys.stdin.buffer, sys.stdout.buffer
    project = ProjectFiles(Path(sys.argv[1]))
    answers.write(b"ready\n")
    answers.flush()
    while header := files.read(4):
        size = int.from_bytes(header)
        if len(data := files.read(size)) < size:
            return
        answers.write(json.dumps(store(project, data)).encode() + b"\n")
        answers.flush()


if __name__ == "__main__":
    main()
