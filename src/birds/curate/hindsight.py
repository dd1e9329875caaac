"""How decisions that followed a model's flag changed the test set.

Taking out what a model gets wrong makes a test easier, so reports also score without them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field

from birds.core.catalog import REJECTED, Catalog
from birds.curate.photographs import RELABELLED, Photograph
from birds.split.rules import TEST

_SETTING = "curate.hindsight"


@dataclass(frozen=True)
class Hindsight:
    """Test photographs by the hash of their best copy, with the label that each came with."""

    rejected: dict[str, str] = field(default_factory=dict)
    relabelled: dict[str, str] = field(default_factory=dict)


def changed_after_flag(photos: Iterable[Photograph]) -> list[Photograph]:
    """These are given a split even if they are left out, to know which were test photos."""
    return [p for p in photos if p.doubted_by_model and p.state in (REJECTED, RELABELLED)]


def record_hindsight(
    catalog: Catalog, photos: Iterable[Photograph], split_of: Mapping[str, str]
) -> None:
    """Note it as the dataset is built, because decisions may change before it is tested on."""
    tests = [p for p in changed_after_flag(photos) if split_of.get(p.image.hash) == TEST]
    found = (
        {p.image.hash: p.entries[0].given_label for p in tests if p.state == state}
        for state in (REJECTED, RELABELLED)
    )
    catalog.remember(_SETTING, asdict(Hindsight(*found)))


def read_hindsight(catalog: Catalog) -> Hindsight:
    return Hindsight(**catalog.setting(_SETTING, {}))
