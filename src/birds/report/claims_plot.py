"""The chart of claimed against true accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from birds.report.plots import BLUE, GREY, ORANGE, styled, svg_bytes

_INK, _MUTED = "#1d2430", "#5a6577"


@dataclass(frozen=True)
class Claims:
    """One way to split: how much of its test set leaks, and its accuracies."""

    title: str
    leak: float
    true: float
    val: float
    test: float
    gap_interval: tuple[float, float]  # Of `test` minus `true`.


@styled
def claims_plot(panels: dict[str, Sequence[Claims]]) -> bytes:
    """SVG with a row for each way to split, and a panel for each title."""
    first = next(iter(panels.values()))
    size = (2.4 + 4.6 * len(panels) ** 0.75, 1.2 + 0.68 * len(first))
    figure = Figure(size, layout=ConstrainedLayoutEngine(wspace=0.06))
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, arms) in zip(row, panels.items(), strict=True):
        _draw(axes, arms)
        axes.set_title(title, loc="left", weight="bold")
    row[0].set_yticks([])
    for place, arm in enumerate(first):
        margin = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        write = partial(row[0].annotate, xy=(0, place), ha="right", **margin)
        write(arm.title, xytext=(-8, 3), weight="bold")
        write(f"{arm.leak:.0%} of the test set leaks", xytext=(-8, -10), color=_MUTED)
    row[0].set_ylim(len(first) - 0.5, -0.6)
    columns = min(2 * len(panels), 4)
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=columns)
    return svg_bytes(figure)


def _draw(axes: Axes, arms: Sequence[Claims]) -> None:
    places = range(len(arms))
    true, val, test = zip(*((arm.true, arm.val, arm.test) for arm in arms), strict=True)
    axes.plot(true, places, "o", color=BLUE, ms=12, label="true, on unseen photos")
    axes.plot(test, places, "o", color=ORANGE, ms=7, label="claimed by the test set")
    axes.plot(val, places, "|", color=_INK, ms=14, mew=1.5, label="claimed by validation")
    legend = "test claim minus truth (95% interval)"
    axes.hlines(places, true, test, ORANGE, linewidth=9, alpha=0.3, label=legend, zorder=1)
    for place, arm in enumerate(arms):
        low, high = (100 * end for end in arm.gap_interval)
        gap = f"{100 * (arm.test - arm.true):+z.1f} points ({low:+z.1f} to {high:+z.1f})"
        axes.annotate(gap, (min(arm.true, arm.test), place), (-6, 12), textcoords="offset points")
    lowest, highest = min(*true, *val, *test), max(*true, *val, *test)
    margin = max(0.1 * (highest - lowest), 0.005)
    axes.set_xlim(lowest - margin, highest + margin)
    axes.locator_params(axis="x", nbins=6, steps=(1, 2, 5, 10))
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.grid(axis="x", color=GREY, alpha=0.25)
    axes.spines["left"].set_visible(False)
    axes.set_xlabel("Accuracy")
