"""The `birds` command. Its modules import heavy libraries only inside a command."""

import io
import logging
import sys

import typer

from birds.cli.common import as_command

COMMANDS = {}

app = typer.Typer(
    help="From labelled photos to a clean dataset and a classifier whose test score can be "
    "believed. Try 'birds demo'.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name, function in COMMANDS.items():
    app.command(name)(as_command(function))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("birds")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    app(prog_name="birds")
