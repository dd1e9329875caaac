"""The Swiss study's recipe, in plain OpenCV and Keras: recipe.py PHOTOS OUT [UNSEEN]

Without UNSEEN, a labelled folder to score on afterwards, it stops after the crops.
"""

import json
import random
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import cv2

SIZE = 224


def cut(path):
    picture = cv2.imread(path)
    scale = SIZE / min(picture.shape[:2])
    # Area, since any cheaper filter turns a large photo's fine detail into noise.
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    top, left = ((side - SIZE) // 2 for side in small.shape[:2])
    return small[top : top + SIZE, left : left + SIZE]


def opencv_loop(photos, out):
    chance = random.Random(0)
    for folder in sorted(photos.iterdir()):
        paths = sorted(folder.iterdir())
        chance.shuffle(paths)
        for split, part in (
            ("train", paths[len(paths) // 5 :]),
            ("test", paths[: len(paths) // 5]),
        ):
            (out / split / folder.name).mkdir(parents=True)
            for path in part:
                views = [crop := cut(path), cv2.flip(crop, 1)]
                for view in views[:2]:
                    gain, offset = chance.uniform(0.7, 3), chance.uniform(0, 100)
                    views.append(cv2.convertScaleAbs(view, alpha=gain, beta=offset))
                for number, view in enumerate(views):
                    cv2.imwrite(out / split / folder.name / f"{path.stem}-{number}.jpg", view)


def train_and_test(out):
    from birds.backbones.framework import keras
    from birds.backbones.networks import build_backbone
    from birds.backbones.registry import get_model

    keras.utils.set_random_seed(0)
    read, shape = keras.utils.image_dataset_from_directory, {"image_size": (SIZE, SIZE)}
    train, val = read(
        out / "train", validation_split=0.2, subset="both", seed=42, verbose=False, **shape
    )
    backbone = build_backbone(get_model("resnet50"), SIZE)
    backbone.trainable = False
    head = [keras.layers.Dense(1024, "relu"), keras.layers.Dense(len(train.class_names), "softmax")]
    model = keras.Sequential([backbone, *head])
    model.compile("rmsprop", "sparse_categorical_crossentropy", metrics=["accuracy"])
    stop = keras.callbacks.EarlyStopping("val_accuracy", patience=2, restore_best_weights=True)
    history = model.fit(train, validation_data=val, epochs=50, callbacks=[stop], verbose=0)
    model.evaluate(read(out / "test", verbose=False, **shape), verbose=0)
    return model, train.class_names, len(history.epoch)


def main():
    import numpy as np

    photos, out, *unseen = map(Path, sys.argv[1:])
    opencv_loop(photos, out)
    if unseen:
        with redirect_stdout(sys.stderr):  # Keras reports the split even when told to be quiet.
            model, classes, epochs = train_and_test(out)
        start, paths = time.perf_counter(), sorted(unseen[0].glob("*/*"))
        answers = model.predict(np.stack([cut(path)[..., ::-1] for path in paths]), verbose=0)
        right = answers.argmax(axis=1) == [classes.index(path.parent.name) for path in paths]
        scoring = time.perf_counter() - start
        print(json.dumps({"accuracy": right.mean(), "epochs": epochs, "scoring": scoring}))


if __name__ == "__main__":
    main()
