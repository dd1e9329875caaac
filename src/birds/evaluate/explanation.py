"""`birds explain`: Grad-CAM overlays as files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from birds.core.errors import BadImageError, RequestError, some_of, unknown_name
from birds.core.files import atomic_file, digest
from birds.core.names import folder_names, name_key
from birds.core.outputs import output_path
from birds.core.project import Project, ProjectPath, open_project
from birds.evaluate.gradcam import attend
from birds.evaluate.holdout import class_namer
from birds.evaluate.pictures import Paths, find_pictures, nothing_usable
from birds.split.rules import SHOWCASE
from birds.train.runs import Run, find_run


@dataclass(frozen=True)
class Explanation:
    path: str
    label: str  # The class that the overlay speaks for.
    confidence: float
    overlay: Path  # The crop, and beside it the crop with its heat map.


@dataclass(frozen=True)
class Explanations:
    run: str
    explanations: list[Explanation]
    skipped: dict[str, str]


def explain(
    project: ProjectPath,
    paths: Paths = (),
    *,
    run: str | None = None,
    label: str | None = None,
    out: str | Path | None = None,
) -> Explanations:
    """Draw what speaks for `label`, by default the predicted class, by default in the showcase."""
    with open_project(project, lock=False) as opened:
        found = find_run(opened, run)
        number = None if label is None else _class_number(opened, found, label)
        files, skipped = find_pictures(paths or _showcase(opened))
    folder = output_path(out, "--out") if out else found.folder / "explain"
    if folder.is_file():
        raise RequestError(f"{folder} is a file. Name a folder with --out.")
    explanations = []
    for path, attention in zip(files, attend(found, files, number), strict=True):
        if isinstance(attention, BadImageError):
            skipped[str(path)] = attention.reason
            continue
        name = found.classes[attention.label]
        overlay = folder / _file_name(path, name)
        with atomic_file(overlay) as draft:
            Image.fromarray(np.hstack([attention.crop, attention.overlay()])).save(
                draft, quality=92
            )
        confidence = float(attention.probabilities[attention.label])
        explanations.append(Explanation(str(path), name, confidence, overlay))
    if not explanations:
        raise nothing_usable(skipped)
    return Explanations(found.name, explanations, skipped)


def _showcase(project: Project) -> Path:
    if not any((project.dataset_folder / SHOWCASE).glob("*/*")):
        raise RequestError("The project has no showcase. Name the pictures to explain.")
    return project.dataset_folder / SHOWCASE


def _class_number(project: Project, run: Run, label: str) -> int:
    current_name = class_namer(project)
    learnt = [name for name in run.classes if name_key(name) == name_key(label)]
    meant = learnt or [name for name in run.classes if current_name(name) == current_name(label)]
    if not meant:
        raise unknown_name("class", label, run.classes)
    if len(meant) > 1:
        raise RequestError(
            f"{run.name} learnt {some_of(meant)} before they were merged. Give --class one of them."
        )
    return run.classes.index(meant[0])


def _file_name(path: Path, label: str) -> str:
    """Pictures of one name in different folders get different overlays."""
    (stem,) = folder_names([f"{path.stem[:40]}-{label[:40]}"]).values()
    return f"{stem}-{digest([str(path.resolve()), label])[:8]}.jpg"
