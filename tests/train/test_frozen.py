"""Training on fewer variants and in 8 bits, while all that is scored stays exact."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import birds
from birds.backbones import eight_bit
from birds.backbones.conversion import backbone_network, load_saved_model
from birds.backbones.features import compute_features
from birds.backbones.registry import MODELS, get_model
from birds.backbones.runtime import eight_bit_allowed
from birds.core.cache import open_cache
from birds.datasets.crops import Crop
from birds.train import frozen
from birds.train.novelty import unit
from birds.train.samples import Sample
from tests.train.projects import build, draw_classes, train

on_x86 = pytest.mark.skipif(not eight_bit_allowed(), reason="8 bits are for x86-64")


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["", "flip", "tone"])), max_size=40))
def test_variants_only_fill_a_class(kinds):
    samples = [Sample(str(n), None, label, "", variant) for n, (label, variant) in enumerate(kinds)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frozen, "ENOUGH_PER_CLASS", 6)
        kept = frozen.enough_variants(samples)
        assert frozen.enough_variants(samples[::-1]) == kept[::-1]
    photos = [sample for sample in samples if not sample.variant]
    assert [sample for sample in kept if not sample.variant] == photos
    had, least, has = (Counter(x.label for x in part) for part in (samples, photos, kept))
    assert has == {label: min(count, max(6, least[label])) for label, count in had.items()}
    toned = {sample.label for sample in kept if sample.variant == "tone"}
    assert all(x in kept for x in samples if x.variant == "flip" and x.label in toned)


def test_all_variants_can_be_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(frozen, "ENOUGH_PER_CLASS", 10)
    project = build(tmp_path / "p", draw_classes(tmp_path / "photos", range(12)), variants="mild")
    files = len(birds.read_dataset(project / "dataset").split("train"))
    assert train(project).train_images == 30 < files
    assert train(project, all_variants=True).train_images == files


@on_x86
@pytest.mark.parametrize("name", [name for name, spec in MODELS.items() if spec.eight_bit])
def test_eight_bit_features_of_real_photos_are_close(name, real_data):
    paths = sorted(real_data.glob("swiss-birds/showcase_images/*/*"))[::3]
    photos = [("", lambda path=path: Crop().load(path)) for path in paths]
    network = backbone_network(get_model(name), 224)
    rough = compute_features(network.in_eight_bits(), photos)
    cosines = (unit(rough) * unit(compute_features(network, photos))).sum(axis=1)
    assert 0.97 < cosines.min() <= cosines.max() < 0.9995
    reopened = backbone_network(get_model(name), 224).in_eight_bits()
    assert reopened.reopen()
    np.testing.assert_array_equal(compute_features(reopened, photos), rough)


def test_a_rounding_that_does_harm_is_not_used(monkeypatch):
    graph = backbone_network(get_model("resnet18"), 64).graph()
    monkeypatch.setattr(eight_bit, "_LARGEST_WEIGHT", 1)
    assert eight_bit.in_eight_bits(graph) is graph


@pytest.mark.parametrize(
    ("machine", "setting"), [("aarch64", ""), ("arm64", ""), ("x86_64", "bfloat16")]
)
def test_no_eight_bits_on_arm_or_when_forbidden(machine, setting, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setenv("BIRDS_PRECISION", setting)
    network = backbone_network(get_model("resnet50"), 64)
    assert network.in_eight_bits() is network


@on_x86
def test_only_variants_are_rounded_and_the_saved_model_agrees(tmp_path, monkeypatch):
    monkeypatch.setattr(frozen, "FEWEST_FOR_EIGHT_BITS", 10)
    monkeypatch.setattr(frozen, "ENOUGH_PER_CLASS", 20)
    project = build(tmp_path / "p", draw_classes(tmp_path / "photos", range(12)), variants="mild")
    dataset = birds.read_dataset(project / "dataset")
    result = train(project, model="dinov2-small")

    photos = sum(file.variant == "original" for file in dataset.split("train"))
    network = backbone_network(get_model("dinov2-small"), 64)
    with open_cache(project / "cache" / "features.sqlite") as cache:
        assert len(cache.keys(network.in_eight_bits().method)) == 60 - photos
        assert len(cache.keys(network.method)) == photos + result.val_images
    assert (result.train_images, result.val_accuracy) == (60, 1)
    monkeypatch.setenv("BIRDS_PRECISION", "bfloat16")
    assert not train(project, model="dinov2-small").reused
    paths = [dataset.folder / file.path for file in dataset.split("test")]
    plain = load_saved_model(result.model_file)(np.stack([birds.load_image(x) for x in paths]))
    found = birds.predict(project, paths, birds.PredictOptions(reject=False)).predictions
    np.testing.assert_allclose([one.confidence for one in found], np.max(plain, 1), atol=0.02)
