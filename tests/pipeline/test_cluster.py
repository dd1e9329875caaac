"""`--ray` on a real cluster of two nodes gives what one machine gives."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
import time
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import birds
from birds.backbones.conversion import backbone_network
from birds.backbones.features import compute_features
from birds.backbones.registry import get_model
from birds.core.cluster import Needs, current_cluster, workers_write
from birds.core.errors import RequestError, UnfinishedError
from birds.core.images import hash_file
from birds.core.workers import Workers
from birds.crawler import carriers, failures
from birds.crawler.pacing import Manners
from birds.train.head import Head
from tests.crawler.helpers import url_list, wait_until
from tests.standins.cluster import two_nodes
from tests.standins.server import Reply, serve
from tests.support import BIRDS, birds_json, encoded, picture, run_birds, save
from tests.train.projects import QUICK, TINTS, draw_classes, drawn


@pytest.fixture(scope="module")
def nodes():
    if not find_spec("ray"):  # Not imported yet, since it reads its settings as it loads.
        pytest.skip("needs the ray extra")
    with two_nodes() as cluster, pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.environment.items():
            patch.setenv(name, value)
        yield cluster


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Small and large photos, copies of some, and a file that is no picture."""
    folder = draw_classes(tmp_path_factory.mktemp("photos"), range(50))
    for label in TINTS:
        for seed in range(10):
            save(folder / label / f"copy-{seed}.jpg", drawn(label, seed)[10:, 20:].repeat(3, 0))
            large = drawn(label, 100 + seed).repeat(3, 0).repeat(3, 1)
            save(folder / label / f"large-{seed}.jpg", large)
    (folder / "amsel" / "broken.jpg").write_text("no picture")
    return folder


@pytest.fixture(scope="module")
def alone(photos, tmp_path_factory):
    project = tmp_path_factory.mktemp("alone")
    birds.import_images(project, photos)
    birds.build_dataset(project)
    return project


def dataset_files(project):
    files = (path for path in (project / "dataset").rglob("*.*") if path.name != "README.md")
    return {path.relative_to(project): path.read_bytes() for path in files}


