"""The runtimes in which users open exported models."""

import os


def onnx_session(model):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default.
    import onnxruntime

    return onnxruntime.InferenceSession(model)
