"""`birds evaluate` and `birds compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, columns

if TYPE_CHECKING:
    from birds.evaluate.comparison import ComparedRun
    from birds.evaluate.curation_effect import CurationEffect
    from birds.evaluate.summary import Evaluation

RUN_HELP = "A run's name or number, or a model's name. [default: the newest run]"
RunOption = Annotated[str | None, typer.Option("--run", metavar="RUN", help=RUN_HELP)]
DataOption = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Test on this labelled folder, archive or table."),
]
_MOST_SKIPPED = 5


def evaluate(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help=RUN_HELP)] = None,
    data: DataOption = None,
    project: ProjectOption = None,
) -> Outcome:
    """Test a run on images that it has not seen, and write a report."""
    from birds.evaluate.evaluation import evaluate_run

    result = evaluate_run(project, run, data=data)
    return Outcome(result, summary(result), "birds predict PHOTO" if result.images else "")


def summary(result: "Evaluation") -> list[str]:
    if result.images:
        top5 = f"top-5 {result.top5_accuracy:.1%}, " if len(result.classes) > 5 else ""
        lines = [
            f"Accuracy of {result.run}: {_score(result.accuracy, result.interval)} "
            f"on {result.images:,} unseen images in {result.groups:,} groups.",
            f"Balanced {result.balanced_accuracy:.1%}, {top5}log loss {result.log_loss:.3f}.",
        ]
    else:
        lines = [
            f"There is no accuracy to report: {result.run} has seen every test image, or another "
            "from its group. Train again on the present dataset, or test on new photos with --data."
        ]
    if leaked := result.images_with_leaks - result.images:
        score = _score(result.accuracy_with_leaks, result.interval_with_leaks)
        lines.append(f"With the {leaked:,} leaked images: {score} on {result.images_with_leaks:,}.")
    if result.curation:
        lines += _curation_lines(result.curation)
    if result.unknown_classes:
        lines.append(f"Left out, as it never learnt them: {', '.join(result.unknown_classes)}.")
    return [*lines, *skipped_lines(result.skipped), f"Report: {result.report}"]


def _curation_lines(effect: "CurationEffect") -> list[str]:
    lines = [f"Flagged test images, scored like any other: {effect.flagged:,}."] * bool(
        effect.flagged
    )
    if effect.images_without_decisions and (effect.rejected or effect.relabelled):
        score = _score(effect.accuracy_without_decisions, effect.interval_without_decisions)
        lines.append(
            f"After a model's flag, test images rejected: {effect.rejected:,}; relabelled: "
            f"{effect.relabelled:,}. Without those decisions: {score} on "
            f"{effect.images_without_decisions:,}."
        )
    return lines


def compare(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="RUN...", help="[default: all runs]")
    ] = None,
    data: DataOption = None,
    project: ProjectOption = None,
) -> Outcome:
    """Compare runs on the test images that none of them has seen."""
    from birds.evaluate.comparison import compare_runs

    result = compare_runs(project, runs or (), data=data)
    header = ("Run", "Settings", "Size", "Train", "Val", "Test (95% interval)", "With leaks")
    lines = columns([header, *map(_row, result.runs)])
    lines.append(
        f"Test: the {result.images:,} of {result.images_with_leaks:,} test images "
        "from groups that none of these runs has seen."
    )
    for run in result.runs:
        if run.never_learnt:
            names = ", ".join(run.never_learnt)
            lines.append(f"{run.run} never learnt {names}; those images count as its mistakes.")
    return Outcome(result, [*lines, *skipped_lines(result.skipped)], "birds evaluate RUN")


def skipped_lines(skipped: dict[str, str]) -> list[str]:
    lines = [f"Skipped {path}: {reason}." for path, reason in skipped.items()]
    rest = len(lines) - _MOST_SKIPPED
    return lines[:_MOST_SKIPPED] + [f"Skipped {rest:,} more; --json lists them."] * (rest > 0)


def _row(run: "ComparedRun") -> tuple[str, ...]:
    test = "-"
    if run.interval:
        test = f"{run.test_accuracy:.3f} ({run.interval[0]:.3f} to {run.interval[1]:.3f})"
    train, val, with_leaks = (
        f"{share:.3f}" for share in (run.train_accuracy, run.val_accuracy, run.accuracy_with_leaks)
    )
    return run.run, run.settings or "-", f"{run.megabytes:.1f} MB", train, val, test, with_leaks


def _score(accuracy: float | None, interval: tuple[float, float] | None) -> str:
    assert interval
    return f"{accuracy:.1%} (95% interval {interval[0]:.1%} to {interval[1]:.1%})"
