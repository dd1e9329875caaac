"""Opening anyone's dataset: a folder, an archive or a table of labels."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.images import starts_like_image
from birds.core.tables import read_text
from birds.datasets.layouts.archives import ARCHIVE_SUFFIX, SHARD, Unpacker, is_archive
from birds.datasets.layouts.folder_labels import read_folders
from birds.datasets.layouts.found_tables import apply_found_tables
from birds.datasets.layouts.layout import LAYOUTS, Layout, LayoutOptions
from birds.datasets.layouts.named_table import read_named_table
from birds.datasets.layouts.own_datasets import apply_own_manifests
from birds.datasets.listing import IMAGE_SUFFIX, Listing, list_images

_SAVE_AS_CSV = "is a spreadsheet. Save it as 'CSV UTF-8', and name that file."
_UNPACK = "is an archive that birds cannot open. Unpack it, and name the folder."
_CANNOT_READ = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), _SAVE_AS_CSV),
    **dict.fromkeys((".rar", ".7z", ".zst"), _UNPACK),
}
_ARCHIVE_LEVELS = 2


@contextmanager
def open_layout(path: Path, options: LayoutOptions | None = None) -> Iterator[Layout]:
    """Every picture at `path`, with its label and split. Unpacked files last for the block."""
    options = options or LayoutOptions()
    if path.is_file() and (why := _CANNOT_READ.get(path.suffix.lower())):
        raise RequestError(f"{path} {why}")
    if path.is_file() and not is_archive(path):
        if starts_like_image(path):
            raise RequestError(f"{path} is a single image. {LAYOUTS}")
        yield read_named_table(path, options)
        return
    with tempfile.TemporaryDirectory(prefix="birds-") as scratch:
        listing = _list_contents(path, Path(scratch))
        if not listing.images:
            raise RequestError(f"There are no images in {path}. {LAYOUTS}")
        layout = apply_own_manifests(_apply_class_files(read_folders(listing, options.labels)))
        yield apply_found_tables(layout, options)


def _apply_class_files(layout: Layout) -> Layout:
    """WebDataset keeps the label of `1.jpg` in `1.cls`."""
    beside = {file.source: IMAGE_SUFFIX.sub(".cls", file.source) for file in layout.files}
    if not layout.others.keys() >= set(beside.values()):
        return layout
    labels = {name: read_text(layout.others[name], name).strip() for name in beside.values()}
    files = [replace(file, label=labels[beside[file.source]] or None) for file in layout.files]
    skipped = {source: why for source, why in layout.skipped.items() if source not in labels}
    return replace(layout, files=files, skipped=skipped, notes=[], doubt="")


def _list_contents(path: Path, scratch: Path) -> Listing:
    """Archives inside are opened where they are all there is, each as a folder of its name."""
    if path.is_file():
        listing, unpacker = Listing(), Unpacker(scratch, path.stat().st_size)
        unpacker.unpack(path, str(path), listing)
    else:
        listing = list_images(path)
        unpacker = Unpacker(scratch, sum(f.stat().st_size for f in _archives(listing).values()))
    for _ in range(_ARCHIVE_LEVELS):
        for source, archive in ({} if listing.images else _archives(listing)).items():
            del listing.others[source], listing.skipped[source]
            folder = source if SHARD.fullmatch(source) else ARCHIVE_SUFFIX.sub("", source)
            unpacker.unpack(archive, source, listing, f"{folder}/")
    listing.skipped.update(dict.fromkeys(_archives(listing), "an archive; import it by itself"))
    return listing


def _archives(listing: Listing) -> dict[str, Path]:
    return {name: path for name, path in listing.others.items() if ARCHIVE_SUFFIX.search(name)}
