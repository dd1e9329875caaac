"""`birds experiment leakage` and `birds experiment study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, SeedOption, as_command, columns, counted
from birds.cli.train import EpochsOption, FineTuneOption, RecipeOption, WeightsOption

if TYPE_CHECKING:
    from birds.pipeline.experiments.results import ArmResult, Leakage, Study, StudyRow

OutOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER",
        help="For the results. [default: in the project, or for DIR in ./birds-experiments]",
    ),
]
SizeOption = Annotated[int, typer.Option(metavar="PIXELS", help="The side of each crop.")]


def leakage(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="Labelled photos. [default: the project's]"),
    ] = None,
    model: Annotated[
        str, typer.Option("--model", metavar="MODEL", help="One of 'birds models'.")
    ] = "resnet50",
    weights: WeightsOption = None,
    recipe: RecipeOption = "default",
    fine_tune: FineTuneOption = False,
    epochs: EpochsOption = None,
    size: SizeOption = 224,
    variants: Annotated[
        str, typer.Option(metavar="PRESET", help="How photos are augmented: study or mild.")
    ] = "study",
    folds: Annotated[
        int, typer.Option(metavar="N", help="Run only the first N of the five folds.")
    ] = 5,
    seed: SeedOption = 0,
    out: OutOption = None,
    project: ProjectOption = None,
) -> Outcome:
    """Compare what four ways of splitting claim with the truth."""
    from birds.pipeline.experiments.leakage import LeakageOptions, leakage_experiment

    options = LeakageOptions(
        model, weights, recipe.lower(), fine_tune, epochs, size, variants.lower(), folds, seed, out
    )
    result = leakage_experiment(folder, options, project=project)
    return Outcome(result, _leakage_summary(result))


def study(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The Swiss set, or another with train and test.")
    ],
    row: Annotated[
        list[str] | None,
        typer.Option(
            "--row",
            "--rows",
            metavar="MODELS",
            help="The rows to run, or all. [default: all on a GPU, else those that fit a CPU]",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Average over seeds 0 to N - 1.")] = 1,
    head_only: Annotated[
        bool, typer.Option("--head-only", help="Leave out fine-tuning, which is the slow phase.")
    ] = False,
    weights: WeightsOption = None,
    size: SizeOption = 224,
    epochs: EpochsOption = None,
    out: OutOption = None,
    project: ProjectOption = None,
) -> Outcome:
    """Rerun the Swiss study's table, and score unseen photos too."""
    from birds.pipeline.experiments.study import StudyOptions, study_experiment
    from birds.pipeline.experiments.study_rows import ROWS

    names = ",".join(row or ()).lower().replace(",", " ").split()
    rows = tuple(ROWS if "all" in names else dict.fromkeys(names))
    options = StudyOptions(rows, seeds, head_only, weights, size, epochs, out)
    result = study_experiment(folder, options, project=project)
    return Outcome(result, _study_summary(result))


app = typer.Typer(
    help="Measure what leaks do to a score.", no_args_is_help=True, rich_markup_mode=None
)
app.command("leakage")(as_command(leakage))
app.command("study")(as_command(study))


def _leakage_summary(result: "Leakage") -> list[str]:
    header = ("arm", "val leak", "test leak", "val", "test", "true", "val - true", "test - true")
    return [
        f"{counted(result.photos, 'photo')} in {counted(result.groups, 'group')} and "
        f"{len(result.classes)} classes; {result.model}, {counted(result.folds, 'fold')}.",
        *(f"Left out {counted(count, 'file')}: {why}." for why, count in result.left_out.items()),
        *_skipped(result.skipped),
        *columns([header, *map(_arm_cells, result.arms)]),
        "Gaps are in points, with 95% intervals. Early stopping flatters validation even "
        "without a leak.",
        f"Report, with CSV and JSON beside it: {result.report}",
    ]


def _arm_cells(arm: "ArmResult") -> list[str]:
    shares = (arm.val_leak, arm.test_leak, arm.val_accuracy, arm.test_accuracy, arm.true_accuracy)
    gaps = (
        "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(
            *(100 * one for one in (gap, *arm.intervals[name]))
        )
        for name, gap in (("val_gap", arm.val_gap), ("test_gap", arm.test_gap))
    )
    return [arm.name, *(f"{share:.1%}" for share in shares), *gaps]


def _study_summary(result: "Study") -> list[str]:
    files = result.files
    return [
        f"Files: {files['train']:,} for training, {files['val']:,} for validation and "
        f"{files['test']:,} for testing, of which {files['unseen']:,} show unseen photos.",
        *_skipped(result.skipped),
        *columns([("model", "train", "val", "test", "unseen", ""), *map(_row_cells, result.rows)]),
        "The published figures are in brackets.",
        f"Report, with CSV and JSON beside it: {result.report}",
    ]


def _row_cells(row: "StudyRow") -> list[str]:
    ours = (row.train_accuracy, row.val_accuracy, row.test_accuracy, row.unseen_accuracy)
    *cells, unseen = ("-".center(5) if value is None else f"{value:.3f}" for value in ours)
    published = (row.published.train, row.published.val, row.published.test)
    pairs = (f"{cell} ({figure:.3f})" for cell, figure in zip(cells, published, strict=True))
    done = counted(len(row.seeds), "seed") + (", head only" if row.head_only else "")
    return [row.model, *pairs, unseen, f"not run: {row.not_run}" if row.not_run else done]


def _skipped(reasons: dict[str, str]) -> list[str]:
    return [f"Skipped {counted(len(reasons), 'file')} (--json says why)."] if reasons else []
