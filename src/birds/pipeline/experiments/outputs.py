"""An experiment's files: CSV, JSON, the chart and the HTML report."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from itertools import islice
from pathlib import Path

from birds.core.files import write_atomically
from birds.core.outputs import output_file
from birds.core.tables import write_table
from birds.pipeline.experiments.arms import ARMS
from birds.pipeline.experiments.bootstrap import Trial
from birds.pipeline.experiments.photos import File
from birds.pipeline.experiments.results import ArmResult, Leakage, Study
from birds.report.claims_plot import Claims, claims_plot
from birds.report.html import PAGE_MARK, data_uri, thumbnail_uri, write_page
from birds.split.rules import TEST, TRAIN, VAL

FORMAT_VERSION = 1
_PAIRS_SHOWN = 3
_THUMBNAIL = 150
_MARKS = {
    "report.html": PAGE_MARK,
    "chart.svg": b"Matplotlib",
    "arms.csv": b"name,description,val_leak",
    "splits.csv": b"fold,path,variant",
    "rows.csv": b"model,train_accuracy",
    **dict.fromkeys(("arms.json", "rows.json"), b'"format_version"'),
}


@dataclass(frozen=True)
class _Pair:
    role: str
    held_out: File
    trained: File


def results_folder(out: str | Path) -> Path:
    """A folder in which an experiment would overwrite nothing but earlier results."""
    folder = Path(out).expanduser().resolve()
    for name, mark in _MARKS.items():
        output_file(folder / name, "--out", mark)
    return folder


def write_leakage(
    result: Leakage, name: str, files: Sequence[File], folds: Sequence[Mapping[str, Trial]]
) -> None:
    _write_arms(result)
    rows = (
        (number, file.origin.source, file.variant, file.origin.label, file.sample.group, *roles)
        for number, fold in enumerate(folds, start=1)
        for file, *roles in zip(files, *(trial.roles for trial in fold.values()), strict=True)
    )
    write_table(result.splits, ("fold", "path", "variant", "label", "group", *folds[0]), rows)
    _write_json(result, result.table.with_suffix(".json"))
    chart = claims_plot({result.model: arm_claims(result.arms)})
    write_atomically(result.chart, chart)
    write_page(
        "leakage.html",
        result.report,
        name=name,
        result=result,
        chart=data_uri(chart, "image/svg+xml"),
        pairs={arm.name: list(_leaked_pairs(files, folds[0][arm.name].roles)) for arm in ARMS},
        thumbnail=lambda file: thumbnail_uri(file.sample.load(), _THUMBNAIL),
    )


def arm_claims(arms: Sequence[ArmResult]) -> list[Claims]:
    return [
        Claims(
            arm.description,
            arm.test_leak,
            arm.true_accuracy,
            arm.val_accuracy,
            arm.test_accuracy,
            arm.intervals["test_gap"],
        )
        for arm in arms
    ]


def write_study(study: Study, name: str) -> None:
    splits = (TRAIN, VAL, TEST)
    measured = [f"{split}_accuracy" for split in (*splits, "unseen")]
    columns = ["model", *measured, "head_only", "not_run"]
    rows = (
        [*(getattr(row, column) for column in columns), len(row.seeds), *astuple(row.published)]
        for row in study.rows
    )
    write_table(study.table, [*columns, "seeds", *(f"published_{one}" for one in splits)], rows)
    _write_json(study, study.table.with_suffix(".json"))
    write_page("study.html", study.report, name=name, study=study)


def _write_arms(result: Leakage) -> None:
    rows = []
    for row in map(asdict, result.arms):
        for measure, (low, high) in row.pop("intervals").items():
            row |= {f"{measure}_low": low, f"{measure}_high": high}
        rows.append(row)
    write_table(result.table, list(rows[0]), (list(row.values()) for row in rows))


def _write_json(result: Leakage | Study, path: Path) -> None:
    plain = {"format_version": FORMAT_VERSION} | asdict(result)
    write_atomically(path, json.dumps(plain, indent=1, default=str))


def _leaked_pairs(files: Sequence[File], roles: Sequence[str]) -> Iterator[_Pair]:
    """A few held-out files, each of another group, with what training saw of that group."""
    trained = defaultdict(list)
    for file, role in zip(files, roles, strict=True):
        if role == TRAIN:
            trained[file.sample.group].append(file)

    def pairs(wanted: str) -> Iterator[_Pair]:
        for file, role in zip(files, roles, strict=True):
            if role == wanted and (seen := trained.pop(file.sample.group, None)):
                yield _Pair(role, file, next((f for f in seen if f.photo == file.photo), seen[0]))

    for role in (VAL, TEST):
        yield from islice(pairs(role), _PAIRS_SHOWN)