def run_and_kill_a_worker(nodes, title, *arguments, when=lambda: True):
    with subprocess.Popen(
        [*BIRDS, *map(str, arguments), "--ray", nodes.address],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        victims = []
        wait_until(lambda: when() and (victims.extend(nodes.workers(title)) or victims), command)
        victims[0].kill()
        said = command.stderr.read()
        assert (command.wait(), "Traceback" in said) == (0, False), said


def test_the_same_dataset_even_if_workers_are_killed(nodes, photos, alone, tmp_path):
    run_and_kill_a_worker(nodes, "_work", "import", photos, "-p", tmp_path)
    cropping = (tmp_path / "cache" / "copies.sqlite").exists
    run_and_kill_a_worker(nodes, "_work", "build-dataset", "-p", tmp_path, when=cropping)
    assert dataset_files(tmp_path) == dataset_files(alone)
    assert birds.status(tmp_path).skipped == {"not an image in a supported format": 1}


def test_the_same_model_and_predictions(nodes, photos, alone, tmp_path, monkeypatch):
    options = birds.TrainOptions(QUICK)
    here = birds.train_model(alone, options)
    expected = birds.predict(alone, photos, birds.PredictOptions(reject=False))
    birds.import_images(tmp_path, photos)
    birds.build_dataset(tmp_path)
    # Nothing may run here, not even the few validation photos.
    monkeypatch.setattr("birds.core.cluster._FEWEST_ITEMS", 1)
    monkeypatch.setattr("birds.backbones.conversion.Network.runner", None)
    monkeypatch.setattr("birds.train.runs._TrainedNetwork.runner", None)
    with birds.ray_cluster(nodes.address):
        there = birds.train_model(tmp_path, options)
        found = birds.predict(tmp_path, photos, birds.PredictOptions(reject=False))
    heads = (Head.load(run.model_file.with_name("head.npz")).weights for run in (here, there))
    for ours, theirs in zip(*heads, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)
    assert [one.label for one in found.predictions] == [one.label for one in expected.predictions]
    assert found.skipped == expected.skipped != {}


def test_eight_bit_features_are_the_same_there(nodes):
    network = backbone_network(get_model("resnet18"), 64).in_eight_bits()
    sources = [("", picture(seed, 64, 64).copy) for seed in range(64)]
    here = compute_features(network, sources)
    with birds.ray_cluster(nodes.address):
        np.testing.assert_allclose(compute_features(network, sources), here, atol=1e-3)


def test_an_audit_by_a_relative_path_finds_the_same(nodes, photos, tmp_path):
    audit = partial(birds_json, "audit", photos.name, "--report", tmp_path / "report.html")
    assert audit("--ray", "auto", cwd=photos.parent) == audit(cwd=photos.parent)


class Host:
    """Answers slowly, and counts the most requests that it ever had at once."""

    def __init__(self):
        self.most = self._open = 0
        self._lock = threading.Lock()

    def __call__(self, request):
        if not request.path[1:].isdigit():
            return None
        with self._lock:
            self._open += 1
            self.most = max(self.most, self._open)
        time.sleep(0.1)
        with self._lock:
            self._open -= 1
        return encoded(picture(int(request.path[1:]), 500, 460))


def redirect_to(server):
    return lambda request: Reply(status=302, headers={"Location": server.url + request.path})


def test_a_host_has_one_limit_for_all_nodes_even_behind_a_redirect(nodes, tmp_path):
    host = Host()
    with serve(host) as server, serve(redirect_to(server), "127.0.0.2") as other:
        urls = [f"{(server, other)[n % 2].url}/{n}" for n in range(60)] + [f"{server.url}/gone"]
        urls = url_list(tmp_path, urls)
        result = birds_json("crawl", "--urls", urls, "-p", tmp_path / "p", "--ray", nodes.address)
    assert (result["downloaded"], result["reasons"]) == (60, {"HTTP 404 Not Found": 1})
    assert 1 < host.most <= Manners().connections


def test_both_nodes_fetch_and_one_without_a_network_costs_no_photo(nodes, tmp_path, monkeypatch):
    on, asked = carriers.ClusterCarrier._on, [0, 0]

    async def first_is_offline(carrier, node, *request):
        asked[node is not carrier._nodes[0]] += 1
        if node is carrier._nodes[0]:
            raise failures.FetchError(failures.NO_CONNECTION, passing=True)
        return await on(carrier, node, *request)

    monkeypatch.setattr(carriers.ClusterCarrier, "_on", first_is_offline)
    with serve(Host()) as server, birds.ray_cluster(nodes.address):
        urls = url_list(tmp_path, [f"{server.url}/{n}" for n in range(90)])
        result = birds.crawl(tmp_path / "p", birds.CrawlRequest(urls=urls))
    assert (result.downloaded, len(server.log)) == (90, 91)
    assert 0 < asked[0] < asked[1]


def test_a_crawl_loses_nothing_with_a_worker_and_keeps_the_delay(nodes, tmp_path):
    host = Host()

    def answer(request):
        slow = request.path == "/robots.txt" and "127.0.0.2" in request.headers["Host"]
        return b"User-agent: *\nCrawl-delay: 0.25" if slow else host(request)

    with serve(answer) as quick, serve(answer, "127.0.0.2") as slow:
        urls = url_list(tmp_path, [f"{(quick if n % 6 else slow).url}/{n}" for n in range(72)])
        crawl = ("crawl", "--urls", urls, "-p", tmp_path / "p")
        run_and_kill_a_worker(nodes, "_NodeCarrier", *crawl, when=lambda: len(quick.log) > 20)
        times = [request.time for request in slow.log[1:]]
        birds.crawl(tmp_path / "alone", birds.CrawlRequest(urls=urls))
    # A request that is held up on its way may come closer to the next, but none may bunch.
    assert min(times[at + 3] - times[at] for at in range(len(times) - 3)) > 0.25
    assert np.median([b - a for a, b in pairwise(times)]) > 0.2
    for project in ("p", "alone"):
        birds.build_dataset(tmp_path / project)
    assert dataset_files(tmp_path / "p") == dataset_files(tmp_path / "alone")
    assert birds.status(tmp_path / "p").images == 72


def test_what_goes_wrong_on_a_node_is_a_message(nodes, tmp_path):
    with birds.ray_cluster(nodes.address):
        cluster = current_cluster()
        assert cluster.cores == len(cluster.ray.nodes()) == 2
        with workers_write(tmp_path / "own"), pytest.raises(RequestError, match="cannot see"):
            (tmp_path / "own").rename(tmp_path / "elsewhere")
            list(cluster.map(abs, [1]))
        # Each process has a /proc/self of its own, so this is a file that only we can see.
        with save(tmp_path / "a.jpg", picture(0)).open() as file, Workers() as workers:
            os.dup2(file.fileno(), 777)
            with pytest.raises(RequestError, match="cannot see /proc/self/fd/777"):
                list(workers.map(hash_file, [Path(file.name)] * 64 + [Path("/proc/self/fd/777")]))
            os.close(777)
            assert "cannot be read" in next(workers.map(hash_file, [tmp_path / "b"] * 64)).reason
        with pytest.raises(FileNotFoundError):
            list(cluster.map(os.stat, [tmp_path / "absent"]))
        with pytest.raises(UnfinishedError, match="No module named 'absent'"):
            list(cluster.map(__import__, ["absent"]))
    assert current_cluster() is None


def test_a_node_with_another_release_is_refused():
    with pytest.raises(RequestError, match="another version"):
        Needs((), source="other").check()


@pytest.mark.parametrize("address", ["local", "", "ray://127.0.0.1:1", "127.0.0.1:port"])
def test_birds_never_starts_a_cluster(nodes, address):
    with pytest.raises(RequestError, match="HOST:PORT"), birds.ray_cluster(address):
        pass


def test_an_address_where_nothing_listens(nodes, tmp_path):
    with contextlib.closing(socket.socket()) as unused:
        unused.bind(("127.0.0.1", 0))
        done = run_birds("train", "-p", tmp_path, "--ray", f"127.0.0.1:{unused.getsockname()[1]}")
    assert (done.returncode, "No Ray cluster answers" in done.stderr) == (3, True)


def test_without_ray_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(RequestError, match=r"pip install '\.\[ray\]'"), birds.ray_cluster("auto"):
        pass
