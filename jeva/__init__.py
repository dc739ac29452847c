"""Train, export and evaluate Jeva-style decision models.

The names in `__all__` are the public Python interface. They load on first use, so that
importing the package does not import torch.
"""

import os
import sys
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# ONNX Runtime reports to its makers unless this is set before its import, which torch's exporter also does.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# transformers takes any kernel that it can import, and has no switch of its own.
if os.environ.get("JEVA_KERNELS") == "0":
    sys.modules.update(dict.fromkeys(["fla", "flash_attn", "causal_conv1d"]))  # type: ignore[arg-type]

_MODULES = {
    "Choice": "jeva.decisions",
    "Noul": "jeva.decisions",
    "Score": "jeva.decisions",
    "Tags": "jeva.decisions",
    "JevaError": "jeva.errors",
    "Jeva": "jeva.inference.model",
    "init": "jeva.exporting.init",
    "export": "jeva.exporting.api",
    "calibrate": "jeva.calibration.api",
    "train": "jeva.training.api",
    "label": "jeva.labelling.api",
    "evaluate": "jeva.evaluation.api",
    "runoff": "jeva.systems.runoff",
    "shortlist": "jeva.systems.shortlist",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'jeva' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_MODULES])
