"""The table of "Common Swiss Birds" (Caminada, FHNW, 2022), as published."""

from dataclasses import dataclass

PUBLISHED_FILES = {"train": 4000, "val": 1000, "test": 1222}


@dataclass(frozen=True)
class Scores:
    train: float
    val: float
    test: float


@dataclass(frozen=True)
class PublishedRow:
    model: str
    scores: Scores
    fine_tuned: bool = False
    fits_cpu: bool = False  # Whether two cores finish it within about a quarter of an hour.


ROWS = {
    row.model: row
    for row in (
        PublishedRow("base-cnn", Scores(0.986, 0.867, 0.739), fits_cpu=True),
        PublishedRow("resnet50", Scores(0.987, 0.954, 0.918), fine_tuned=True),
        PublishedRow("efficientnetv2l", Scores(0.976, 0.970, 0.950), fits_cpu=True),
        PublishedRow(
            "mobilenetv3-mini", Scores(0.993, 0.968, 0.909), fine_tuned=True, fits_cpu=True
        ),
        PublishedRow("vgg16", Scores(0.999, 0.964, 0.921), fine_tuned=True),
        PublishedRow("vgg16-original-head", Scores(0.999, 0.923, 0.880)),
        PublishedRow("vgg16-scratch", Scores(0.998, 0.905, 0.791)),
    )
}
