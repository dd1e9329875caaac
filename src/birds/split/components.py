"""Joining things that are tied together, directly or through others."""

from collections.abc import Iterable


def components(items: Iterable[str], ties: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Map each item to the least item that it is connected with."""
    parent = {item: item for item in items}

    def root(item: str) -> str:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for first, second in ties:
        least, other = sorted((root(first), root(second)))
        parent[other] = least
    return {item: root(item) for item in parent}
