"""What a run stores about how it was made."""

import os
import platform
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from eyechart.core.component import Component
from eyechart.study.catalog import plugin_flags
from eyechart.study.study import Study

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


def run_command(study: Study, written: Mapping[str, Any], folder: Path) -> str:
    """The command that repeats the study, however it was started."""
    flags = {**written, "perturb": study.perturb_flags}
    words = ["eyechart", "run", *plugin_flags()]
    for name in ("model", "data", "perturb", "strategy"):
        for spec in flags[name]:
            words += [f"--{name}", spec if isinstance(spec, str) else next(iter(spec))]
    for name in ("metric", "limit", "seed", "severity", "precision"):
        if name in flags:
            words += [f"--{name}", str(flags[name])]
    words += [f"--{name.replace('_', '-')}" for name in ("attention", "save_images") if flags[name]]
    links: list[Component] = [link for one in study.perturbations for link in one.links]
    links += [link for chain in study.strategies for link in chain.links]
    named: list[Component] = [*study.models, *study.data, *links, *filter(None, [study.metric])]
    if unnamed := [one.spec for one in named if not one.is_named]:
        return f"# Run the Python code that gives {unnamed[0]!r} to eyechart.run."
    return shlex.join([*words, "--out", str(folder)])
