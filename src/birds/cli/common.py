"""What all commands share: `--project`, `--json`, the closing summary and exit codes."""

import contextlib
import dataclasses
import errno
import functools
import inspect
import json
import os
import sqlite3
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from birds.core.errors import BirdsError

ProjectOption = Annotated[
    Path | None,
    typer.Option(
        "--project",
        "-p",
        metavar="FOLDER",
        help="The project. [default: BIRDS_PROJECT, else ./birds-project]",
    ),
]
SeedOption = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")
]
_JSON_PARAMETER = inspect.Parameter(
    "as_json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")],
)
_RAY_PARAMETER = inspect.Parameter(
    "ray",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Do the work on each image on this Ray cluster."),
    ],
)


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How a command ended."""

    result: Any  # A dataclass or a dict, for --json.
    summary: Sequence[str]
    next_step: str = ""
    exit_code: int = 0


def as_command(function: Callable[..., Outcome], *, spreads: bool = False) -> Callable[..., None]:
    """Give a command `--json`, print its outcome, and turn any failure into a message.

    One that `spreads` its work gets `--ray` too.
    """

    @functools.wraps(function)
    def command(*, as_json: bool, ray: str | None = None, **options: Any) -> None:
        try:
            # Whatever a library prints must stay out of the result.
            with contextlib.redirect_stdout(sys.stderr), _cluster(ray):
                outcome = function(**options)
        except (Exception, KeyboardInterrupt) as error:
            if os.environ.get("BIRDS_DEBUG"):
                raise
            message, code = _explain(error)
            print(f"Error: {_printable(message)}", file=sys.stderr)
            outcome = Outcome({"error": message}, [], exit_code=code)
        try:
            _print(outcome, as_json, options.get("project"))
            sys.stdout.flush()
        except BrokenPipeError:  # As after `| head`. Typer would exit with 1, which means leaks.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(outcome.exit_code)

    signature = inspect.signature(function)
    parameters = [*signature.parameters.values(), *[_RAY_PARAMETER] * spreads, _JSON_PARAMETER]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


def _cluster(address: str | None) -> contextlib.AbstractContextManager[None]:
    from birds.core.cluster import ray_cluster

    return ray_cluster(address)


def columns(rows: Iterable[Sequence[object]]) -> list[str]:
    """Rows as aligned lines of a summary."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def _print(outcome: Outcome, as_json: bool, project: Path | None) -> None:
    if as_json:
        print(json.dumps(outcome.result, default=_plain))
        return
    for line in outcome.summary:
        print(_printable(line))
    if outcome.next_step:
        where = f' -p "{project}"' if project and outcome.next_step.startswith("birds ") else ""
        print(_printable(f"Next: {outcome.next_step}{where}"))


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)


def _printable(text: str) -> str:
    """File names and text from the web must not steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)


def _explain(error: BaseException) -> tuple[str, int]:
    if isinstance(error, BirdsError):
        return str(error), error.exit_code
    if isinstance(error, KeyboardInterrupt):
        return "Stopped. Run the command again to go on from here.", 3
    if _is_full_disk(error):
        return "The disk is full. Free some space and run the command again.", 3
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs and run the command again.", 3
    if isinstance(error, sqlite3.Error):
        return f"The catalog or a cache cannot be used: {error}. Check the disk and its space.", 3
    if isinstance(error, OSError):
        return f"{error}. Mend that and run the command again.", 3
    return f"A fault in birds: {error!r}. Set BIRDS_DEBUG=1 for details, and please report it.", 3


def _is_full_disk(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
