"""A written `dataset/`: its manifest of files, and how it was made."""

import json
from dataclasses import asdict, dataclass, fields
from operator import attrgetter
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.files import write_atomically
from birds.core.tables import read_table, write_table
from birds.datasets.crops import Crop

FORMAT_VERSION = 1
ORIGINAL = "original"
MANIFEST_FILE = "manifest.csv"
DESCRIPTION_FILE = "dataset.json"
ATTRIBUTION_FILE = "attribution.csv"
CARD_FILE = "README.md"
OWN_FILES = (MANIFEST_FILE, DESCRIPTION_FILE, ATTRIBUTION_FILE, CARD_FILE)
# Only in exports.
EXPORT_FILE = "export.json"
METADATA_FILE = "metadata.jsonl"


@dataclass(frozen=True, slots=True)
class DatasetFile:
    """One row of the manifest."""

    path: str  # Relative to the dataset, with forward slashes.
    split: str  # train, val, test or showcase
    label: str
    group: str
    variant: str
    source: str
    page: str
    author: str
    licence: str
    hash: str  # Of the original that the file was cut from.


COLUMNS = tuple(field.name for field in fields(DatasetFile))


@dataclass(frozen=True)
class Dataset:
    folder: Path
    version: str  # Changes whenever a file, label, group or split does.
    crop: Crop
    classes: list[str]
    as_is: bool
    files: list[DatasetFile]

    def split(self, name: str) -> list[DatasetFile]:
        return [file for file in self.files if file.split == name]

    def describe_in(self, folder: Path) -> None:
        """Write the manifest and the description."""
        write_table(folder / MANIFEST_FILE, COLUMNS, map(attrgetter(*COLUMNS), self.files))
        description = {
            "format": FORMAT_VERSION,
            "version": self.version,
            "crop": asdict(self.crop),
            "classes": self.classes,
            "as_is": self.as_is,
        }
        write_atomically(folder / DESCRIPTION_FILE, json.dumps(description, indent=2))


def read_dataset(folder: Path) -> Dataset:
    """Open a dataset that `build-dataset` wrote."""
    if not (folder / DESCRIPTION_FILE).exists():
        raise RequestError("The project has no dataset yet. Run 'birds build-dataset' first.")
    about = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    if about["format"] > FORMAT_VERSION:
        raise RequestError(f"{folder} was made by a newer birds. Upgrade to open it.")
    files = read_manifest(folder / MANIFEST_FILE)
    crop = Crop(**about["crop"])
    return Dataset(folder, about["version"], crop, about["classes"], about["as_is"], files)


def read_whole_dataset(folder: Path) -> Dataset:
    """`read_dataset`, for work that needs every file to be there."""
    dataset = read_dataset(folder)
    for file in dataset.files:
        if not (folder / file.path).is_file():
            raise RequestError(f"{folder / file.path} is missing. Run 'birds build-dataset'.")
    return dataset


def read_manifest(path: Path) -> list[DatasetFile]:
    rows = read_table(path, dict.fromkeys(COLUMNS, ()), required=COLUMNS)
    return [DatasetFile(**row.cells) for row in rows]
