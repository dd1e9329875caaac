"""`birds similar`: the nearest photos by cosine, and k-means clusters of the dataset."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from birds.backbones.conversion import Network, backbone_network
from birds.backbones.registry import DEFAULT_MODEL, get_model
from birds.core.cache import Cache, open_cache
from birds.core.errors import RequestError
from birds.core.files import content_hash
from birds.core.images import load_image, read_image_bytes
from birds.core.project import Project, ProjectPath, open_project
from birds.core.tables import write_table
from birds.curate.copies.detector import Copies
from birds.curate.groups import find_groups
from birds.datasets.crops import Crop
from birds.datasets.manifest import ORIGINAL, Dataset, DatasetFile, read_dataset
from birds.report.html import thumbnail_uri, write_page
from birds.split.rules import SHOWCASE
from birds.train.feature_table import feature_table
from birds.train.novelty import unit
from birds.train.runs import find_run, list_runs
from birds.train.samples import Floats, Integers, file_sample

MAX_TOP = 1000
MAX_CLUSTERS = 1000
_SHOWN_PER_CLUSTER = 12


@dataclass(frozen=True)
class Neighbour:
    path: Path  # In the dataset.
    source: str
    label: str
    similarity: float


@dataclass(frozen=True)
class SimilarPhotos:
    image: Path
    similar: list[Neighbour]
    sheet: Path


@dataclass(frozen=True)
class Cluster:
    number: int
    photos: int
    classes: dict[str, int]  # The commonest first.


@dataclass(frozen=True)
class Clusters:
    clusters: list[Cluster]
    csv: Path
    sheet: Path


@dataclass(frozen=True)
class Collection:
    """One file for each of the dataset's photographs, with features of length 1."""

    folder: Path
    files: list[DatasetFile]
    vectors: Floats

    def nearest(self, vector: Floats, rows: Integers, count: int | None = None) -> list[Neighbour]:
        cosines = (self.vectors @ unit(vector))[rows]
        ranked = np.argsort(-cosines, kind="stable")[:count]
        return [
            Neighbour(self.folder / file.path, file.source, file.label, float(cosine))
            for file, cosine in ((self.files[rows[rank]], cosines[rank]) for rank in ranked)
        ]


def similar_photos(
    project: ProjectPath, image: str | Path, *, top: int = 10, run: str | None = None
) -> SimilarPhotos:
    """The dataset's photos most like `image`. Each counts once, and its own copies not at all."""
    if not 1 <= top <= MAX_TOP:
        raise RequestError(f"--top must be from 1 to {MAX_TOP}, not {top}.")
    path = Path(image).expanduser()
    picture, key = load_image(path, min_side=160), content_hash(read_image_bytes(path))
    with open_project(project) as opened, open_cache(opened.features_file) as cache:
        dataset = read_dataset(opened.dataset_folder)
        network, crop = _network(opened, dataset, run)
        copies = find_groups(opened, {key: path}).copies
        collection = collect_photos(dataset, copies, network, crop, cache)
        (vector,) = feature_table(network, [file_sample(path, crop)], cache)
        others = [copies.group.get(file.hash) != copies.group[key] for file in collection.files]
        found = collection.nearest(vector, np.flatnonzero(others), top)
        sheet = opened.root / "similar" / f"{key[:12]}.html"
        rows = [("The picture", [(thumbnail_uri(picture), path.name, "")])]
        rows.append(("The most similar, by cosine", _tiles(found)))
        write_page("sheet.html", sheet, heading=f"Photos like {path.name}", rows=rows)
    return SimilarPhotos(path, found, sheet)


def cluster_photos(
    project: ProjectPath, clusters: int | None = None, *, run: str | None = None, seed: int = 0
) -> Clusters:
    """Divide the dataset's photos by k-means, by default into as many clusters as classes."""
    from sklearn.cluster import KMeans

    with open_project(project) as opened, open_cache(opened.features_file) as cache:
        dataset = read_dataset(opened.dataset_folder)
        network, crop = _network(opened, dataset, run)
        collection = collect_photos(dataset, find_groups(opened).copies, network, crop, cache)
        most = min(len(collection.files), MAX_CLUSTERS)
        count = min(len(dataset.classes), most) if clusters is None else clusters
        if not 1 <= count <= most:
            raise RequestError(f"--clusters must be from 1 to {most}, not {count}.")
        means = KMeans(count, n_init=4, random_state=seed).fit(collection.vectors)
        members = [
            collection.nearest(centre, np.flatnonzero(means.labels_ == number))
            for number, centre in enumerate(means.cluster_centers_)
        ]
        return _write_clusters(sorted(members, key=len, reverse=True), opened.root / "similar")


def _network(project: Project, dataset: Dataset, run: str | None) -> tuple[Network, Crop]:
    """The features of `run` or the newest run, or before any training the default model's."""
    if run or list_runs(project):
        found = find_run(project, run)
        return found.network, found.record.crop
    return backbone_network(get_model(DEFAULT_MODEL), dataset.crop.size), dataset.crop


def collect_photos(
    dataset: Dataset, copies: Copies, network: Network, crop: Crop, cache: Cache
) -> Collection:
    best: dict[str, DatasetFile] = {}
    for file in sorted(dataset.files, key=lambda file: -copies.quality.get(file.hash, 0)):
        if file.variant == ORIGINAL and file.split != SHOWCASE:
            best.setdefault(copies.group.get(file.hash, file.hash), file)
    files = sorted(best.values(), key=lambda file: file.path)
    samples = [file_sample(dataset.folder / file.path, crop) for file in files]
    return Collection(dataset.folder, files, unit(feature_table(network, samples, cache)))


def _write_clusters(members: list[list[Neighbour]], folder: Path) -> Clusters:
    numbered = dict(enumerate(members, start=1))
    clusters = [
        Cluster(number, len(photos), dict(Counter(one.label for one in photos).most_common()))
        for number, photos in numbered.items()
    ]
    result = Clusters(clusters, folder / "clusters.csv", folder / "clusters.html")
    table = [(one.source, one.label, number) for number in numbered for one in numbered[number]]
    write_table(result.csv, ("source", "label", "cluster"), table)
    rows = [
        (f"Cluster {number}: {len(photos):,} photos", _tiles(photos[:_SHOWN_PER_CLUSTER]))
        for number, photos in numbered.items()
    ]
    heading = "Clusters, each with the photos nearest its centre"
    write_page("sheet.html", result.sheet, heading=heading, rows=rows)
    return result


def _tiles(photos: list[Neighbour]) -> list[tuple[str, str, str]]:
    return [
        (thumbnail_uri(load_image(one.path)), f"{one.label}, {one.similarity:.2f}", one.source)
        for one in photos
    ]
