"""What the experiments return. The fields are the keys of their JSON."""

from dataclasses import dataclass, field
from pathlib import Path

from birds.pipeline.experiments.study_rows import Scores

Interval = tuple[float, float]


@dataclass(frozen=True)
class ArmResult:
    """Shares from 0 to 1, pooled over the folds. A gap is a claim minus the truth."""

    name: str
    description: str
    val_leak: float
    test_leak: float
    val_accuracy: float
    test_accuracy: float
    true_accuracy: float
    val_gap: float
    test_gap: float
    test_gap_over_birds: float  # This arm's test gap minus the last arm's.
    intervals: dict[str, Interval]  # 95%, for each accuracy and gap above.


@dataclass(frozen=True)
class Leakage:
    arms: list[ArmResult]
    model: str
    recipe: str
    size: int
    variants: list[str]
    seed: int
    folds: int
    classes: list[str]
    files: int
    photos: int  # What is left of the files without those in `left_out`.
    groups: int
    train_files: list[int]  # In each fold, the same for every arm.
    left_out: dict[str, int]  # Reason to the number of files.
    too_small: list[str]
    skipped: dict[str, str]  # Path to reason.
    table: Path
    splits: Path
    chart: Path
    report: Path


@dataclass(frozen=True)
class StudyRow:
    """Accuracies are means over `seeds`, and None for a row that was not run."""

    model: str
    published: Scores
    not_run: str  # The reason; empty for a row that has figures.
    head_only: bool = False  # The study went on to fine-tune, and this run did not.
    seeds: list[int] = field(default_factory=list)
    epochs: list[list[int]] = field(default_factory=list)  # For each seed, of each phase.
    train_accuracy: float | None = None
    val_accuracy: float | None = None
    test_accuracy: float | None = None
    test_by_seed: list[float] = field(default_factory=list)
    unseen_accuracy: float | None = None
    unseen_interval: Interval | None = None


@dataclass(frozen=True)
class Study:
    rows: list[StudyRow]
    files: dict[str, int]  # Of train, val and test, and of the unseen part of test.
    skipped: dict[str, str]
    table: Path
    report: Path
