"""Writing the dataset for use elsewhere, in one step, and over nothing but an earlier export."""

import json
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from birds.core.errors import RequestError, unknown_name
from birds.core.files import atomic_file, atomic_folder, content_hash, recover_folder
from birds.core.outputs import output_path
from birds.core.parallel import parallel_map
from birds.core.project import Project, ProjectPath, open_project
from birds.datasets.export_formats import DATASET_FORMATS, zip_seal
from birds.datasets.freshness import check_current
from birds.datasets.manifest import EXPORT_FILE, ORIGINAL, read_whole_dataset
from birds.split.rules import SHOWCASE

FORMAT_VERSION = 1
OTHER_NAMES = {"imagefolder": "huggingface", "hf": "huggingface", "wds": "webdataset"}
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class ExportedDataset:
    format: str
    path: Path
    version: str
    splits: dict[str, int]  # Files, variants included.
    unknown_licences: int  # Photos that may not be the user's to pass on.


def export_dataset(
    project: ProjectPath, kind: str, out: str | Path | None = None
) -> ExportedDataset:
    """Write the dataset as `zip`, `huggingface` or `webdataset`, by default into `exports/`."""
    kind = OTHER_NAMES.get(kind.lower(), kind.lower())
    if kind not in DATASET_FORMATS:
        raise unknown_name("format", kind, DATASET_FORMATS)
    with open_project(project) as opened:
        dataset = read_whole_dataset(opened.dataset_folder)
        check_current(opened.catalog, dataset)
        path = _destination(opened, kind, out)
        if path.exists() and not _is_replaceable(path):
            raise RequestError(
                f"{path} holds something that birds did not write. Name another with --out."
            )
        with (atomic_file if kind == "zip" else atomic_folder)(path) as draft:
            DATASET_FORMATS[kind](dataset, draft)
            if draft.is_dir():
                record = {"format": FORMAT_VERSION, "files": _contents(draft)}
                (draft / EXPORT_FILE).write_text(json.dumps(record), encoding="utf-8")
    photos = (file for file in dataset.files if file.variant == ORIGINAL and file.split != SHOWCASE)
    splits = dict(Counter(file.split for file in dataset.files))
    return ExportedDataset(kind, path, dataset.version, splits, sum(not f.licence for f in photos))


def _destination(project: Project, kind: str, out: str | Path | None) -> Path:
    """A folder that is in use gets the export inside it."""
    name = "dataset.zip" if kind == "zip" else f"dataset-{kind}"
    path = (output_path(out, "--out") if out else project.root / "exports" / name).resolve()
    if path.is_relative_to(project.dataset_folder.resolve()):
        raise RequestError("The next build replaces dataset/. Give --out a place outside it.")
    if kind == "zip":
        return path if path.suffix.lower() == ".zip" or path.is_file() else path / name
    if path.is_file() or path.suffix.lower() in (".zip", ".tar"):
        raise RequestError(f"An export as {kind} is a folder, and --out names a file.")
    in_use = path.is_dir() and (path == Path.cwd().resolve() or any(path.iterdir()))
    if out and in_use and not (path / EXPORT_FILE).exists():
        path /= name
    recover_folder(path)
    return path


def _is_replaceable(path: Path) -> bool:
    """Whether nothing would be lost that birds did not write there."""
    try:
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return archive.comment == zip_seal(archive)
        if not any(path.iterdir()):
            return True
        written = json.loads((path / EXPORT_FILE).read_bytes())["files"]
        return bool(_contents(path).items() <= written.items())
    except (zipfile.BadZipFile, OSError, ValueError, LookupError, TypeError, AttributeError):
        return False


def _contents(folder: Path) -> dict[str, str]:
    """The hash of every file, except the record itself and what a file browser leaves."""
    files = [path for path in folder.rglob("*") if not path.is_dir()]
    files = [path for path in files if path != folder / EXPORT_FILE and path.name not in _LITTER]
    hashes = parallel_map(lambda path: content_hash(path.read_bytes()), files, chunk=64)
    names = (path.relative_to(folder).as_posix() for path in files)
    return dict(sorted(zip(names, hashes, strict=True)))
