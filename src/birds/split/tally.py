"""Groups as the splitter sees them, and how far a choice of splits is from the request."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

TOLERANCE = 0.02


@dataclass(frozen=True)
class Shape:
    """All that matters about a group. Groups of one shape can stand in for each other."""

    sizes: tuple[tuple[str, int], ...]  # Its number of images in each class.
    options: tuple[str, ...]  # The splits that it may join.

    @property
    def size(self) -> int:
        return sum(size for _, size in self.sizes)


class Tally:
    """How many images of each class each split holds, and how many it should."""

    def __init__(self, shapes: Iterable[Shape], shares: Mapping[str, float]) -> None:
        self.shares = shares
        self.totals: Counter[str] = Counter()
        self.held: Counter[tuple[str, str]] = Counter()
        for shape in shapes:
            self.totals.update(dict(shape.sizes))

    def add(self, shape: Shape, split: str, times: int = 1) -> None:
        for label, size in shape.sizes:
            self.held[label, split] += size * times

    def target(self, label: str, split: str) -> float:
        return self.totals[label] * self.shares[split]

    def neediest(self, shape: Shape) -> str:
        """The split that should get this group, by Sainte-Laguë's rule for sharing out seats."""

        def fullness(split: str) -> float:
            return sum(
                size * (self.held[label, split] + size / 2) / self.target(label, split)
                for label, size in shape.sizes
            )

        return min(shape.options, key=fullness)

    def empty_splits(self, label: str) -> int:
        return sum(not self.held[label, split] for split in self.shares)

    def deviation(self, label: str) -> float:
        """The class's largest distance from a requested share."""
        gaps = (abs(self.held[label, split] - self.target(label, split)) for split in self.shares)
        return max(gaps) / self.totals[label]

    def is_balanced(self, label: str) -> bool:
        rounding = 0.5 / self.totals[label]
        return not self.empty_splits(label) and self.deviation(label) <= max(TOLERANCE, rounding)
