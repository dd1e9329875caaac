"""The review page, and the search for doubtful labels, on a large made-up collection.

python -m benchmarks.curation_scale [IMAGES]
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from birds.core.catalog import Provenance
from birds.core.files import digest
from birds.core.project import open_project
from birds.curate.arrivals import store_original
from birds.curate.flags import LABEL, doubt, replace_flags
from birds.curate.review.server import ReviewServer
from birds.curate.suspects import find_suspects
from tests.curate.chromium import Page, start_chromium
from tests.support import encoded, picture

CLASSES, FEATURES = 100, 768


@contextmanager
def timed(name):
    start = time.perf_counter()
    yield
    print(f"{name:44}{time.perf_counter() - start:.2f} s", flush=True)


def fill(root, count):
    """Links to a few 2-megapixel files stand in for the photos. A tenth are flagged."""
    with open_project(root, create=True) as project, project.catalog.db:
        catalog, flags = project.catalog, {}
        files = [store_original(project, encoded(picture(seed, 1600, 1200))) for seed in range(8)]
        classes = [catalog.class_id(f"class {number}") for number in range(CLASSES)]
        for number in range(count):
            file = files[number % len(files)]
            image = replace(file, hash=digest(number))
            project.original_path(image).parent.mkdir(exist_ok=True)
            os.link(project.original_path(file), project.original_path(image))
            met = Provenance(f"https://photos.example/{image.hash}/large.jpg", "urls")
            catalog.add(image, classes[number % CLASSES], met)
            if number % 10 == 0:
                flags[image.hash] = [doubt(LABEL, number / count, "made up", "class 1")]
        replace_flags(catalog, [LABEL], flags)
    return len(flags)


def time_review(root, flagged):
    with ReviewServer(root, 0) as server, start_chromium() as browser:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with timed("Open the page, to 10 pictures"):
            page = Page(browser, server.url)
            page.wait_until(lambda: page.pictures_shown() >= 10)
        time.sleep(2)
        with timed("Reject one, until it is saved and drawn"):
            page.press("x", until="Rejected 1 photo")
        with timed(f"Keep {flagged:,} at once"):
            page.press("aak", until=f"Kept {flagged:,} photos")
        with timed("Undo that"):
            page.press("u", until=f"Undone for {flagged:,} photos")
        with timed("Open a class, to 10 pictures"):
            page.open_view("class/class 1")
            page.wait_until(lambda: page.pictures_shown() >= 10)
        server.shutdown()


def time_suspects(count):
    random = np.random.default_rng(0)
    classes = np.arange(count) % CLASSES
    features = random.standard_normal((count, FEATURES), np.float32)
    features += random.standard_normal((CLASSES, FEATURES), np.float32)[classes]
    with timed(f"Judge {count:,} rows of features"):
        find_suspects(features, list(map(str, classes)), list(map(str, range(count))))


if __name__ == "__main__":
    images = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
    with tempfile.TemporaryDirectory() as folder:
        time_review(Path(folder), fill(Path(folder), images))
    time_suspects(images)
