"""The one place that imports OpenVINO, without its converter.

Importing the converter sends a usage event and writes a consent file. OpenVINO goes on without
it when that import fails, which an entry of None in `sys.modules` brings about.
"""

import sys

__all__ = ["ops", "ov"]

_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
try:
    import openvino as ov
    import openvino.opset13 as ops
finally:
    if sys.modules[_CONVERTER] is None:
        del sys.modules[_CONVERTER]
