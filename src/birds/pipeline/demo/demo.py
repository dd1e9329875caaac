"""`demo`: `run`, on the drawn gallery."""

import logging

from birds.core.errors import RequestError
from birds.core.project import ProjectPath, open_project, project_root
from birds.core.tables import write_table
from birds.crawler.request import CrawlRequest
from birds.pipeline.demo.gallery import draw_gallery, serve
from birds.pipeline.run import RunOptions, RunResult, run_all
from birds.train.options import TrainOptions

NOTE = (
    "The demo's pictures are drawn, not photographed. "
    "Its score shows that birds works here, and says nothing about real photos."
)
_PORT_SETTING = "demo.port"

log = logging.getLogger(__name__)


def run_demo(project: ProjectPath = None, train: TrainOptions | None = None) -> RunResult:
    """Draw a gallery, serve it on loopback, and take it through every stage."""
    with open_project(project_root(project, default="birds-demo"), create=True) as opened:
        catalog = opened.catalog
        last_port = catalog.setting(_PORT_SETTING, 0)
        if not last_port and catalog.originals():
            raise RequestError(
                f"{opened.root} holds your own images, and the demo would mix drawings into them. "
                "Name a new folder with --project."
            )
        log.info("Drawing a gallery of birds")
        gallery = draw_gallery()
        # On the same port the URLs are the same, so that a second demo fetches nothing again.
        with serve(gallery, last_port) as port:
            with catalog.db:
                catalog.remember(_PORT_SETTING, port)
            urls = opened.root / "demo-urls.csv"
            rows = (
                (f"http://127.0.0.1:{port}{path}", item.label) for path, item in gallery.items()
            )
            write_table(urls, ("url", "label"), rows)
            options = RunOptions(CrawlRequest(urls=urls), train=train or TrainOptions(), note=NOTE)
            return run_all(opened.root, options)
