"""The one place that imports Keras, so that TensorFlow's start-up log stays off the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

__all__ = ["has_gpu", "keras", "silenced"]


@contextmanager
def silenced() -> Iterator[None]:
    """Discard standard error, where native code logs before any setting can stop it."""
    sys.stderr.flush()
    terminal = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(terminal, 2)
        os.close(terminal)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
with silenced():
    import keras

    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        tf.zeros(1)  # Devices are looked for, and logged, at the first operation.

# A user's keras.json may say otherwise, but pictures here are height, width, channel.
keras.config.set_image_data_format("channels_last")


@cache
def has_gpu() -> bool:
    if keras.backend.backend() == "tensorflow":
        return bool(tf.config.list_physical_devices("GPU"))
    return False
