"""Helpers that tests of several stages share."""

import io
import json
import os
import subprocess
import sys

import cv2
import numpy as np
from PIL import Image

BIRDS = [sys.executable, "-m", "birds"]


def run_birds(*arguments, env=None, cwd=None):
    """Run the real command in a process of its own."""
    done = subprocess.run(
        [*BIRDS, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=900,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def birds_json(*arguments, exit_code=0, **options):
    done = run_birds(*arguments, "--json", **options)
    assert done.returncode == exit_code, done.stderr
    return json.loads(done.stdout)


def picture(seed, width=256, height=224):
    """RGB texture at several scales, unlike that of any other seed."""
    random = np.random.default_rng(seed)
    layers = [
        cv2.resize(random.random((cells, cells, 3)), (width, height), interpolation=cv2.INTER_CUBIC)
        for cells in (5, 14, 36)
    ]
    return np.clip((np.mean(layers, axis=0) - 0.5) * 320 + 128, 0, 255).astype(np.uint8)


def encoded(pixels, kind="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(buffer, kind, **({"quality": 90} | options))
    return buffer.getvalue()


def save(path, pixels, kind="JPEG", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(pixels, kind, **options))
    return path
