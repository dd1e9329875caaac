"""A dataset as it was found: each picture with its label, split, group and credit."""

from dataclasses import dataclass, field
from pathlib import Path

from birds.core.errors import RequestError, unknown_name

LABEL_SOURCES = FOLDERS, SUBFOLDERS, NAMES, TABLE = ("folders", "subfolders", "names", "table")
LAYOUTS = """birds reads these layouts, in a folder or in a zip or tar archive:
  <class>/photo.jpg
  <train, val or test>/<class>/photo.jpg, or <class>/<train, val or test>/photo.jpg
  cat.12.jpg, with the class in each file's name
  a CSV or TSV table with the columns path and label, and optionally split and group"""


@dataclass(frozen=True)
class LayoutOptions:
    """Needed only where a dataset can be read in more than one way."""

    labels: str | None = None  # One of LABEL_SOURCES.
    label_column: str | None = None

    def __post_init__(self) -> None:
        if self.labels and self.labels not in LABEL_SOURCES:
            raise unknown_name("source of labels", self.labels, LABEL_SOURCES)
        if self.label_column and self.labels not in (None, TABLE):
            raise RequestError(f"--label-column is for a table, not for --labels {self.labels}.")

    @property
    def wants_table(self) -> bool:
        return self.labels == TABLE or bool(self.label_column)

    @property
    def ignores_tables(self) -> bool:
        """For the labels. Their splits, groups and credits still count."""
        return self.labels in (FOLDERS, SUBFOLDERS, NAMES)


@dataclass(frozen=True, slots=True)
class LabelledFile:
    path: Path
    source: str  # The path inside the folder or archive, with forward slashes.
    label: str | None = None
    split: str = ""  # train, val, test, showcase, or empty for none
    tie: str = ""  # Files with the same tie are one group.
    page: str = ""
    author: str = ""
    licence: str = ""
    url: str = ""  # Where it was downloaded from.
    variant: bool = False  # birds made it from another file of this dataset.


@dataclass(frozen=True)
class Layout:
    files: list[LabelledFile]
    split_folders: dict[str, str] = field(default_factory=dict)  # Folder or table to its split.
    skipped: dict[str, str] = field(default_factory=dict)  # Source to reason.
    others: dict[str, Path] = field(default_factory=dict)  # Files that are no pictures.
    notes: list[str] = field(default_factory=list)  # How it was read, where that is not plain.
    doubt: str = ""  # Why the files have no labels, and what to do about it.

    def require_labels(self, name: object) -> None:
        if not any(file.label for file in self.files):
            why = self.doubt or (
                "Nothing shows which class an image has. If this is the folder of one class, "
                f"name the folder around it. {LAYOUTS}"
            )
            raise RequestError(f"{name}: {why}")
