"""An eye test for vision-language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eyechart.api.attacking import Attacked as Attacked
    from eyechart.api.attacking import attack as attack
    from eyechart.api.comparing import compare as compare
    from eyechart.api.extending import register as register
    from eyechart.api.images import corrupt as corrupt
    from eyechart.api.images import perturb as perturb
    from eyechart.api.results import Results as Results
    from eyechart.api.results import load as load
    from eyechart.api.running import dry_run as dry_run
    from eyechart.api.running import merge as merge
    from eyechart.api.running import rescore as rescore
    from eyechart.api.running import run as run
    from eyechart.api.scores import Score as Score
    from eyechart.api.scores import score as score
    from eyechart.core.errors import EyechartError as EyechartError
    from eyechart.core.errors import InputError as InputError

# Each name is imported on first use, so that `eyechart --help` and `corrupt` start at once.
_EXPORTS = {
    "api.attacking": ("Attacked", "attack"),
    "api.comparing": ("compare",),
    "api.extending": ("register",),
    "api.images": ("corrupt", "perturb"),
    "api.results": ("Results", "load"),
    "api.running": ("dry_run", "merge", "rescore", "run"),
    "api.scores": ("Score", "score"),
    "core.errors": ("EyechartError", "InputError"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eyechart' has no attribute '{name}'")
    return getattr(import_module(f"eyechart.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
