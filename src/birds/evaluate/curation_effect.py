"""The test score as it would be had no model's flag led to a rejection or a new label."""

from dataclasses import dataclass, replace

from birds.core.cache import Cache
from birds.core.project import Project
from birds.curate.hindsight import read_hindsight
from birds.curate.photographs import photographs
from birds.evaluate.holdout import HeldImage, Holdout
from birds.evaluate.scoring import score_run
from birds.train.runs import Run


@dataclass(frozen=True)
class CurationEffect:
    """Counts of test images. The score, like the main one, leaves out leaked images."""

    flagged: int  # Of any issue, and still in the test set.
    rejected: int  # After a model's flag, as are the relabelled.
    relabelled: int
    images_without_decisions: int
    accuracy_without_decisions: float | None
    interval_without_decisions: tuple[float, float] | None


def curation_effect(project: Project, run: Run, holdout: Holdout, cache: Cache) -> CurationEffect:
    """`holdout` is the project's own test set."""
    catalog, hindsight = project.catalog, read_hindsight(project.catalog)
    entries = catalog.all_entries()
    flagged = {e.image.hash for p in photographs(catalog, entries) if p.flags for e in p.entries}
    given = hindsight.rejected | hindsight.relabelled
    absent = {
        e.image.hash: HeldImage(
            e.provenance.source, "", e.image.hash, project.original_path(e.image)
        )
        for e in entries
        if e.image.hash in given
    }
    for image in holdout.images:
        absent.pop(image.hash, None)
    images = [
        replace(image, label=holdout.current_name(given.get(image.hash, image.label)))
        for image in (*holdout.images, *absent.values())
    ]
    answers = score_run(run, replace(holdout, images=images), cache).unseen
    return CurationEffect(
        sum(image.hash in flagged for image in holdout.images),
        len(hindsight.rejected),
        len(hindsight.relabelled),
        len(answers),
        answers.accuracy,
        answers.interval,
    )
