"""A project folder: where things lie in it, and the lock that lets one command change it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from birds.core.catalog import Catalog, Original
from birds.core.cluster import workers_write
from birds.core.errors import RequestError, UnfinishedError
from birds.core.files import recover_folder
from birds.core.outputs import output_path

CATALOG_FILE = "catalog.sqlite"
_OWN_FOLDERS = ("originals", "cache", "dataset", "runs")

ProjectPath = str | Path | None


@dataclass(frozen=True)
class ProjectFiles:
    """Where things lie in a project. Unlike the catalog, this can be sent to another process."""

    root: Path

    @property
    def dataset_folder(self) -> Path:
        return self.root / "dataset"

    @property
    def runs_folder(self) -> Path:
        return self.root / "runs"

    @property
    def cache_folder(self) -> Path:
        """Everything in here can be computed again."""
        return self.root / "cache"

    @property
    def features_file(self) -> Path:
        return self.cache_folder / "features.sqlite"

    @property
    def copies_file(self) -> Path:
        return self.cache_folder / "copies.sqlite"

    def original_path(self, image: Original) -> Path:
        return self.root.joinpath("originals", image.hash[:2], f"{image.hash}.{image.extension}")


@dataclass(frozen=True)
class Project(ProjectFiles):
    catalog: Catalog

    @property
    def files(self) -> ProjectFiles:
        return ProjectFiles(self.root)


def project_root(path: ProjectPath, default: str = "birds-project") -> Path:
    """The folder meant: the one given, else `BIRDS_PROJECT`, else `default`."""
    return Path(path or os.environ.get("BIRDS_PROJECT") or default).expanduser().absolute()


@contextmanager
def open_project(
    path: ProjectPath, *, create: bool = False, lock: bool = True
) -> Iterator[Project]:
    """Open a project. Only work that changes nothing may go without the lock."""
    root = project_root(path)
    if not (root / CATALOG_FILE).exists():
        if not create:
            raise RequestError(
                f"There is no project at {root}. Start one with 'birds crawl' or 'birds import', "
                "or name another with --project."
            )
        _claim(root)
    with ExitStack() as stack:
        if lock:
            stack.enter_context(_locked(root))
            recover_folder(root / "dataset")
        stack.enter_context(workers_write(root / "cache"))
        catalog = Catalog(root / CATALOG_FILE)
        stack.enter_context(closing(catalog.db))
        yield Project(root, catalog)


def _claim(root: Path) -> None:
    if root.exists() and not root.is_dir():
        raise RequestError(f"{root} is a file. Name a folder with --project.")
    for name in _OWN_FOLDERS:
        if (root / name).exists():
            raise RequestError(
                f"{root} is not a project, and making it one would overwrite its '{name}'. "
                "Name a new or empty folder with --project."
            )
    output_path(root, "--project").mkdir(parents=True, exist_ok=True)


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    # One lock object for each project, so that a pipeline can hold it across its stages.
    lock = FileLock(root.resolve() / ".lock", is_singleton=True)
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise UnfinishedError(
            f"Another birds command is working on {root}. Run this one when that has ended."
        ) from error
    try:
        yield
    finally:
        lock.release()
