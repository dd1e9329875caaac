"""Runs: what one training leaves in `runs/`, and how it is found again."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from birds.backbones.conversion import (
    Network,
    converted_network,
    load_saved_model,
    method_name,
    saved_network,
)
from birds.backbones.registry import FEATURES
from birds.backbones.runtime import Runner
from birds.core.errors import RequestError, unknown_name
from birds.core.files import write_atomically
from birds.core.project import Project
from birds.datasets.crops import Crop
from birds.train.head import Head
from birds.train.history import Phase
from birds.train.novelty import Novelty

FORMAT_VERSION = 1
RECORD_FILE = "run.json"
MODEL_FILE = "model.keras"
CLASSES_FILE = "classes.json"
SEEN_FILE = "seen.txt"
HEAD_FILE = "head.npz"
NOVELTY_FILE = "novelty.npz"


@dataclass(frozen=True)
class Record:
    """The contents of `run.json`."""

    order: int  # The newest run has the highest.
    request: str  # A digest of all that the result depends on.
    model: str
    options: dict[str, Any]
    dataset: str  # The version that it was trained on.
    crop: Crop
    network: str  # Names the backbone's features, in the cache and the fast runtime.
    train_images: int
    val_images: int
    val_leaked: int  # Validation images whose group is in training too.
    train_accuracy: float
    val_accuracy: float
    history: list[Phase]

    def write(self, folder: Path) -> None:
        plain = {"format": FORMAT_VERSION, **asdict(self)}
        write_atomically(folder / RECORD_FILE, json.dumps(plain, indent=1))


class _TrainedNetwork(Network):
    """Shares the features that training cached. Where this machine lacks the converted backbone,
    it converts the run's own file, so no weights are needed."""

    def __init__(self, method: str, model_file: Path) -> None:
        super().__init__(method, partial(load_saved_model, model_file), FEATURES)
        self._model_file = model_file

    @cached_property
    def _source(self) -> Network:
        return converted_network(self.method) or saved_network(self._model_file, FEATURES)

    def runner(self, pictures: int) -> Runner:
        return self._source.runner(pictures)


@dataclass(frozen=True)
class Run:
    """A finished run. Its large parts load on first use."""

    folder: Path
    record: Record
    classes: list[str]  # In the order of the model's outputs.

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model_file(self) -> Path:
        return self.folder / MODEL_FILE

    @cached_property
    def seen(self) -> frozenset[str]:
        """The hashes of the originals that it trained, stopped or calibrated on."""
        return frozenset((self.folder / SEEN_FILE).read_text(encoding="ascii").split())

    @cached_property
    def network(self) -> Network:
        if self.record.network.endswith(method_name()):  # Trained at this machine's precision.
            return _TrainedNetwork(self.record.network, self.model_file)
        return saved_network(self.model_file, FEATURES)

    @cached_property
    def head(self) -> Head:
        return Head.load(self.folder / HEAD_FILE)

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty.load(self.folder / NOVELTY_FILE)


def open_run(folder: Path) -> Run:
    try:
        plain = json.loads((folder / RECORD_FILE).read_bytes())
        if plain.pop("format") > FORMAT_VERSION:
            raise RequestError(f"{folder} was made by a newer birds. Upgrade to open it.")
        plain["crop"] = Crop(**plain["crop"])
        plain["history"] = [Phase.from_plain(phase) for phase in plain["history"]]
        return Run(folder, Record(**plain), json.loads((folder / CLASSES_FILE).read_bytes()))
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise RequestError(f"The run in {folder} is damaged. Delete that folder.") from error


def list_runs(project: Project) -> list[Run]:
    """The finished runs, oldest first. Unfinished ones lie in hidden folders."""
    records = project.runs_folder.glob(f"[!.]*/{RECORD_FILE}")
    runs = [open_run(record.parent) for record in records]
    return sorted(runs, key=lambda run: (run.record.order, run.name))


def find_run(project: Project, name: str | Path | None = None) -> Run:
    """The run with this name, number or folder; a model's newest run; or the newest of all."""
    runs = list_runs(project)
    wanted = str(name or "")
    by_name = [run for run in runs if wanted == run.name]
    by_number = [run for run in runs if wanted.zfill(3) == run.name.partition("-")[0]]
    by_model = [run for run in runs if wanted.lower() in ("", run.record.model)]
    if found := by_name or by_number or by_model:
        return found[-1]
    for folder in (Path(wanted), Path(wanted).parent):
        if wanted and Path(wanted).exists() and (folder / RECORD_FILE).is_file():
            return open_run(folder.absolute())
    if not runs:
        raise RequestError("The project has no trained model yet. Run 'birds train' first.")
    raise unknown_name("run", wanted, (run.name for run in runs))


def next_order(runs: Iterable[Run]) -> int:
    return 1 + max((run.record.order for run in runs), default=0)


def claim_folder(project: Project, model: str) -> Path:
    """The place for a new run, with what killed runs left cleared away. Needs the lock."""
    for draft in project.runs_folder.glob(".*.part"):
        shutil.rmtree(draft, ignore_errors=True)
    prefixes = (path.name.partition("-")[0] for path in project.runs_folder.glob("*"))
    number = 1 + max((int(prefix) for prefix in prefixes if prefix.isdecimal()), default=0)
    return project.runs_folder / f"{number:03}-{model}"


def make_newest(run: Run, runs: list[Run]) -> None:
    if run.folder != runs[-1].folder:
        replace(run.record, order=next_order(runs)).write(run.folder)
