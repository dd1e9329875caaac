"""What the crawler's tests share."""

import csv
import time

from birds.core.project import open_project
from birds.crawler.crawl import CrawlRequest, crawl


def collect(project, **request):
    return crawl(project, CrawlRequest(**request))


def entries(project):
    with open_project(project, lock=False) as opened:
        return opened.catalog.entries()


def origins(project):
    return [entry.provenance for entry in entries(project)]


def url_list(folder, urls, label="bird"):
    path = folder / "urls.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("url", "label"), *((url, label) for url in urls)])
    return path


def failures(result):
    with result.failures_file.open(encoding="utf-8") as file:
        return {row["url"].rpartition("/")[2]: row["reason"] for row in csv.DictReader(file)}


def wait_until(condition, process=None):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end, "it never happened"
        assert process is None or process.poll() is None, process.stderr.read()
        time.sleep(0.02)
