"""Finds the weights that `encoder=` names."""

from pathlib import Path

from eyechart.core.errors import InputError
from eyechart.runtime.checkpoints import hub_file

_USUAL_NAMES = (
    "model.safetensors",
    "open_clip_model.safetensors",
    "pytorch_model.bin",
    "open_clip_pytorch_model.bin",
)


def encoder_file(source: str) -> Path:
    """The file itself, or the file of weights in a folder or a hub repository."""
    path = Path(source).expanduser()
    if path.is_file():
        return path
    cause = f"it holds none of {', '.join(_USUAL_NAMES)}."
    for name in _USUAL_NAMES:
        if (path / name).is_file():
            return path / name
        if not path.is_dir():
            try:
                return hub_file(source, name)
            except InputError as error:
                cause = str(error)
    raise InputError(f"Cannot find the encoder's weights in {source}: {cause}")
