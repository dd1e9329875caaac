"""The `birds` command. Its modules import heavy libraries only inside a command."""

import io
import json
import logging
import sys
from collections.abc import Callable

import typer

from birds.cli import (
    audit,
    build,
    collect,
    crawl,
    curate,
    evaluate,
    experiment,
    export,
    models,
    predict,
    run,
    stats,
    train,
)
from birds.cli.common import Outcome, as_command

COMMANDS: dict[str, Callable[..., Outcome]] = {
    "demo": run.demo,
    "run": run.run,
    "crawl": crawl.crawl,
    "import": collect.import_images,
    "status": collect.status,
    "stats": stats.stats,
    "curate": curate.curate,
    "review": curate.review,
    "classes": curate.classes,
    "build-dataset": build.build_dataset,
    "audit": audit.audit,
    "models": models.models,
    "train": train.train,
    "evaluate": evaluate.evaluate,
    "compare": evaluate.compare,
    "predict": predict.predict,
    "explain": predict.explain,
    "similar": predict.similar,
    "export": export.export,
}
SPREADING = {
    *("run", "crawl", "import", "curate", "build-dataset"),
    *("audit", "train", "evaluate", "predict"),
}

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
    app.command(name)(as_command(function, spreads=name in SPREADING))
app.add_typer(experiment.app, name="experiment")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("birds")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app(prog_name="birds")
    except SystemExit as end:
        # Typer has reported a wrong option itself, before any command could honour --json.
        if "--json" in sys.argv and (describe := getattr(end.__context__, "format_message", None)):
            print(json.dumps({"error": describe()}))
        raise
