"""Fills each class to its target, in rounds.

A round takes exactly as many candidates as a class lacks, in the sources' own order, and writes
that choice down before it downloads. So the photos that a class ends with depend neither on
which download is quickest nor on where a run was interrupted.
"""

import logging
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from birds.core.errors import UnfinishedError
from birds.core.parallel import progress
from birds.core.project import Project
from birds.crawler.candidates import Page
from birds.crawler.intake import Intake
from birds.crawler.ledger import Goal, Ledger
from birds.crawler.sources.base import Source, SourceStoppedError

# Filters that a service cannot apply itself would otherwise have all its records read in vain.
MAX_BARREN_PAGES = 20

log = logging.getLogger(__name__)


@dataclass
class _Queue:
    """One source's candidates for one class."""

    source: Source
    taken: int
    waiting: deque[int] = field(default_factory=deque)
    last_read: int = 0


class Collector:
    def __init__(self, project: Project, intake: Intake, sources: Sequence[Source]) -> None:
        self.stopped: dict[str, UnfinishedError] = {}  # By source. The others go on.
        self._project = project
        self._ledger = Ledger(project.catalog)
        self._intake = intake
        self._sources = sources
        self._counted: dict[int, tuple[int, int]] = {}
        self._barren: Counter[tuple[int, str]] = Counter()  # Pages in a row, by class and source.

    def count(self, class_id: int) -> int:
        """The distinct photographs of a class: copies count once."""
        images = self._ledger.images_of(class_id)
        if len(images) < 2:
            return len(images)
        if self._counted.get(class_id, (0, 0))[0] != len(images):
            # Imported late: a URL list has no use for the detector, which is slow to load.
            from birds.curate.groups import project_copies

            paths = {image.hash: self._project.original_path(image) for image in images}
            groups = project_copies(self._project, paths).group
            self._counted[class_id] = (len(images), len(set(groups.values())))
        return self._counted[class_id][1]

    def collect(self, goals: Sequence[Goal]) -> None:
        for goal in goals:
            self._intake.start(self._ledger.unfinished(goal.class_id))
        self._intake.finish()
        while goals:
            goals = [goal for goal in progress(goals, "Searching") if self._take_more(goal)]
            self._intake.finish()

    def _take_more(self, goal: Goal) -> bool:
        chosen = self._choose(goal, goal.target - self.count(goal.class_id))
        with self._project.catalog.db:
            wanted = self._ledger.take(chosen)
        self._intake.start(wanted)
        return bool(chosen)

    def _choose(self, goal: Goal, count: int) -> list[int]:
        """The next candidates, from the sources in equal shares while each has some."""
        queues = [
            _Queue(source, self._ledger.taken_from(goal.class_id, source.name))
            for source in self._sources
        ]
        chosen: list[int] = []
        while queues and len(chosen) < count:
            queue = min(queues, key=lambda queue: queue.taken)
            if queue.waiting or self._refill(goal, queue):
                chosen.append(queue.waiting.popleft())
                queue.taken += 1
            else:
                queues.remove(queue)
        return chosen

    def _refill(self, goal: Goal, queue: _Queue) -> bool:
        name = queue.source.name
        while not (found := self._ledger.waiting(goal.class_id, name, queue.last_read)):
            if not self._read_page(goal, queue.source):
                return False
        queue.waiting.extend(found)
        queue.last_read = found[-1]
        return True

    def _read_page(self, goal: Goal, source: Source) -> bool:
        search = (goal.class_id, source.name)
        cursor = self._ledger.cursor(*search)
        if (
            cursor is None
            or source.name in self.stopped
            or self._barren[search] == MAX_BARREN_PAGES
        ):
            return False
        self._intake.enter_ended()
        try:
            page = source.read(goal.subject, cursor)
        except UnfinishedError as error:
            self.stopped[source.name] = error
            page = Page(error.found if isinstance(error, SourceStoppedError) else (), cursor)
        screened = [source.screen(found) for found in page.candidates]
        with self._project.catalog.db:
            self._ledger.add_page(*search, Page(screened, page.cursor))
        usable = any(not found.unwanted for found in screened)
        self._barren[search] = 0 if usable else self._barren[search] + 1
        if self._barren[search] == MAX_BARREN_PAGES and page.cursor is not None:
            log.warning(
                f"{source.title} had nothing usable for '{goal.subject.name}' on "
                f"{MAX_BARREN_PAGES} pages in a row. Loosen the filters, or run again to read on."
            )
        return True
