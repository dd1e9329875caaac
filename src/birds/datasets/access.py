"""A project's data from Python: a split as `tf.data.Dataset`, the catalog as a DataFrame."""

from typing import TYPE_CHECKING, Any

from birds.core.errors import RequestError, unknown_name
from birds.core.project import ProjectPath, open_project
from birds.datasets.freshness import check_current
from birds.datasets.layouts.split_names import split_named
from birds.datasets.manifest import ORIGINAL, read_whole_dataset
from birds.split.rules import SHOWCASE, SPLITS, TRAIN

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (
    *("hash", "path", "label", "given_label", "verdict", "width", "height"),
    *("photograph", "group", "split", "given_split"),
    *("source", "origin", "page", "author", "licence"),
)


def tf_dataset(
    project: ProjectPath,
    split: str = TRAIN,
    *,
    batch_size: int | None = 32,
    variants: bool = True,
    seed: int = 0,
) -> Any:
    """Float32 RGB from 0 to 255 with int32 labels, which count along its `class_names`.

    Training is shuffled anew in each epoch. Other splits keep the order of its `file_paths`.
    """
    name = split_named(split)
    if not name:
        raise unknown_name("split", split, (*SPLITS, SHOWCASE))
    if batch_size is not None and batch_size < 1:
        raise RequestError(f"batch_size must be at least 1, or None, not {batch_size}.")
    with open_project(project, lock=False) as opened:
        dataset = read_whole_dataset(opened.dataset_folder)
        check_current(opened.catalog, dataset)
    files = [file for file in dataset.split(name) if variants or file.variant == ORIGINAL]
    numbers = {label: number for number, label in enumerate(dataset.classes)}
    paths = [str(dataset.folder / file.path) for file in files]
    labels = [numbers[file.label] for file in files]
    samples = _pipeline(
        paths, labels, dataset.crop.size, batch_size, seed if name == TRAIN else None
    )
    samples.class_names, samples.file_paths = dataset.classes, paths
    return samples


def _pipeline(
    paths: list[str], labels: list[int], size: int, batch_size: int | None, seed: int | None
) -> Any:
    from birds.backbones.framework import silenced

    with silenced():
        import tensorflow as tf

    def decode(path: Any, label: Any) -> Any:
        # The accurate transform gives the pixels that birds itself trains on.
        pixels = tf.io.decode_jpeg(tf.io.read_file(path), 3, dct_method="INTEGER_ACCURATE")
        return tf.cast(tf.ensure_shape(pixels, (size, size, 3)), tf.float32), label

    samples = tf.data.Dataset.from_tensor_slices((paths, labels))
    if seed is not None:
        samples = samples.shuffle(len(paths), seed)
    samples = samples.map(decode, tf.data.AUTOTUNE)
    return (samples.batch(batch_size) if batch_size else samples).prefetch(tf.data.AUTOTUNE)


def catalog_frame(project: ProjectPath = None) -> "pd.DataFrame":
    """A row for each place where an image was met, rejected ones too. Unknown text is empty."""
    import pandas as pd

    with open_project(project, lock=False) as opened:
        query = "SELECT hash, COALESCE(split_group, ''), COALESCE(split, '') FROM images"
        entries = opened.catalog.all_entries()
        placed = {key: place for key, *place in opened.catalog.db.execute(query)}
        rows = []
        for entry in entries:
            image, met = entry.image, entry.provenance
            path = str(opened.original_path(image))
            labels = (entry.label, entry.given_label, entry.verdict)
            places = (entry.photograph, *placed[image.hash], met.given_split)
            credit = (met.source, met.origin, met.page, met.author, met.licence)
            rows.append((image.hash, path, *labels, image.width, image.height, *places, *credit))
    return pd.DataFrame(rows, columns=list(_COLUMNS))
