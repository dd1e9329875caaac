"""The sources by name. Each is imported when used, so that only Google needs Selenium."""

import importlib
from collections.abc import Iterable

from birds.core.errors import unknown_name
from birds.crawler.sources.base import Source

SOURCES = {
    "google": "Google",
    "bing": "Bing",
    "inaturalist": "INaturalist",
    "gbif": "Gbif",
    "commons": "Commons",
}


def source_names(given: Iterable[str]) -> list[str]:
    names = [name.strip().lower() for text in given for name in text.split(",") if name.strip()]
    for name in names:
        if name not in SOURCES:
            raise unknown_name("source", name, SOURCES)
    return list(dict.fromkeys(names))


def source_type(name: str) -> type[Source]:
    module = importlib.import_module(f"birds.crawler.sources.{name}")
    return getattr(module, SOURCES[name])
