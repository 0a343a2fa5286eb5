"""Images as float tensors: 3 × height × width, from 0 to 1."""

from __future__ import annotations

from typing import TYPE_CHECKING

from eyechart.core.errors import SampleError
from eyechart.core.images import Pixels
from eyechart.core.views import Crop, Filter, View

if TYPE_CHECKING:
    from torch import Tensor


def to_tensor(pixels: Pixels) -> Tensor:
    import torch

    return torch.tensor(pixels).permute(2, 0, 1).contiguous().float().div_(255)


def from_tensor(tensor: Tensor) -> Pixels:
    """The nearest 8-bit image."""
    levels = (tensor.detach().float() * 255).round_().clamp_(0, 255).byte()
    return levels.permute(1, 2, 0).contiguous().cpu().numpy()


def tensor_of(view: View) -> Tensor:
    """With gradients back to the picture's tensor, if it has one."""
    tensor = view.picture.tensor
    if tensor is None:
        return to_tensor(view.pixels)
    for edit in view.edits:
        tensor = tensor[:, *edit.window] if isinstance(edit, Crop) else _filtered(tensor, edit)
    return tensor


def _filtered(tensor: Tensor, edit: Filter) -> Tensor:
    exact = to_tensor(edit.on_pixels(from_tensor(tensor))).to(tensor.device)
    stand_in = edit.smooth(tensor) if edit.smooth else tensor
    if stand_in.shape != exact.shape:
        raise SampleError(
            "A filter that changes the image's size needs `smooth=`, a torch function of the "
            "same shape, for an attack to pass through it."
        )
    return exact + (stand_in - stand_in.detach())
