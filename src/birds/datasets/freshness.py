"""Whether `dataset/` still agrees with the catalog that it was built from."""

import logging
from collections.abc import Iterable

from birds.core.catalog import Catalog, Entry
from birds.core.errors import RequestError, some_of
from birds.core.files import digest
from birds.datasets.crops import Crop
from birds.datasets.manifest import ORIGINAL, Dataset
from birds.datasets.variants import DEFAULT_PRESET, PRESETS

log = logging.getLogger(__name__)

_BUILT_FROM = "dataset.built_from"


def note_built(catalog: Catalog, entries: Iterable[Entry]) -> None:
    with catalog.db:
        catalog.remember(_BUILT_FROM, _stamp(entries))


def is_behind(catalog: Catalog, entries: Iterable[Entry]) -> bool:
    """Whether photos, classes or decisions have changed since the last build."""
    return bool(catalog.setting(_BUILT_FROM) != _stamp(entries))


def check_current(catalog: Catalog, dataset: Dataset) -> None:
    """A dataset to learn from or pass on may lack new photos, but not ignore a decision."""
    entries = catalog.all_entries()
    if not is_behind(catalog, entries):
        return
    if overruled := _overruled(catalog, entries, dataset):
        raise RequestError(
            "dataset/ still holds photos that have since been rejected, dropped or given another "
            f"class name: {some_of(overruled, 3)}. Run '{rebuild_command(dataset)}' first."
        )
    mention_changes(dataset)


def mention_changes(dataset: Dataset) -> None:
    command = rebuild_command(dataset)
    log.warning(f"dataset/ lacks the project's latest changes. '{command}' takes them in.")


def rebuild_command(dataset: Dataset) -> str:
    """The command that builds again in the same way."""
    made = {file.variant for file in dataset.files} - {ORIGINAL}
    preset = next((name for name, names in PRESETS.items() if set(names) == made), DEFAULT_PRESET)
    options = {
        "--as-is": dataset.as_is,
        f"--size {dataset.crop.size}": dataset.crop.size != Crop().size,
        f"--crop {dataset.crop.mode}": dataset.crop.mode != Crop().mode,
        f"--variants {preset}": preset != DEFAULT_PRESET and not dataset.as_is,
    }
    return " ".join(["birds build-dataset", *(option for option, used in options.items() if used)])


def _overruled(catalog: Catalog, entries: list[Entry], dataset: Dataset) -> list[str]:
    if dataset.as_is:  # Decisions on single photos do not apply, but those on classes do.
        names = catalog.class_names()
        dropped = {names[number] for number in catalog.dropped_classes()}
        wanted = {(e.image.hash, e.given_label) for e in entries if e.given_label not in dropped}
    else:
        wanted = {(e.image.hash, e.label) for e in entries if e.wanted}
    return sorted({file.source for file in dataset.files if (file.hash, file.label) not in wanted})


def _stamp(entries: Iterable[Entry]) -> str:
    return digest([(e.image.hash, e.label, e.verdict, repr(e.provenance)) for e in entries])
