import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as peer

from birds.evaluate import metrics


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    labels, chances = random.integers(0, 7, 300), random.dirichlet(np.ones(7), 300)
    said = chances.argmax(axis=1)
    confusion = metrics.confusion_matrix(chances, labels)
    scores = metrics.class_scores(confusion, list("abcdefg"))

    assert (confusion == peer.confusion_matrix(labels, said)).all()
    assert metrics.log_loss(chances, labels) == pytest.approx(peer.log_loss(labels, chances))
    assert metrics.top_accuracy(chances, labels, 5) == peer.top_k_accuracy_score(
        labels, chances, k=5
    )
    assert metrics.balanced_accuracy(scores) == pytest.approx(
        peer.balanced_accuracy_score(labels, said)
    )
    ours = [(one.precision, one.recall, one.f1, one.images) for one in scores]
    assert np.transpose(ours) == pytest.approx(
        np.array(peer.precision_recall_fscore_support(labels, said))
    )


def test_a_class_without_test_images_does_not_lower_the_balanced_accuracy():
    scores = metrics.class_scores(np.diag([4, 0]), ["a", "b"])
    assert scores[1] == metrics.ClassScore("b", 0, None, None, None)
    assert metrics.balanced_accuracy(scores) == 1


def test_calibration_error():
    chances = np.array([[0.95, 0.05]] * 10 + [[0.0, 1.0]] * 10 + [[0.65, 0.35]] * 20)
    labels = np.array([0] * 10 + [1] * 10 + [0] * 5 + [1] * 15)
    bins = metrics.confidence_bins(chances, labels)
    assert metrics.calibration_error(bins) == pytest.approx((0.025 + 0.4) / 2)


@pytest.mark.parametrize(("right", "count"), [(0, 1), (1, 1), (10, 10), (45, 50), (0, 20)])
def test_lone_images_get_wilsons_interval(right, count):
    interval = metrics.accuracy_interval(np.arange(count) < right, range(count))
    assert interval == pytest.approx(
        binomtest(right, count).proportion_ci(method="wilson"), abs=1e-6
    )


@pytest.mark.parametrize("right", [20, 17])
def test_repeating_each_image_in_its_group_adds_no_certainty(right):
    correct = np.arange(20) < right
    repeated = metrics.accuracy_interval(np.repeat(correct, 8), np.repeat(range(20), 8))
    assert repeated == pytest.approx(metrics.accuracy_interval(correct, range(20)))


@pytest.mark.parametrize("accuracy", [0.6, 0.97])
@pytest.mark.parametrize("groups", [6, 100])
@pytest.mark.parametrize("spread", [0.05, 1, 100])
def test_the_interval_covers_the_truth(accuracy, groups, spread):
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(400):
        group = np.repeat(range(groups), random.geometric(0.25, groups))
        chance = random.beta(accuracy * spread, (1 - accuracy) * spread, groups)
        low, high = metrics.accuracy_interval(random.random(len(group)) < chance[group], group)
        covered += low <= accuracy <= high
    assert covered / 400 >= 0.92
