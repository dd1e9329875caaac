"""The audit's HTML page, with the pairs side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from birds.core.errors import BadImageError
from birds.core.images import load_image
from birds.core.names import name_key
from birds.core.parallel import parallel_map
from birds.curate.copies.evidence import COPY, SCENE
from birds.pipeline.audit_findings import AuditedFile, Findings
from birds.report.html import thumbnail_uri, write_page
from birds.split.rules import home_split

_THUMBNAIL = 150
_SKIPPED_SHOWN = 500


@dataclass(frozen=True)
class _Pair:
    first: AuditedFile
    second: AuditedFile
    kind: str
    edit: str
    score: float

    @property
    def crosses(self) -> bool:
        homes = {home_split(self.first.split), home_split(self.second.split)}
        return len(homes) == 2 and "" not in homes

    @property
    def conflicts(self) -> bool:
        labels = (self.first.label, self.second.label)
        return labels[0] != labels[1] and all(labels) and len(set(map(name_key, labels))) == 2


# Each section's title, which pairs belong in it, and how many it shows.
_SECTIONS: tuple[tuple[str, Callable[[_Pair], bool], int], ...] = (
    ("Copies across splits", lambda pair: pair.kind == COPY and pair.crosses, 90),
    ("Copies with different labels", lambda pair: pair.kind == COPY and pair.conflicts, 60),
    ("One scene across splits", lambda pair: pair.kind == SCENE and pair.crosses, 30),
    ("Copies within a split", lambda p: p.kind == COPY and p.first.split == p.second.split, 30),
    ("One scene within a split", lambda pair: pair.kind == SCENE and not pair.crosses, 12),
)


def write_report(path: Path, root: Path, audit: object, findings: Findings) -> None:
    least_alike_first = sorted(_pairs(findings), key=lambda pair: (pair.score, pair.first.source))
    sections = []
    for title, belongs, most in _SECTIONS:
        # One pair stands for each group: its closest. The doubtful groups come first.
        of_group = {
            pair.first.group if pair.kind == COPY else pair.first.scene: pair
            for pair in least_alike_first
            if belongs(pair)
        }
        if of_group:
            pairs = sorted(of_group.values(), key=lambda pair: pair.score)
            sections.append((title, len(pairs), pairs[:most]))
    shown = {f.hash: f.path for *_, pairs in sections for p in pairs for f in (p.first, p.second)}
    thumbnails = parallel_map(_thumbnail, list(shown.values()))
    write_page(
        "audit.html",
        path,
        name=root.resolve().name,
        audit=audit,
        sections=sections,
        thumbnails=dict(zip(shown, thumbnails, strict=True)),
        skipped=list(findings.skipped.items())[:_SKIPPED_SHOWN],
    )


def _pairs(findings: Findings) -> Iterator[_Pair]:
    """Pairs of files with direct evidence between them."""
    # Of identical files, the first in each split stands for the rest.
    files: dict[str, dict[str, AuditedFile]] = defaultdict(dict)
    for file in findings.files:
        for earlier in files[file.hash].values():
            yield _Pair(earlier, file, COPY, "identical files", 1)
        files[file.hash].setdefault(file.split, file)
    for link in findings.copies.links:
        for one, other in product(files[link.a].values(), files[link.b].values()):
            yield _Pair(one, other, link.kind, link.edit, link.score)


def _thumbnail(path: Path) -> str:
    try:
        return thumbnail_uri(load_image(path, min_side=_THUMBNAIL), _THUMBNAIL)
    except BadImageError:  # It has changed since it was examined.
        return ""
