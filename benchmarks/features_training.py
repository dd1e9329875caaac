"""`birds train resnet50` on the Swiss set, beside the frozen phase of the study's recipe.

python -m benchmarks.features_training DATA [--share 0.5]

One epoch of the study is timed after a warm-up, or with --share that part of one. Unix only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from birds.backbones.registry import get_model
from birds.backbones.weights import find_weights

EPOCHS = 7
MODEL = "resnet50"


def birds(*arguments):
    """The seconds and peak gigabytes of one command."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "birds", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def study_epoch(photos, share):
    from birds.backbones.framework import keras
    from birds.backbones.networks import build_backbone

    train, val = keras.utils.image_dataset_from_directory(
        photos, image_size=(224, 224), validation_split=0.2, subset="both", seed=42, verbose=False
    )
    backbone = build_backbone(get_model(MODEL), 224)
    backbone.trainable = False
    head = [keras.layers.Dense(1024, "relu"), keras.layers.Dense(len(train.class_names), "softmax")]
    model = keras.Sequential([backbone, *head])
    model.compile("rmsprop", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(train.take(1), validation_data=val.take(1), verbose=0, shuffle=False)
    parts = [part.take(round(share * len(part))) for part in (train, val)]
    start = time.perf_counter()
    model.fit(parts[0], validation_data=parts[1], verbose=0, shuffle=False)
    return (time.perf_counter() - start) * (len(train) + len(val)) / sum(map(len, parts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--share", type=float, default=1.0)
    options = parser.parse_args()
    find_weights(get_model(MODEL))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(BIRDS_CACHE=f"{scratch}/cache", BIRDS_PROJECT=f"{scratch}/project")
        birds("import", options.data / "swiss-birds")
        birds("build-dataset", "--as-is")
        first = birds("train", MODEL)
        # Another seed, since the very same request would only point at the first run.
        second = birds("train", MODEL, "--seed", 1)
        photo = min(options.data.glob("swiss-birds/showcase_images/*/*"))
        predict = birds("predict", photo)
    for name, figures in (("first train", first), ("second train", second), ("predict", predict)):
        print("{:14}{:6.1f} s {:5.2f} GB".format(name, *figures))
    epoch = study_epoch(options.data / "swiss-birds/train_images", options.share)
    ratio = EPOCHS * epoch / first[0]
    print(f"study's epoch {epoch:6.1f} s; the first train is {ratio:.1f}x as fast as {EPOCHS}")


if __name__ == "__main__":
    main()
