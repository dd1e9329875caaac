"""Pictures a second in PyTorch, run by an interpreter that has timm and transformers."""

import json
import sys
import time

import numpy as np
import torch
from publishers_peer import published, randomised, standardised

BATCH = 16


@torch.no_grad()
def main():
    source, pictures, random = sys.argv[1], np.load(sys.argv[2]), sys.argv[3:]
    model, features, settings = randomised(source, pictures[:2]) if random else published(source)
    rates = {}
    for name in ("float32", "bfloat16"):
        kind = getattr(torch, name)
        model.to(kind).to(memory_format=torch.channels_last)
        batches = standardised(pictures, settings).to(kind).split(BATCH)
        features(batches[0])
        start = time.perf_counter()
        for batch in batches:
            features(batch)
        rates[f"PyTorch {name}"] = len(pictures) / (time.perf_counter() - start)
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
