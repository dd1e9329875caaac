"""`birds crawl`: collect photos from a URL list or by searching, or retry what failed."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from birds.core.errors import RequestError, UnfinishedError
from birds.core.project import CATALOG_FILE, Project, ProjectPath, open_project, project_root
from birds.core.tables import write_table
from birds.crawler import licences, planning
from birds.crawler.candidates import Candidate
from birds.crawler.client import Client
from birds.crawler.collector import Collector
from birds.crawler.downloader import Downloader
from birds.crawler.intake import Intake, by_frequency
from birds.crawler.ledger import LIST_SOURCE, Failure, Goal, Ledger, Wanted
from birds.crawler.request import CrawlRequest, CrawlResult, Shortfall
from birds.crawler.sources.registry import source_type
from birds.crawler.url_lists import read_url_list
from birds.datasets.species import known_aliases
from birds.datasets.species_lists import Subject, read_species

FAILURES_FILE = "failed-downloads.csv"
_RUNNING = "crawl.running"
_NOTHING_NAMED = (
    "Say what to collect: --species 10, --species 'Erithacus rubecula,Sitta europaea', "
    "--species FILE or --urls FILE."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Crawl:
    project: Project
    ledger: Ledger
    client: Client
    intake: Intake


def crawl(project: ProjectPath, request: CrawlRequest) -> CrawlResult:
    """Collect photos into a project, which is made if need be.

    A download that fails is counted and written down. A source that cannot go on, as at a
    CAPTCHA, raises `UnfinishedError` once everything found until then has been fetched.
    """
    listed = None
    if request.urls is not None:
        allowed = licences.parse_filter(request.licences)
        listed = read_url_list(Path(request.urls).expanduser(), allowed)
    subjects = [] if request.species is None else read_species(request.species)
    if not (listed or request.retry_failed or (project_root(project) / CATALOG_FILE).exists()):
        # A search that cannot work leaves no empty project behind.
        planning.choose_search(request, None)
        if not subjects:
            raise RequestError(_NOTHING_NAMED)
    with _opened(project, request) as job:
        if request.retry_failed:
            return _retry(job, listed, subjects)
        return _take_list(job, listed) if listed else _search(job, request, subjects)


@contextmanager
def _opened(path: ProjectPath, request: CrawlRequest) -> Iterator[_Crawl]:
    with (
        open_project(path, create=not request.retry_failed) as project,
        closing(Client()) as client,
    ):
        catalog = project.catalog
        catalog.db.execute("PRAGMA cache_size = -32000")  # Hashes scatter writes over every index.
        if catalog.setting(_RUNNING):
            for draft in project.root.glob("originals/*/.*.part.*"):
                draft.unlink()
        with catalog.db:
            catalog.remember(_RUNNING, True)
        intake = Intake(project, Downloader(project, client), request.timeout)
        try:
            yield _Crawl(project, Ledger(catalog), client, intake)
        except KeyboardInterrupt:
            intake.enter_ended()
            raise
        with catalog.db:
            catalog.remember(_RUNNING, False)


def _take_list(job: _Crawl, listed: list[tuple[str, Candidate]]) -> CrawlResult:
    catalog = job.project.catalog
    with catalog.db:
        labels = dict.fromkeys(label for label, _ in listed)
        classes = {label: catalog.class_id(label, known_aliases(label)) for label in labels}
        classes = {label: classes[label] for label in planning.not_dropped(catalog, classes)}
        listed = [(label, photo) for label, photo in listed if label in classes]
        job.ledger.add_list((classes[label], photo) for label, photo in listed)
    wanted = [Wanted(row.key, row.url, LIST_SOURCE) for _, row in listed if not row.unwanted]
    job.intake.start(wanted)
    planning.announce(job.intake.under_way, 0, job.project.root)
    job.intake.finish()
    files, keys = job.ledger.file_counts(), {photo.key for photo in wanted}
    failures = [failure for failure in job.ledger.failures() if failure.key in keys]
    return _result(job, {number: files.get(number, 0) for number in classes.values()}, failures)


def _retry(
    job: _Crawl, listed: list[tuple[str, Candidate]] | None, subjects: Sequence[Subject]
) -> CrawlResult:
    """Try the failures again: all of them, or those of the list or the species given."""
    catalog, failures = job.project.catalog, job.ledger.failures()
    if listed:
        keys = {photo.key for _, photo in listed}
        failures = [failure for failure in failures if failure.key in keys]
    if subjects:
        names = catalog.class_names()
        classes = {names.get(catalog.find_class(subject.name) or 0) for subject in subjects}
        failures = [failure for failure in failures if failure.label in classes]
    wanted = set(planning.not_dropped(catalog, {failure.label for failure in failures}))
    failures = [failure for failure in failures if failure.label in wanted]
    job.intake.start((Wanted(row.key, row.url, row.source) for row in failures), again=True)
    job.intake.finish()
    return _result(job, job.ledger.file_counts(), [])


def _search(job: _Crawl, request: CrawlRequest, subjects: Sequence[Subject]) -> CrawlResult:
    catalog, known = job.project.catalog, job.ledger.goals()
    if not (subjects or known):
        raise RequestError(_NOTHING_NAMED)
    names, filters = planning.choose_search(request, catalog)
    with ExitStack() as stack:
        sources = [
            stack.enter_context(source_type(name)(job.client, filters, catalog.db))
            for name in names
        ]
        for source in sources:
            source.prepare()
        subjects = planning.identify(catalog, subjects or [goal.subject for goal in known], sources)
        collector = Collector(job.project, job.intake, sources)
        goals = planning.set_goals(catalog, request, subjects, sources, collector.count)
        lacking = sum(max(0, goal.target - collector.count(goal.class_id)) for goal in goals)
        seconds = lacking * sum(source.seconds_per_photo for source in sources) / len(sources)
        planning.announce(lacking, seconds, job.project.root)
        collector.collect(goals)
    result = _search_result(job, goals, collector)
    if collector.stopped:
        kept = f" This run downloaded {result.downloaded:,} photos and keeps them."
        stops = "\n".join(map(str, collector.stopped.values()))
        raise UnfinishedError(stops + (kept if result.downloaded else ""))
    planning.end_top_up(catalog)
    held = job.ledger.licences_held().items()
    if others := sum(count for name, count in held if licences.objection(name, filters.licences)):
        log.warning(f"The project also holds {others:,} earlier photos outside --licence.")
    return result


def _search_result(job: _Crawl, goals: Sequence[Goal], collector: Collector) -> CrawlResult:
    names, files = job.project.catalog.class_names(), job.ledger.file_counts()
    counts = {goal.class_id: collector.count(goal.class_id) for goal in goals}
    failed: dict[str, list[Failure]] = {names[number]: [] for number in counts}
    for failure in job.ledger.failures():
        failed.get(failure.label, []).append(failure)
    shortfalls = {}
    for goal in goals:
        number, name = goal.class_id, names[goal.class_id]
        if counts[number] < goal.target:
            reasons = Counter(failure.reason for failure in failed[name])
            reasons.update(job.ledger.passed_over([number]))
            held = max(files.get(number, 0), job.ledger.fetched_for(number))
            reasons["copy of another photo"] = held - counts[number]
            reasons["no more results"] = goal.target - counts[number] - reasons.total()
            shortfalls[name] = Shortfall(goal.target, counts[number], by_frequency(reasons))
    return _result(job, counts, [row for rows in failed.values() for row in rows], shortfalls)


def _result(
    job: _Crawl,
    counts: dict[int, int],
    failures: list[Failure],
    shortfalls: dict[str, Shortfall] | None = None,
) -> CrawlResult:
    names = job.project.catalog.class_names()
    classes: Counter[str] = Counter()
    for number, count in counts.items():
        classes[names[number]] += count  # Merged classes share a name.
    return CrawlResult(
        downloaded=job.intake.downloaded,
        failed=len(job.intake.failed),
        reasons=job.intake.reasons,
        failed_earlier=len({failure.key for failure in failures} - job.intake.failed.keys()),
        passed_over=job.ledger.passed_over(list(counts)),
        classes=dict(classes),
        shortfalls=shortfalls or {},
        failures_file=_write_failures(job),
    )


def _write_failures(job: _Crawl) -> Path | None:
    path = job.project.root / FAILURES_FILE
    rows = [(row.url, row.label, row.source, row.reason) for row in job.ledger.failures()]
    if not rows:
        path.unlink(missing_ok=True)
        return None
    write_table(path, ("url", "label", "source", "reason"), rows)
    return path
