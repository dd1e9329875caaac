"""Which training pictures pass a frozen backbone, and at what precision.

Validation is always exact, so a head is chosen and calibrated on what the saved model computes.
"""

import logging
from collections import Counter
from collections.abc import Sequence

from birds.backbones.conversion import Network
from birds.backbones.registry import DEFAULT_MODEL, ModelSpec
from birds.core.files import digest
from birds.train.samples import Sample

ENOUGH_PER_CLASS = 100  # Variants past this add under a point: see docs/accuracy.md.
FEWEST_FOR_EIGHT_BITS = 1000  # Fewer would not repay the conversion.

log = logging.getLogger(__name__)


def enough_variants(train: Sequence[Sample]) -> list[Sample]:
    """Every photo, and as many variants as fill its class to `ENOUGH_PER_CLASS`, flips first."""
    counts = Counter(sample.label for sample in train if not sample.variant)
    variants = [at for at, sample in enumerate(train) if sample.variant]
    spare = set()
    for at in sorted(variants, key=lambda at: (train[at].variant != "flip", digest(train[at].key))):
        counts[train[at].label] += 1
        if counts[train[at].label] > ENOUGH_PER_CLASS:
            spare.add(at)
    if spare:
        log.info(f"A frozen backbone needs few variants, so {len(spare):,} are passed over.")
    return [sample for at, sample in enumerate(train) if at not in spare]


def by_network(
    train: Sequence[Sample], network: Network, spec: ModelSpec
) -> list[tuple[Network, Sequence[Sample]]]:
    """The training pictures, divided between the 8-bit network and the exact one."""
    # `curate` and `similar` need the default model's exact features of each photo anyway.
    rough = [sample for sample in train if sample.variant or spec.name != DEFAULT_MODEL]
    if not spec.eight_bit or len(rough) < FEWEST_FOR_EIGHT_BITS:
        return [(network, train)]
    exact = [sample for sample in train if not sample.variant and spec.name == DEFAULT_MODEL]
    return [(network.in_eight_bits(), rough), (network, exact)]
