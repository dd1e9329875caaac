"""The charts of the statistics report."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from birds.report.plots import BLUE, GREY, MOST_NAMED_CLASSES, short_name, styled, svg_uri

_BRIGHTNESS = "Brightness (0 black, 255 white)"


@styled
def class_plot(brightness: Mapping[str, Sequence[float]]) -> str:
    """Each class's size, largest first, beside the quartiles of its images' brightness."""
    names = sorted(brightness, key=lambda name: -len(brightness[name]))
    named = len(names) <= MOST_NAMED_CLASSES
    figure = Figure((10, 0.8 + 0.24 * len(names) if named else 5))
    sizes, greys = figure.subplots(1, 2, sharey=True)
    rows = np.arange(len(names))
    counts = [len(brightness[name]) for name in names]
    low, median, high = np.array([np.percentile(brightness[n], (25, 50, 75)) for n in names]).T
    if named:
        sizes.bar_label(sizes.barh(rows, counts, color=BLUE), fmt="{:,.0f}", padding=3)
        sizes.set_yticks(rows, list(map(short_name, names)))
    else:
        edges = np.arange(len(names) + 1) - 0.5
        sizes.stairs(counts, edges, orientation="horizontal", fill=True, color=BLUE)
        sizes.set(ylabel="Classes, largest first")
    sizes.set(xlabel="Images", ylim=(len(names) - 0.4, -0.6))
    sizes.xaxis.set_major_locator(MaxNLocator(integer=True))
    greys.hlines(rows, low, high, GREY, linewidth=3 if named else 0.5)
    greys.plot(median, rows, "o", color=BLUE, markersize=5 if named else 1.5)
    greys.set(xlabel=f"{_BRIGHTNESS}: median and middle half", xlim=(0, 255))
    return svg_uri(figure)


@styled
def spread_plot(sides: Sequence[int], shapes: Sequence[float], brightness: Sequence[float]) -> str:
    figure = Figure((10, 2.2), layout="constrained")
    side, shape, grey = figure.subplots(1, 3)
    _doubling_histogram(side, sides, "Shorter side (pixels)")
    _doubling_histogram(shape, shapes, "Width over height")
    grey.hist(brightness, 32, range=(0, 256), color=BLUE)
    grey.set(xlabel=_BRIGHTNESS)
    side.set(ylabel="Images")
    for axes in (side, shape, grey):
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return svg_uri(figure)


def _doubling_histogram(axes: Axes, values: Sequence[float], title: str) -> None:
    powers = np.log2(values)
    low, high = np.floor(powers.min() - 0.1), np.ceil(powers.max() + 0.1)
    axes.hist(powers, 33, range=(low, high), color=BLUE)
    axes.set(xlabel=title, xlim=(low, high))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda power, _: f"{2**power:g}"))
