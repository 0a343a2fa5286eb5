"""What a run stores about how it was made."""

import os
import platform
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

_LIBRARIES = (
    "eyechart",
    "torch",
    "torchvision",
    "transformers",
    "timm",
    "numpy",
    "pillow",
    "opencv-python-headless",
)


def history_entry(
    study: Mapping[str, Any], command: str, hardware: Mapping[str, str]
) -> dict[str, Any]:
    machine = {"system": f"{platform.system()} {platform.machine()}", "cores": str(os.cpu_count())}
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": command,
        "study": study,
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "hardware": machine | dict(hardware),
    }


def run_command(study: Mapping[str, Any], folder: Path) -> str:
    """The command that repeats the study, however it was started."""
    words = ["eyechart", "run"]
    for name in ("model", "data", "perturb", "strategy"):
        for spec in study[name]:
            words += [f"--{name}", spec if isinstance(spec, str) else next(iter(spec))]
    for name in ("metric", "limit", "seed", "severity", "precision"):
        if name in study:
            words += [f"--{name}", str(study[name])]
    words += [f"--{name.replace('_', '-')}" for name in ("attention", "save_images") if study[name]]
    return shlex.join([*words, "--out", str(folder)])
