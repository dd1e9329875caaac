"""What an evaluation finds."""

from dataclasses import dataclass, field
from pathlib import Path

from birds.evaluate.curation_effect import CurationEffect
from birds.evaluate.metrics import ClassScore


@dataclass(frozen=True)
class Evaluation:
    """Scores leave out leaked images unless they say `with_leaks`; with none left they are None."""

    run: str
    images: int
    groups: int
    accuracy: float | None
    interval: tuple[float, float] | None
    images_with_leaks: int
    accuracy_with_leaks: float | None
    interval_with_leaks: tuple[float, float] | None
    unknown_classes: dict[str, int]  # Left out, because the run never learnt them.
    skipped: dict[str, str]
    report: Path
    answers: Path  # A CSV file with a row for each test image.
    log_loss: float | None = None
    balanced_accuracy: float | None = None
    top5_accuracy: float | None = None
    calibration_error: float | None = None
    classes: list[ClassScore] = field(default_factory=list)
    curation: CurationEffect | None = None  # None for other data than the project's test set.
