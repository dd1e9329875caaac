"""An exact search for the classes that one greedy pass leaves out of balance."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import product

import numpy as np

from birds.split.components import components
from birds.split.tally import TOLERANCE, Shape, Tally

# These bound the time, without a clock that would make the result vary.
_MOST_SHAPES = 120
_MOST_NODES = 500
# A class missing from a split is worse than any imbalance, and one past the tolerance comes next.
_EMPTY_COST, _EXCESS_COST = 1000.0, 20.0

Placement = Counter[tuple[Shape, str]]


def rebalance(shapes: Mapping[str, Shape], split_of: dict[str, str], tally: Tally) -> None:
    """Move groups in `split_of` where that brings classes nearer to their shares."""
    unbalanced = {label for label in tally.totals if not tally.is_balanced(label)}
    movable: dict[Shape, list[str]] = defaultdict(list)
    for group, shape in shapes.items():
        if len(shape.options) > 1 and any(label in unbalanced for label, _ in shape.sizes):
            movable[shape].append(group)
    ties = ((shape.sizes[0][0], label) for shape in movable for label, _ in shape.sizes)
    family_of = components(tally.totals, ties)
    families = defaultdict(list)
    for shape in movable:
        families[family_of[shape.sizes[0][0]]].append(shape)
    for family in families.values():
        _improve({shape: movable[shape] for shape in family[-_MOST_SHAPES:]}, split_of, tally)


def _improve(groups: dict[Shape, list[str]], split_of: dict[str, str], tally: Tally) -> None:
    labels = sorted({label for shape in groups for label, _ in shape.sizes})
    before = Counter((shape, split_of[group]) for shape in groups for group in groups[shape])
    cost_before = _cost(labels, tally)
    _count(before, tally, -1)
    after = _solve({shape: len(names) for shape, names in groups.items()}, labels, tally) or before
    _count(after, tally, +1)
    if _cost(labels, tally) >= cost_before:
        _count(after, tally, -1)
        _count(before, tally, +1)
        return
    waiting = {shape: iter(names) for shape, names in groups.items()}
    for shape, split in after.elements():
        split_of[next(waiting[shape])] = split


def _count(placement: Placement, tally: Tally, sign: int) -> None:
    for (shape, split), number in placement.items():
        tally.add(shape, split, sign * number)


def _cost(labels: list[str], tally: Tally) -> float:
    return sum(
        _EMPTY_COST * tally.empty_splits(label)
        + _EXCESS_COST * max(0.0, tally.deviation(label) - TOLERANCE)
        + tally.deviation(label)
        for label in labels
    )


def _solve(supply: dict[Shape, int], labels: list[str], tally: Tally) -> Placement:
    """How many groups of each shape each split gets: `_cost` as an integer programme."""
    from scipy.optimize import milp  # Slow to import, and seldom needed.

    slots = [(shape, split) for shape in supply for split in shape.options]
    cells = list(product(labels, tally.shares))
    costs: dict[object, float] = dict.fromkeys(slots, 0.0)
    costs |= {("deviation", label): 1.0 for label in labels}
    costs |= {("excess", label): _EXCESS_COST for label in labels}
    costs |= {("empty", *cell): _EMPTY_COST for cell in cells}
    rules: list[tuple[dict, float, float]] = [
        ({(shape, split): 1 for split in shape.options}, number, number)
        for shape, number in supply.items()
    ]
    rules += [({("deviation", c): 1, ("excess", c): -1}, -np.inf, TOLERANCE) for c in labels]
    for label, split in cells:
        gain = {slot: dict(slot[0].sizes).get(label, 0) for slot in slots if slot[1] == split}
        held, total = tally.held[label, split], tally.totals[label]
        wanted = tally.target(label, split) - held
        rules += [
            (gain | {("deviation", label): total}, wanted, np.inf),
            (gain | {("deviation", label): -total}, -np.inf, wanted),
            (gain | {("empty", label, split): 1}, 1 - held, np.inf),
        ]
    terms, lower, upper = zip(*rules, strict=True)
    matrix = np.array([[row.get(unknown, 0) for unknown in costs] for row in terms])
    found = milp(
        list(costs.values()),
        constraints=(matrix, lower, upper),
        integrality=np.arange(len(costs)) < len(slots),
        options={"node_limit": _MOST_NODES},
    ).x
    return (
        Counter() if found is None else Counter(dict(zip(slots, map(round, found), strict=False)))
    )
