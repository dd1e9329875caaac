"""The photos that every arm shares, and the files that augmenting makes of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from birds.core.errors import RequestError, some_of
from birds.core.files import digest
from birds.core.images import Pixels
from birds.core.names import name_key
from birds.datasets.crops import Crop
from birds.datasets.manifest import ORIGINAL
from birds.datasets.variants import make_variant
from birds.pipeline.audit_findings import AuditedFile, Findings
from birds.pipeline.experiments.arms import FOLDS
from birds.pipeline.experiments.siblings import find_variants
from birds.split.rules import SHOWCASE
from birds.train.samples import Sample

UNLABELLED = "no label"
REPEAT = "the showcase repeats it"
CONFLICT = "copies have different labels"
VARIANT = "a variant of another file"
TOO_SMALL = f"class has fewer than {FOLDS} groups"

_CROP_BYTES_KEPT = 500_000_000


@dataclass(frozen=True)
class Photos:
    kept: list[AuditedFile]  # In an order that does not depend on the files' names.
    numbers: dict[str, int]  # Of each label's class.
    left_out: dict[str, int]  # Reason to the number of files.
    too_small: list[str]

    @property
    def classes(self) -> list[str]:
        return list({number: label for label, number in self.numbers.items()}.values())


@dataclass(frozen=True, slots=True)
class File:
    """A photo's crop, or a variant of it."""

    photo: int
    origin: AuditedFile
    variant: str
    sample: Sample


def class_numbers(labels: Iterable[str]) -> dict[str, int]:
    """Each label's number, in sorted order. Spellings of one name share theirs."""
    keys = {label: name_key(label) for label in sorted(set(labels))}
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.values()))}
    return {label: numbers[key] for label, key in keys.items()}


def collect_photos(findings: Findings) -> Photos:
    """One file of each set of variants. Web copies all stay, and any given split is ignored."""
    files = sorted(findings.files, key=lambda file: file.hash)
    elsewhere = {file.hash for file in files if file.split != SHOWCASE}
    variants = find_variants({f.hash: f.path for f in files if f.label}, findings.copies)

    def reason(file: AuditedFile) -> str:
        faults = {
            UNLABELLED: not file.label,
            REPEAT: file.split == SHOWCASE and file.hash in elsewhere,
            CONFLICT: file.group in findings.conflicting,
            VARIANT: file.hash in variants,
        }
        return next((fault for fault, found in faults.items() if found), "")

    left_out = Counter(filter(None, map(reason, files)))
    usable = [file for file in files if not reason(file)]
    too_small = _small_classes(usable)
    kept = [file for file in usable if file.label not in too_small]
    left_out += Counter({TOO_SMALL: len(usable) - len(kept)})
    photos = Photos(kept, class_numbers(f.label for f in kept), dict(left_out), sorted(too_small))
    if len(photos.classes) < 2:
        reasons = "".join(f" Left out {count:,}: {why}." for why, count in left_out.items())
        few = f" Too small: {some_of(photos.too_small)}." if too_small else ""
        raise RequestError(
            f"The experiment needs two classes with {FOLDS} different photos each, in a folder "
            f"for each class.{reasons}{few}"
        )
    return photos


def _small_classes(files: Sequence[AuditedFile]) -> set[str]:
    numbers, groups = class_numbers(file.label for file in files), defaultdict(set)
    for file in files:
        groups[numbers[file.label]].add(file.scene)
    return {label for label, number in numbers.items() if len(groups[number]) < FOLDS}


def augment(photos: Photos, variants: Sequence[str], crop: Crop, seed: int) -> list[File]:
    """Each photo and its variants. They are made on demand, and never written."""
    cropped = lru_cache(_CROP_BYTES_KEPT // (3 * crop.size**2))(crop.load)

    def load(origin: AuditedFile, variant: str, name: str) -> Pixels:
        pixels = cropped(origin.path)
        return pixels if variant == ORIGINAL else make_variant(pixels, variant, name, seed)

    files, met = [], Counter[str]()
    for number, origin in enumerate(photos.kept):
        met[origin.hash] += 1  # Identical downloads each get random tones of their own.
        plain, name = f"{origin.hash}-{crop.mode}", f"{origin.hash}/{met[origin.hash]}"
        for variant in (ORIGINAL, *variants):
            key = plain if variant == ORIGINAL else digest([plain, name, variant, seed])
            label = photos.numbers[origin.label]
            sample = Sample(key, partial(load, origin, variant, name), label, origin.scene)
            files.append(File(number, origin, variant, sample))
    return files
