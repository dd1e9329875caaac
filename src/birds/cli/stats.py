"""`stats`."""

from birds.cli.common import Outcome, ProjectOption, columns, counted
from birds.core.errors import some_of

_CLASSES_SHOWN = 40


def stats(project: ProjectOption = None) -> Outcome:
    """Show class balance, sizes, brightness, sources and licences, and write a report."""
    from birds.pipeline.stats import stats

    result = stats(project)
    splits = next(iter(result.classes.values())).splits
    rows = [("class", "images", "share", *splits, "brightness", "median", "spread")]
    for label, one in list(result.classes.items())[:_CLASSES_SHOWN]:
        light = (one.brightness.mean, one.brightness.median, one.brightness.spread)
        numbers = (f"{value:,.0f}" for value in (*one.splits.values(), *light))
        rows.append((label, f"{one.images:,}", f"{one.share:.1%}", *numbers))
    lines = [
        f"{counted(result.images, 'image')} in {counted(len(result.classes), 'class', 'classes')}; "
        f"the largest is {result.imbalance:.1f} times the smallest.",
        *columns(rows),
    ]
    if len(result.classes) > _CLASSES_SHOWN:
        lines.append(f"  and {len(result.classes) - _CLASSES_SHOWN:,} more in the report")
    measures = {"Width": result.width, "Height": result.height, "Brightness": result.brightness}
    lines += [
        f"{title}: mean {m.mean:,.0f}, median {m.median:,.0f}, spread {m.spread:,.0f}, "
        f"from {m.least:,.0f} to {m.most:,.0f}."
        for title, m in measures.items()
    ]
    for title, counts in (("Sources", result.sources), ("Licences", result.licences)):
        lines.append(f"{title}: {some_of(f'{name} ({n:,})' for name, n in counts.items())}.")
    if result.skipped:
        lines.append(f"No longer readable: {some_of(result.skipped, 3)}.")
    return Outcome(result, [*lines, f"Report: {result.report}"])
