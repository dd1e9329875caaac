"""From a folder of web originals to a tested model, beside the study's recipe."""

import os
import sys
from pathlib import Path

import cv2
import numpy as np

from benchmarks.copies_sets import swiss_photos
from benchmarks.speed.measure import birds, brief, measure, row, table
from benchmarks.speed.photo_sets import fresh_folder, save_large
from birds.core.files import atomic_folder

RECIPE = Path(__file__).with_name("recipe.py")


def web_originals(data: Path, work: Path) -> tuple[Path, Path]:
    """Each distinct Swiss photograph, enlarged. One in five is kept from both tools."""
    root = work / "photos" / "web-originals"
    if not root.exists():
        with atomic_folder(root) as draft:
            photos = [*swiss_photos(data, "tuning"), *swiss_photos(data, "held-out")]
            for number, (label, photo) in enumerate(sorted(photos, key=lambda one: one[0])):
                folder = draft / ("given" if number % 5 else "unseen") / label
                folder.mkdir(parents=True, exist_ok=True)
                wide = cv2.copyMakeBorder(np.asarray(photo), 0, 0, 37, 37, cv2.BORDER_REFLECT)
                save_large(wide[..., ::-1], folder / f"{number}.jpg")
    return root / "given", root / "unseen"


def run(options) -> None:
    given, unseen = web_originals(options.data, options.work)
    scratch = fresh_folder(options.work / "scratch")
    os.environ.update(BIRDS_CACHE=str(scratch / "cache"), BIRDS_PROJECT=str(scratch / "project"))
    steps = [
        birds("import_images", "import", given),
        birds("build_dataset", "build-dataset"),
        birds("train_model", "train"),
        birds("evaluate_run", "evaluate"),
    ]
    ours = birds("evaluate_run", "evaluate", "--data", unseen).result
    study = measure(sys.executable, RECIPE, given, scratch / "study", unseen)
    seconds, theirs = sum(step.seconds for step in steps), study.seconds - study.result["scoring"]
    title = f"{steps[0].result['imported']} web originals to a tested model"
    table(title, "", "Seconds", "Peak GB", f"Accuracy on {ours['images_with_leaks']} other photos")
    parts = " + ".join(brief(step.seconds) for step in steps)
    peak = max(step.gigabytes for step in steps)
    row("birds", f"{brief(seconds)} ({parts})", f"{peak:.1f}", f"{ours['accuracy_with_leaks']:.3f}")
    row(
        f"The study's recipe, {study.result['epochs']} epochs",
        f"{brief(theirs)} ({theirs / seconds:.1f}x)",
        f"{study.gigabytes:.1f}",
        f"{study.result['accuracy']:.3f}",
    )
