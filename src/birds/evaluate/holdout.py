"""The images to test on, which of them a run has in effect seen, and a run's answers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from birds.core.cache import Cache
from birds.core.errors import BadImageError, RequestError, some_of
from birds.core.images import hash_file
from birds.core.parallel import parallel_map
from birds.core.project import Project
from birds.curate.groups import find_groups
from birds.datasets.crops import Crop
from birds.datasets.freshness import is_behind, mention_changes
from birds.datasets.layouts.layout import Layout
from birds.datasets.layouts.reader import open_layout
from birds.datasets.manifest import read_dataset
from birds.datasets.species import known_aliases
from birds.evaluate.pictures import picture_features
from birds.split.components import components
from birds.split.rules import SHOWCASE, TEST
from birds.train.runs import Run
from birds.train.samples import Floats


@dataclass(frozen=True, slots=True)
class HeldImage:
    source: str  # Its name for a reader.
    label: str  # The class's name today.
    hash: str
    original: Path
    cut: Path | None = None  # Its crop in the dataset.


@dataclass(frozen=True)
class Holdout:
    title: str
    images: list[HeldImage]
    showcase: list[HeldImage]  # Shown, and never scored.
    group: dict[str, str]  # Today's, by hash, for these images and all in the catalog.
    current_name: Callable[[str], str]
    crop: Crop | None = None  # Of the `cut` files.
    as_is: bool = False
    skipped: dict[str, str] = field(default_factory=dict)

    def seen_groups(self, runs: Iterable[Run]) -> set[str]:
        return {self.group[key] for run in runs for key in run.seen if key in self.group}

    def file(self, image: HeldImage, run: Run) -> Path:
        """A dataset that has been cut anew since must not change what the run is shown."""
        return image.cut if image.cut and self.crop == run.record.crop else image.original

    def classes(self, run: Run) -> list[str]:
        """A run's classes as they are called today. Those merged since count as one."""
        return list(dict.fromkeys(map(self.current_name, run.classes)))

    def merged(self, run: Run, probabilities: Floats) -> Floats:
        """Probabilities, along the last axis, over `classes(run)`."""
        joins = np.array(list(map(self.current_name, run.classes)))[:, None] == self.classes(run)
        return probabilities @ joins

    def answers(self, run: Run, images: list[HeldImage], cache: Cache) -> dict[HeldImage, Floats]:
        """Merged probabilities for each image that can be read."""
        paths = [self.file(image, run) for image in images]
        batches = picture_features(run.network, paths, run.record.crop, cache, self.skipped)
        found: dict[Path, Floats] = {}
        for batch, features in batches:
            found |= zip(batch, self.merged(run, run.head.probabilities(features)), strict=True)
        return {one: found[path] for one, path in zip(images, paths, strict=True) if path in found}


@contextmanager
def open_holdout(
    project: Project, runs: list[Run], data: str | Path | None = None
) -> Iterator[Holdout]:
    """The project's test set, or the labelled folder, archive or table `data`."""
    _check_known(project, runs)
    if data is None:
        yield _from_dataset(project)
        return
    path = Path(data).expanduser()
    with open_layout(path) as layout:
        yield _from_folder(project, path, layout)


def _check_known(project: Project, runs: list[Run]) -> None:
    originals = project.catalog.originals().keys()
    for run in runs:
        if strangers := run.seen - originals:
            raise RequestError(
                f"{run.name} learnt from {len(strangers):,} images that this project does not "
                "hold, so their copies cannot be kept out of the score. Use the project that "
                "trained it, with --data for other images."
            )


def class_namer(project: Project) -> Callable[[str], str]:
    names = project.catalog.class_names()
    known: dict[str, str] = {}

    def current_name(name: str) -> str:
        if name not in known:
            found = map(project.catalog.find_class, (name, *known_aliases(name)))
            known[name] = next((names[number] for number in found if number is not None), name)
        return known[name]

    return current_name


def _from_dataset(project: Project) -> Holdout:
    dataset, originals = read_dataset(project.dataset_folder), project.catalog.originals()
    current_name = class_namer(project)
    if is_behind(project.catalog, project.catalog.all_entries()):
        mention_changes(dataset)

    def held(split: str) -> list[HeldImage]:
        return [
            HeldImage(
                file.source,
                current_name(file.label),
                file.hash,
                project.original_path(originals[file.hash]),
                dataset.folder / file.path,
            )
            for file in dataset.split(split)
        ]

    if not dataset.split(TEST):
        raise RequestError("The dataset has no test images. Name a labelled folder with --data.")
    group, title = find_groups(project).of_image, "the project's test set"
    return Holdout(
        title, held(TEST), held(SHOWCASE), group, current_name, dataset.crop, dataset.as_is
    )


def _from_folder(project: Project, folder: Path, layout: Layout) -> Holdout:
    """Of a folder that is split already, only the test part is taken."""
    layout.require_labels(folder)
    current_name = class_namer(project)
    labelled = [file for file in layout.files if file.label and file.split != SHOWCASE]
    tests = [file for file in labelled if file.split == TEST]
    if not labelled:
        raise RequestError(f"The images in {folder} have no classes to test against.")
    skipped = {str(folder / source): reason for source, reason in layout.skipped.items()}
    files, images, ties = tests or labelled, [], []
    for file, key in zip(
        files, parallel_map(hash_file, [file.path for file in files]), strict=True
    ):
        if isinstance(key, BadImageError):
            skipped[str(file.path)] = key.reason
        else:
            images.append(HeldImage(file.source, current_name(file.label or ""), key, file.path))
            ties.append((key, file.tie))
    group = _outside_groups(project, images, ties)
    title = f"the test part of {folder}" if 0 < len(tests) < len(labelled) else str(folder)
    return Holdout(title, images, [], group, current_name, skipped=skipped)


def _outside_groups(
    project: Project, images: list[HeldImage], ties: list[tuple[str, str]]
) -> dict[str, str]:
    """A table's `group` column ties its files to each other, and to the catalog's of that name."""
    group = find_groups(project, {image.hash: image.original for image in images}).of_image
    known = project.catalog.db.execute("SELECT hash, tie FROM entries")
    named = [(key, f"tie {tie}") for key, tie in (*ties, *known) if tie]
    return components([*group, *(name for _, name in named)], [*group.items(), *named])


def no_shared_class(holdout: Holdout, run: Run) -> RequestError:
    labels = sorted({image.label for image in holdout.images})
    return RequestError(
        f"{run.name} knows none of the classes of {holdout.title} ({some_of(labels)}). "
        f"It knows {some_of(run.classes)}."
    )
