"""From a request, and what the project remembers, to sources, filters and a goal for each class."""

import logging
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from birds.core.catalog import Catalog
from birds.core.errors import RequestError, some_of
from birds.core.files import digest
from birds.core.names import name_key
from birds.core.parallel import progress
from birds.crawler import licences
from birds.crawler.ledger import Goal, Ledger
from birds.crawler.request import DEFAULT_PER_CLASS, DEFAULT_SOURCE, CrawlRequest, parse_day
from birds.crawler.sources.base import Filters, Source
from birds.crawler.sources.registry import source_names, source_type
from birds.datasets.species import known_aliases
from birds.datasets.species_lists import Subject

LARGE_CRAWL = 1000
_BYTES_PER_PHOTO = 500_000
_BYTES_PER_SECOND = 50e6 / 8
_SEARCH, _TOP_UP = "crawl.search", "crawl.top_up"

log = logging.getLogger(__name__)


def choose_search(request: CrawlRequest, catalog: Catalog | None) -> tuple[list[str], Filters]:
    """The sources and filters that are asked for, else those of the last search."""
    last = catalog.setting(_SEARCH, {}) if catalog else {}

    def chosen(name: str, given: object, parse: Callable[[str], str]) -> str:
        if given is None:
            return str(last.get(name, ""))
        return "" if str(given).strip().lower() == "any" else parse(str(given))

    names = source_names(request.sources) or last.get("sources", [DEFAULT_SOURCE])
    filters = Filters(
        licences.parse_filter(request.licences or last.get("licences", ())),
        chosen("since", request.since, parse_day),
        chosen("place", request.place, str.strip),
    )
    for name in names:
        source_type(name).check(filters)
    return names, filters


def identify(
    catalog: Catalog, subjects: Sequence[Subject], sources: Sequence[Source]
) -> list[Subject]:
    """Look every name up before anything is fetched, and report all doubtful ones together."""
    known = Ledger(catalog).goals()
    by_name = {name_key(name): goal.subject for goal in known for name in goal.subject.aliases}
    identified, doubts = [], []
    for subject in progress(subjects, "Looking up names"):
        before = by_name.get(name_key(subject.scientific or subject.name))
        if before and subject == Subject(subject.name):
            subject = before
        elif before:
            subject = replace(subject, taxa=before.taxa)
        try:
            subject = _look_up(catalog, subject, sources)
        except RequestError as error:
            doubts.append(str(error))
        identified.append(subject)
    if doubts := doubts + _same_taxa(identified, sources):
        raise RequestError("\n".join(doubts))
    if unchecked := [s.name for s in identified if not (s.scientific or s.query)]:
        log.info("Searching for these as typed, unchecked: %s.", some_of(unchecked))
    return identified


def _look_up(catalog: Catalog, subject: Subject, sources: Sequence[Source]) -> Subject:
    """Each answer is kept, so that one misspelt name does not have a long list looked up again."""
    # iNaturalist knows common names, so it goes first and tells the others.
    for source in sorted(sources, key=lambda source: source.name != "inaturalist"):
        key = f"crawl.name.{digest([str(source.address()), source.name, asdict(subject)])}"
        if answer := catalog.setting(key):
            subject = Subject(**answer)
        elif (found := source.identify(subject)) != subject:
            subject = found
            with catalog.db:
                catalog.remember(key, asdict(subject))
    return subject


def _same_taxa(subjects: Sequence[Subject], sources: Sequence[Source]) -> list[str]:
    """Two names of one taxon would fill two classes with the same photos."""
    doubts = []
    for source in sources:
        first: dict[int, Subject] = {}
        for subject in filter(lambda subject: source.name in subject.taxa, subjects):
            other = first.setdefault(subject.taxa[source.name], subject)
            if name_key(other.scientific) != name_key(subject.scientific):
                doubts.append(
                    f"On {source.title}, '{other.name}' and '{subject.name}' are the same taxon. "
                    "Give only one of them to --species, or use another --source."
                )
    return doubts


def set_goals(
    catalog: Catalog,
    request: CrawlRequest,
    subjects: Sequence[Subject],
    sources: Sequence[Source],
    count: Callable[[int], int],
) -> list[Goal]:
    """Record what is wanted. An interrupted `--more` keeps the totals that it set itself."""
    ledger = Ledger(catalog)
    taxa = {goal.class_id: goal.subject.scientific for goal in ledger.goals()}
    goes_on = request.more or request.species is None
    targets = {goal.class_id: goal.target for goal in ledger.goals() if goes_on}
    with catalog.db:
        classes: dict[int, Subject] = {}
        for subject in subjects:
            classes.setdefault(_class_of(catalog, subject, taxa), subject)
        names = catalog.class_names()
        wanted = not_dropped(catalog, [names[number] for number in classes])
        classes = {number: classes[number] for number in classes if names[number] in wanted}
        top_up = request.more and [request.more, sorted(classes)]
        afresh = bool(top_up) and top_up != catalog.setting(_TOP_UP)
        goals = []
        for number, subject in classes.items():
            target = request.per_class or targets.get(number, DEFAULT_PER_CLASS)
            if afresh:
                target = count(number) + (request.more or 0)
            goals.append(Goal(number, subject, target))
            ledger.set_goal(goals[-1])
            scopes = {source.name: source.scope(subject) for source in sources}
            ledger.open_searches(number, scopes, afresh=afresh)
        catalog.remember(_TOP_UP, top_up)
        searched = [source.name for source in sources]
        catalog.remember(_SEARCH, {"sources": searched} | asdict(sources[0].filters))
    return goals


def not_dropped(catalog: Catalog, labels: Collection[str]) -> list[str]:
    """The labels whose classes are still wanted. The others are named in a notice."""
    dropped = catalog.dropped_classes()
    if passed := sorted({label for label in labels if catalog.find_class(label) in dropped}):
        log.warning("Dropped, so not collected: %s. See 'birds classes restore'.", some_of(passed))
    return [label for label in labels if label not in passed]


def end_top_up(catalog: Catalog) -> None:
    with catalog.db:
        catalog.remember(_TOP_UP, None)


def _class_of(catalog: Catalog, subject: Subject, taxa: dict[int, str]) -> int:
    """The subject's class. `taxa` is each class's scientific name, and learns this one's.

    Two species can share a common name, which must not make them one class.
    """

    def is_free(name: str) -> bool:
        other = taxa.get(catalog.find_class(name) or 0)
        return not other or name_key(other) == name_key(subject.scientific)

    others = [*subject.aliases, *known_aliases(subject.scientific)]
    number = catalog.class_id(subject.name, filter(is_free, others))
    taxa[number] = subject.scientific
    return number


def announce(photos: int, search_seconds: float, folder: Path) -> None:
    """Before a large crawl, say what it will take."""
    if photos < LARGE_CRAWL:
        return
    size, free = photos * _BYTES_PER_PHOTO, shutil.disk_usage(folder).free
    minutes = max(1, round((search_seconds + size / _BYTES_PER_SECOND) / 60))
    log.info(
        f"Estimate for {photos:,} photos of 500 KB: about {minutes:,} min at 50 Mbit/s and "
        f"{size / 1e9:,.1f} GB of disk ({free / 1e9:,.1f} GB free)."
        + (" That may not fit." if size > free else "")
    )
