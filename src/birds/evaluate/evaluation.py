"""`birds evaluate`: test a run on images that it has not seen, and write the report."""

from dataclasses import replace
from pathlib import Path

from birds.core.cache import open_cache
from birds.core.files import digest
from birds.core.project import ProjectPath, open_project
from birds.core.tables import write_table
from birds.evaluate import metrics
from birds.evaluate.curation_effect import curation_effect
from birds.evaluate.holdout import Holdout, open_holdout
from birds.evaluate.report import write_report
from birds.evaluate.scoring import Scoring, score_run
from birds.evaluate.summary import Evaluation
from birds.train.runs import Run, find_run


def evaluate_run(
    project: ProjectPath, run: str | None = None, *, data: str | Path | None = None, note: str = ""
) -> Evaluation:
    """Test `run`, by default the newest, on the project's test set or on the folder `data`.

    `note` is shown at the top of the report.
    """
    with open_project(project) as opened, open_cache(opened.features_file) as cache:
        found = find_run(opened, run)
        with open_holdout(opened, [found], data) as holdout:
            scoring = score_run(found, holdout, cache)
            suffix = f"-{digest(str(Path(data).resolve()))[:8]}" if data else ""
            result = _summary(found, holdout, scoring, suffix)
            if data is None:
                result = replace(result, curation=curation_effect(opened, found, holdout, cache))
            _write_answers(result.answers, scoring)
            write_report(result, found, holdout, scoring, note)
    return result


def _summary(run: Run, holdout: Holdout, scoring: Scoring, suffix: str) -> Evaluation:
    unseen, with_leaks = scoring.unseen, scoring.with_leaks
    result = Evaluation(
        run=run.name,
        images=len(unseen),
        groups=len(set(unseen.groups)),
        accuracy=unseen.accuracy,
        interval=unseen.interval,
        images_with_leaks=len(with_leaks),
        accuracy_with_leaks=with_leaks.accuracy,
        interval_with_leaks=with_leaks.interval,
        unknown_classes=scoring.unknown_classes,
        skipped=holdout.skipped,
        report=run.folder / f"report{suffix}.html",
        answers=run.folder / f"answers{suffix}.csv",
    )
    if not unseen:
        return result
    chances, labels = unseen.probabilities, unseen.labels
    per_class = metrics.class_scores(metrics.confusion_matrix(chances, labels), scoring.classes)
    return replace(
        result,
        log_loss=metrics.log_loss(chances, labels),
        balanced_accuracy=metrics.balanced_accuracy(per_class),
        top5_accuracy=metrics.top_accuracy(chances, labels, 5),
        calibration_error=metrics.calibration_error(metrics.confidence_bins(chances, labels)),
        classes=per_class,
    )


def _write_answers(path: Path, scoring: Scoring) -> None:
    rows = (
        (
            row.image.source,
            row.image.label,
            scoring.classes[row.predicted],
            round(float(row.probabilities.max()), 6),
            row.group,
            leaked,
        )
        for answers, leaked in ((scoring.unseen, "no"), (scoring.leaked, "yes"))
        for row in answers.rows
    )
    write_table(path, ("source", "label", "predicted", "confidence", "group", "leaked"), rows)
