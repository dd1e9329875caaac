"""A user's table of URLs and labels."""

from pathlib import Path

from birds.core.errors import RequestError
from birds.core.tables import group_tie, read_table
from birds.crawler import licences
from birds.crawler.candidates import Candidate

_COLUMNS = {
    "url": ("image url", "photo url", "link"),
    "label": ("class", "species", "scientific name", "category"),
    "group": (),
    "page": ("page url",),
    "author": ("creator", "photographer"),
    "licence": ("license",),
}


def read_url_list(path: Path, allowed: tuple[str, ...]) -> list[tuple[str, Candidate]]:
    """Each row's label and photo. Rows under a licence that is not allowed are unwanted."""
    listed = []
    for row in read_table(path, _COLUMNS, required=("url", "label")):
        url, label, group, page, author, licence = (row.cells[name] for name in _COLUMNS)
        if not label:
            raise RequestError(f"{path}, line {row.line} has no label. Add one or delete the row.")
        licence = licence and licences.spell(licence)
        photo = Candidate(
            url,
            page,
            author,
            licence,
            tie=group_tie(group),
            identity=url,
            unwanted=licences.objection(licence, allowed),
        )
        listed.append((label, photo))
    if not listed:
        raise RequestError(f"{path} has no rows under its header.")
    return listed
