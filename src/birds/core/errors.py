"""Errors whose message is written for the user."""

import difflib
from collections.abc import Iterable


class BirdsError(Exception):
    """Says what is wrong and what to do about it."""

    exit_code = 3


class RequestError(BirdsError):
    """The request cannot work as it stands."""

    exit_code = 2


class UnfinishedError(BirdsError):
    """The request was sound, but something outside it stopped the work."""


class BadImageError(RequestError):
    """One file is not a usable picture. Batch work records `reason` and goes on."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name = name
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class UnreadableError(BadImageError):
    """The file named `name` could not be opened, whatever it holds."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> RequestError:
    """The error for a name outside a closed set, with the nearest spelling."""
    choices = list(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return RequestError(f"There is no {kind} '{name}'.{hint} Choose from: {some_of(choices, 30)}.")


def some_of(names: Iterable[str], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
