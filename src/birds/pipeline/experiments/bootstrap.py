"""Claims, truths and their gaps, with intervals from a bootstrap over groups. Pure functions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from birds.pipeline.experiments.arms import ARMS, ASIDE
from birds.pipeline.experiments.results import ArmResult
from birds.split.leaks import count_leaks
from birds.split.rules import TEST, VAL
from birds.train.samples import Floats

RESAMPLES = 2000
HELD_OUT = (VAL, TEST, ASIDE)


@dataclass(frozen=True)
class Trial:
    """One arm in one fold."""

    roles: Sequence[str]  # Of every file.
    right: Mapping[int, bool]  # By the place of each held-out file.


def summarise(
    folds: Sequence[Mapping[str, Trial]], groups: Sequence[str], seed: int
) -> list[ArmResult]:
    """Pool the folds. Each resample weighs a group the same in every arm, fold and role."""
    numbers = np.unique(groups, return_inverse=True)[1]
    trials = [[fold[arm.name] for fold in folds] for arm in ARMS]
    tallies = np.stack([_tally(ours, numbers.tolist()) for ours in trials], axis=2)
    observed, resampled = _measures(tallies.sum(axis=0)), _measures(_resample(tallies, seed))
    bounds = {name: np.nanquantile(one, (0.025, 0.975), axis=0) for name, one in resampled.items()}
    return [
        ArmResult(
            arm.name,
            arm.description,
            *_leak_shares(trials[at], groups),
            **{name: float(values[at]) for name, values in observed.items()},
            intervals={name: tuple(ends[:, at].tolist()) for name, ends in bounds.items()},
        )
        for at, arm in enumerate(ARMS)
    ]


def _tally(trials: Sequence[Trial], groups: Sequence[int]) -> Floats:
    """For each group, the files that were right and all files, in each held-out role."""
    tally = np.zeros((max(groups) + 1, 2, len(HELD_OUT)))
    for trial in trials:
        for at, right in trial.right.items():
            tally[groups[at], :, HELD_OUT.index(trial.roles[at])] += (right, 1)
    return tally


def _resample(tallies: Floats, seed: int) -> Floats:
    random, count = np.random.default_rng(seed), len(tallies)
    draws = (random.integers(count, size=count) for _ in range(RESAMPLES))
    return np.stack([np.tensordot(np.bincount(one, minlength=count), tallies, 1) for one in draws])


def _measures(totals: Floats) -> dict[str, Floats]:
    """From totals whose last axes are (right or all, arm, role), to a value for each arm."""
    with np.errstate(invalid="ignore"):  # A resample of a tiny set may leave a role empty.
        val, test, true = np.moveaxis(totals[..., 0, :, :] / totals[..., 1, :, :], -1, 0)
    return {
        "val_accuracy": val,
        "test_accuracy": test,
        "true_accuracy": true,
        "val_gap": val - true,
        "test_gap": test - true,
        "test_gap_over_birds": (test - true) - (test - true)[..., -1:],
    }


def _leak_shares(trials: Sequence[Trial], groups: Sequence[str]) -> tuple[float, float]:
    leaks, sizes = Counter[str](), Counter[str]()
    for trial in trials:
        leaks.update(count_leaks(trial.roles, groups))
        sizes.update(trial.roles)
    return leaks[VAL] / sizes[VAL], leaks[TEST] / sizes[TEST]
