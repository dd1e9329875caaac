"""Accuracy and time of each crop, by grouped 5-fold cross-validation on training photos.

python -m benchmarks.curation_crops PROJECT [--photos N] [--scenes FOLDER] [--sheet FILE]

Only photos that are not square are used. With --scenes, each photo is instead laid at a random
place and size on a 3:2 ground, which is a blurred picture from FOLDER.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.accuracy_folds import own_head, report
from birds.backbones.conversion import backbone_network
from birds.backbones.features import stream_maps
from birds.core.cache import open_cache
from birds.core.files import content_hash
from birds.core.images import load_image
from birds.core.project import open_project
from birds.datasets.crops import CROP_MODES, Crop
from birds.datasets.listing import list_images
from birds.datasets.manifest import ORIGINAL, read_dataset
from birds.train.options import TrainOptions
from birds.train.samples import Sample

SIZE = 224
SCENE = (672, 448)


def patch_map_crop(network, pixels):
    """The rival of the detector: the largest blob on the first principal axis of the patches."""
    squeezed = cv2.resize(pixels, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    ((_, patches),) = stream_maps(network, [("", lambda: squeezed)])
    grid = len(patches)
    rows = patches.reshape(grid * grid, -1)
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    rows -= rows.mean(axis=0)
    side = np.linalg.eigh(rows @ rows.T)[1][:, -1].reshape(grid, grid)
    side *= np.sign(side[1:-1, 1:-1].sum())  # The border is taken for background.
    blobs, _ = ndimage.label(side > (side[side > 0].mean() + side[side <= 0].mean()) / 2)
    down, across = ndimage.find_objects(blobs)[np.bincount(blobs.ravel())[1:].argmax()]
    box = tuple(edge / grid for edge in (across.start, down.start, across.stop, down.stop))
    return Crop(SIZE).around(pixels, box)


def scene(photo, grounds, random):
    ground = load_image(grounds[random.integers(len(grounds))])
    canvas = cv2.GaussianBlur(cv2.resize(ground, SCENE), (0, 0), 12)
    side = round(SCENE[1] * random.uniform(0.4, 1))
    left, top = (random.integers(whole - side + 1) for whole in SCENE)
    canvas[top : top + side, left : left + side] = Crop(side).cut(photo)
    return canvas


def training_pictures(project, dataset, asked):
    originals, random = project.catalog.originals(), np.random.default_rng(0)
    files = [file for file in dataset.split("train") if file.variant == ORIGINAL]
    if not asked.scenes:
        shapes = {key: image.width / image.height for key, image in originals.items()}
        files = [file for file in files if not 0.9 < shapes[file.hash] < 1.1]
    files = sorted(files, key=lambda file: file.hash)[: asked.photos]
    paths = [project.original_path(originals[file.hash]) for file in files]
    pictures = [load_image(path, min_side=Crop(SIZE, "subject").least_side) for path in paths]
    if asked.scenes:
        grounds = sorted(list_images(asked.scenes).images.values())
        pictures = [scene(picture, grounds, random) for picture in pictures]
    return files, pictures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--photos", type=int, default=400)
    parser.add_argument("--scenes", type=Path)
    parser.add_argument("--sheet", type=Path)
    asked, options = parser.parse_args(), TrainOptions()
    cutters = {mode: Crop(SIZE, mode).cut for mode in CROP_MODES}
    cutters["patch map"] = partial(patch_map_crop, backbone_network(options.spec, SIZE))
    with open_project(asked.project, lock=False) as project:
        dataset, strips = read_dataset(project.dataset_folder), []
        files, pictures = training_pictures(project, dataset, asked)
        for name, cut in cutters.items():
            cut(pictures[0])
            start = time.process_time()
            crops = list(map(cut, pictures))
            each = 1000 * (time.process_time() - start) / len(crops)
            samples = [
                Sample(content_hash(x.tobytes()), x.copy, dataset.classes.index(f.label), f.group)
                for x, f in zip(crops, files, strict=True)
            ]
            with open_cache(project.features_file) as cache:
                method = partial(own_head, options, SIZE, cache)
                report(f"{name}, {each:.1f} ms of CPU a photo", samples, set(samples), method)
            strips.append([np.hstack(crops[start : start + 10]) for start in (0, 10)])
    if asked.sheet:
        Image.fromarray(np.vstack(np.concatenate(strips, axis=1))).save(asked.sheet)


if __name__ == "__main__":
    main()
