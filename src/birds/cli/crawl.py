"""`birds crawl`, and the options that `birds run` shares with it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, columns

if TYPE_CHECKING:
    from birds.crawler.request import CrawlResult

SpeciesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--species",
        metavar="COUNT|NAMES|FILE",
        help="A count from the Swiss list, names with commas between them, or a file of names. "
        "Any subject will do. [default: those of earlier crawls]",
    ),
]
UrlsOption = Annotated[
    Path | None,
    typer.Option("--urls", metavar="FILE", help="A table with the columns url and label."),
]
SourceOption = Annotated[
    list[str] | None,
    typer.Option(
        "--source",
        metavar="NAME",
        help="google, bing, inaturalist, gbif or commons; repeat it for several. "
        "[default: as last time, at first google]",
    ),
]
PerClassOption = Annotated[
    int | None,
    typer.Option(
        "--per-class",
        metavar="N",
        help="Distinct photos wanted in each class, in all. URL lists are taken whole. "
        "[default: 200; without --species, as last time]",
    ),
]
LicenceOption = Annotated[
    list[str] | None,
    typer.Option(
        "--licence",
        "--license",
        metavar="NAMES",
        help="Take only photos under these: pd, cc0, cc-by, cc-by-sa, cc-by-nc, ..., or cc (all "
        "of those), commercial, unknown, any.",
    ),
]
SinceOption = Annotated[
    str | None,
    typer.Option("--since", metavar="DATE", help="Only photos from this year, month or day on."),
]
PlaceOption = Annotated[
    str | None,
    typer.Option(
        "--place", metavar="NAME", help="Only observations from here (inaturalist and gbif)."
    ),
]


def crawl(
    species: SpeciesOption = None,
    urls: UrlsOption = None,
    sources: SourceOption = None,
    per_class: PerClassOption = None,
    more: Annotated[
        int | None, typer.Option(metavar="N", help="Add this many new photos to each class.")
    ] = None,
    licences: LicenceOption = None,
    since: SinceOption = None,
    place: PlaceOption = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try the failed downloads again, and only those.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time that one file may take.")
    ] = 60,
    project: ProjectOption = None,
) -> Outcome:
    """Collect photos from the web or from a list of URLs."""
    from birds.crawler.crawl import crawl as collect
    from birds.crawler.failures import UNREACHABLE
    from birds.crawler.request import CrawlRequest

    request = CrawlRequest(
        species=species or None,
        urls=urls,
        sources=sources or (),
        per_class=per_class,
        more=more,
        since=since,
        place=place,
        licences=licences or (),
        retry_failed=retry_failed,
        timeout=timeout,
    )
    result = collect(project, request)
    lines = summary(result)
    if any(result.classes.values()):
        return Outcome(result, lines, "birds curate")
    if result.failed and set(result.reasons) <= UNREACHABLE:
        lines.append("No host could be reached. Check the connection.")
        return Outcome(result, lines, "birds crawl --retry-failed", exit_code=3)
    return Outcome(result, [*lines, "There are no photos yet. Try another --source or list."])


def summary(result: "CrawlResult") -> list[str]:
    lines = [f"Downloaded {result.downloaded:,}, failed {result.failed:,}."]
    lines += columns((f"{count:,}", reason) for reason, count in result.reasons.items())
    if result.failed_earlier:
        lines.append(f"{result.failed_earlier:,} failed earlier; --retry-failed tries them again.")
    if result.failures_file and (result.failed or result.failed_earlier):
        lines.append(f"Each failure and its reason: {result.failures_file}")
    if result.passed_over:
        lines.append(f"Passed over: {_counts(result.passed_over)}.")
    rows = []
    for name, count in result.classes.items():
        short = result.shortfalls.get(name)
        note = f"short of {short.wanted:,}: {_counts(short.reasons)}" if short else ""
        rows.append((name, f"{count:,}", note))
    return [*lines, "Photos in each class:", *columns(rows)] if rows else lines


def _counts(reasons: dict[str, int]) -> str:
    return ", ".join(f"{reason} ({count:,})" for reason, count in reasons.items())
