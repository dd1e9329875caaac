"""A dataset as a zip file, a Hugging Face image folder or WebDataset shards."""

import io
import json
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from birds.core.files import digest
from birds.core.parallel import parallel_map, progress
from birds.datasets.manifest import METADATA_FILE, Dataset, DatasetFile
from birds.datasets.writer import write_descriptions
from birds.split.rules import VAL
from birds.split.splitter import seeded_rank

SHARD_FILES = 5000

_DETAILS = ("label", "group", "variant", "source", "page", "author", "licence")
_HUGGING_FACE_USE = """\
```python
from datasets import load_dataset

splits = load_dataset("path/to/this/folder")
```
"""
_WEBDATASET_USE = """\
```python
from glob import glob

import webdataset

shards = sorted(glob("train-*.tar"))
samples = webdataset.WebDataset(shards, shardshuffle=100).decode("pil").to_tuple("jpg", "cls")
```

`cls` counts from 0 along `classes` in `dataset.json`; `json` holds the label, group and credit.
"""


def write_zip(dataset: Dataset, path: Path) -> None:
    """Members bear no date, so one dataset always gives the same bytes."""
    with zipfile.ZipFile(path, "w") as archive, tempfile.TemporaryDirectory() as texts:

        def add(name: str, file: Path, compression: int) -> None:
            info = zipfile.ZipInfo(name)
            info.external_attr = 0o100644 << 16
            archive.writestr(info, file.read_bytes(), compression)

        write_descriptions(dataset, Path(texts))
        for text in sorted(Path(texts).iterdir()):
            add(text.name, text, zipfile.ZIP_DEFLATED)
        for file in progress(dataset.files, "Exporting"):
            add(file.path, dataset.folder / file.path, zipfile.ZIP_STORED)
        archive.comment = zip_seal(archive)


def zip_seal(archive: zipfile.ZipFile) -> bytes:
    """The comment of a zip file that birds wrote, for as long as nobody changes its members."""
    members = [(info.filename, info.CRC) for info in archive.infolist()]
    return f"birds dataset {digest(members)}".encode()


def write_image_folder(dataset: Dataset, folder: Path) -> None:
    def copy(file: DatasetFile) -> None:
        (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(dataset.folder / file.path, folder / file.path)

    for _ in parallel_map(copy, dataset.files, "Exporting", chunk=64):
        pass
    for split in _splits(dataset):
        with (folder / split / METADATA_FILE).open("w", encoding="utf-8") as metadata:
            for file in dataset.split(split):
                row = {"file_name": file.path.partition("/")[2], **_details(file)}
                metadata.write(json.dumps(row) + "\n")
    header = _front_matter(dataset, "{split}/**", features=_features(dataset))
    write_descriptions(dataset, folder, header, _HUGGING_FACE_USE)


def write_shards(dataset: Dataset, folder: Path) -> None:
    """Files are shuffled, because a reader streams them and can only mix nearby ones."""
    numbers = {label: number for number, label in enumerate(dataset.classes)}
    shards = {}
    for split in _splits(dataset):
        files = sorted(dataset.split(split), key=lambda file: seeded_rank(file.path, 0))
        for number, start in enumerate(range(0, len(files), SHARD_FILES)):
            shards[f"{split}-{number:06}.tar"] = files[start : start + SHARD_FILES]
    for name, files in progress(shards.items(), "Exporting"):
        with tarfile.open(folder / name, "w") as shard:
            for file in files:
                key = file.path.removesuffix(".jpg")
                _add_member(shard, f"{key}.jpg", (dataset.folder / file.path).read_bytes())
                _add_member(shard, f"{key}.cls", str(numbers[file.label]).encode())
                _add_member(shard, f"{key}.json", json.dumps(_details(file)).encode())
    write_descriptions(dataset, folder, _front_matter(dataset, "{split}-*.tar"), _WEBDATASET_USE)


def _add_member(shard: tarfile.TarFile, name: str, content: bytes) -> None:
    info = tarfile.TarInfo(name)
    info.size = len(content)
    shard.addfile(info, io.BytesIO(content))


def _splits(dataset: Dataset) -> list[str]:
    return list(dict.fromkeys(file.split for file in dataset.files))


def _details(file: DatasetFile) -> dict[str, str]:
    return {name: getattr(file, name) for name in _DETAILS}


def _features(dataset: Dataset) -> list[dict[str, object]]:
    types = {"image": "image", **dict.fromkeys(_DETAILS, "string")}
    label = {"class_label": {"names": dataset.classes}}
    return [{"name": name, "dtype": label if name == "label" else t} for name, t in types.items()]


def _front_matter(dataset: Dataset, pattern: str, **settings: object) -> str:
    """The card's YAML header, written as JSON values, which YAML reads.

    Without the listed splits, Hugging Face would guess them from every folder's name, and a class
    called `train` would go into training from all of them.
    """
    data_files = [
        {"split": "validation" if split == VAL else split, "path": pattern.format(split=split)}
        for split in _splits(dataset)
    ]
    config = {"config_name": "default", "data_files": data_files, **settings}
    fields = {"task_categories": ["image-classification"], "configs": [config]}
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
    return f"---\n{''.join(lines)}---\n\n"


DATASET_FORMATS: dict[str, Callable[[Dataset, Path], None]] = {
    "zip": write_zip,
    "huggingface": write_image_folder,
    "webdataset": write_shards,
}
