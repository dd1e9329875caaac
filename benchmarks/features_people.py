"""How often the person detector is right.

python -m benchmarks.features_people DATA PEOPLE [--images N]

PEOPLE is a folder of photos whose main subject is a person.
"""

import argparse
from functools import partial
from pathlib import Path

from birds.backbones.people import SIZE, shows_person
from birds.core.images import load_image


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("people", type=Path)
    parser.add_argument("--images", type=int, default=200)
    options = parser.parse_args()
    kinds = {
        "people": options.people.iterdir(),
        "birds": options.data.glob("swiss-birds/train_images/*/*"),
        "flowers": options.data.glob("flowers/*/*"),
    }
    for kind, paths in kinds.items():
        photos = sorted(paths)
        step = max(1, len(photos) // options.images)
        # The thresholds were chosen on the files from 0 in steps of `step`; these lie between.
        photos = photos[step // 2 :: step][: options.images]
        answers = shows_person([partial(load_image, path, min_side=SIZE) for path in photos])
        print(f"{kind}: {sum(answers)} of {len(photos)} called a person")
        for path, answer in zip(photos, answers, strict=True):
            if answer != (kind == "people"):
                print(f"  wrong by its folder: {path}")


if __name__ == "__main__":
    main()
