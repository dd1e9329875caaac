"""Writing `dataset/`: crops, variants, the manifest, the credits and the card."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from birds.core.catalog import Entry
from birds.core.files import atomic_folder, write_atomically
from birds.core.images import load_image
from birds.core.names import folder_names
from birds.core.tables import write_table
from birds.core.workers import Workers
from birds.datasets.card import UNKNOWN, dataset_card
from birds.datasets.crop_store import StoredCrop, encode_jpeg
from birds.datasets.manifest import ATTRIBUTION_FILE, CARD_FILE, ORIGINAL, Dataset, DatasetFile
from birds.datasets.variants import make_variant
from birds.split.rules import SHOWCASE, SPLITS, TRAIN


@dataclass(frozen=True, slots=True)
class Placed:
    """A photo with its place in the dataset."""

    entry: Entry
    split: str
    group: str


def list_files(placed: Sequence[Placed], variants: Sequence[str]) -> list[DatasetFile]:
    """The manifest's rows: each photo, and in training its variants."""
    folders = folder_names({photo.entry.label for photo in placed})
    uses: Counter[str] = Counter()
    files = []
    for photo in placed:
        label, image, met = photo.entry.label, photo.entry.image, photo.entry.provenance
        stem = f"{photo.split}/{folders[label]}/{image.hash[:16]}"
        uses[stem] += 1
        stem += f"-{uses[stem]}" if uses[stem] > 1 else ""
        credit = (met.source, met.page, met.author, met.licence, image.hash)
        for variant in (ORIGINAL, *(variants if photo.split == TRAIN else ())):
            path = f"{stem}.jpg" if variant == ORIGINAL else f"{stem}_{variant}.jpg"
            files.append(DatasetFile(path, photo.split, label, photo.group, variant, *credit))
    return sorted(files, key=lambda file: ((*SPLITS, SHOWCASE).index(file.split), file.path))


def write_dataset(dataset: Dataset, crops: Mapping[str, StoredCrop], seed: int) -> None:
    """Replace the dataset's folder in one step: a kill leaves the old one or the new."""
    files_of = defaultdict(list)
    for file in dataset.files:
        files_of[file.hash].append((file.path, file.variant))
    photos = [(image, crops[image].path, files) for image, files in files_of.items()]
    with atomic_folder(dataset.folder) as draft, Workers() as workers:
        for split in (*SPLITS, SHOWCASE):
            for name in folder_names(dataset.classes).values():
                (draft / split / name).mkdir(parents=True)
        for _ in workers.map(partial(_write_photo, draft, seed), photos, "Writing"):
            pass
        write_descriptions(dataset, draft)


def write_descriptions(dataset: Dataset, folder: Path, header: str = "", usage: str = "") -> None:
    """The manifest, the credits and the card. An export adds its `header` and `usage` to that."""
    _write_attribution(folder / ATTRIBUTION_FILE, dataset.files)
    write_atomically(folder / CARD_FILE, header + dataset_card(dataset, usage))
    dataset.describe_in(folder)


def _write_photo(folder: Path, seed: int, photo: tuple[str, Path, list[tuple[str, str]]]) -> None:
    """`photo` is the original's hash, its crop, and the path and variant of each file to write."""
    image, crop_file, files = photo
    crop, pixels = crop_file.read_bytes(), None
    for path, variant in files:
        data = crop
        if variant != ORIGINAL:
            pixels = load_image(crop) if pixels is None else pixels
            data = encode_jpeg(make_variant(pixels, variant, image, seed))
        (folder / path).write_bytes(data)


def _write_attribution(path: Path, files: Sequence[DatasetFile]) -> None:
    rows = (
        (file.path, file.author or UNKNOWN, file.licence or UNKNOWN, file.page, file.source)
        for file in files
        if file.variant == ORIGINAL and file.split != SHOWCASE
    )
    write_table(path, ("path", "author", "licence", "page", "source"), rows)
