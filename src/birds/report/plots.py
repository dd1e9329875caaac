"""Charts as SVG, for an `img` element's `src`."""

import io
import warnings
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from birds.report.html import data_uri

BLUE, ORANGE, GREY = "#2563b0", "#d97a00", "#8a94a6"
MOST_NAMED_CLASSES = 60
_LONGEST_NAME = 24

# Text stays text, so the browser's fonts show any script, and "$" starts no formula.
styled = matplotlib.rc_context(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "birds",
        "text.parse_math": False,
        "text.usetex": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)


def svg_uri(figure: Figure) -> str:
    return data_uri(svg_bytes(figure), "image/svg+xml")


def svg_bytes(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None})
    return buffer.getvalue()


@styled
def confusion_plot(counts: NDArray[np.integer], names: Sequence[str]) -> str:
    """Rows are true classes; the shade is the share of the row."""
    side = min(2.4 + 0.22 * len(names), 11)
    figure = Figure((side, side))
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="none")
    axes.set(xlabel="Predicted", ylabel="True", xticks=[], yticks=[])
    if len(names) <= MOST_NAMED_CLASSES:
        labels = [short_name(name) for name in names]
        axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), labels)
        size = 9 if len(names) <= 25 else 6
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.4 else "black"
            text = str(counts[row, column])
            axes.text(column, row, text, ha="center", va="center", color=colour, size=size)
    return svg_uri(figure)


@styled
def curves_plot(
    panels: Mapping[str, tuple[Sequence[float], Sequence[float]]], kept: int | None
) -> str:
    """A panel for each measure, with its training and validation values by epoch."""
    figure = Figure((4.5 * len(panels), 2.6))
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, (train, val)) in zip(row, panels.items(), strict=True):
        epochs = range(1, len(train) + 1)
        axes.plot(epochs, train, ".-", color=BLUE, label="training")
        axes.plot(epochs, val, ".-", color=ORANGE, label="validation")
        if kept is not None:
            axes.axvline(kept + 1, color=GREY, linestyle=":", label="kept")
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    row[0].legend()
    return svg_uri(figure)


@styled
def reliability_plot(bins: Sequence[tuple[float, float, int]]) -> str:
    """Each bin's mean confidence against its accuracy, marked with its number of images."""
    figure = Figure((3.8, 3.8))
    axes = figure.subplots()
    confidence, accuracy, images = np.array(bins).T
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    axes.scatter(confidence, accuracy, 12 + 150 * np.sqrt(images / images.max()), color=BLUE)
    for x, y, count in bins:
        axes.annotate(f"{count:,}", (x, y), (0, 8), textcoords="offset points", ha="center")
    axes.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1.05), ylim=(-0.03, 1.1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return svg_uri(figure)


def short_name(name: str) -> str:
    """Control characters are not allowed in SVG."""
    text = "".join(char if char.isprintable() else "?" for char in name)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"
