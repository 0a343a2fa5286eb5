"""The image half of a family: its preprocessing, exact and differentiable, and its geometry."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import transformers
from PIL import Image
from torch import Tensor

from eyechart.core.boxes import Box
from eyechart.core.calls import Attention
from eyechart.core.errors import InputError
from eyechart.core.images import Pixels
from eyechart.core.views import View
from eyechart.models.adapter import grids
from eyechart.models.adapter.prompts import ImageFeatures, ImageInputs
from eyechart.runtime.tensors import from_tensor, tensor_of


class Preprocessing:
    treats_lone_images_apart: ClassVar[bool] = False
    """Whether an image is processed in another way when its request has others."""

    def __init__(self, processor: Any) -> None:
        self.processor = processor

    def configure(self, tiles: bool, resolution: int | None) -> None:
        """Apply a spec's options, which `models.facts` has allowed for the family."""

    def inputs(self, view: View, alone: bool) -> ImageInputs:
        """From the model's own processor."""
        return self._exact(view.pixels, alone)

    def traced_inputs(self, view: View, alone: bool) -> ImageInputs:
        """The same values for the nearest 8-bit image, with gradients to the view's tensor."""
        tensor = tensor_of(view)
        inputs = self._exact(from_tensor(tensor), alone)
        change = self.smooth_change([tensor], alone)
        return inputs | {"pixel_values": inputs["pixel_values"].to(change.device) + change}

    def smooth_change(self, tensors: Sequence[Tensor], alone: bool) -> Tensor:
        """How `pixel_values` moves from the nearest 8-bit images to these.

        The processor rounds after each resize. Adding this to its output keeps its values
        exactly, and brings the gradient of the same steps without rounding.
        """
        levels = [tensor.float() * 255 for tensor in tensors]
        nearest = [image.detach().round().clamp(0, 255) for image in levels]
        smooth = self.smooth(levels, alone)
        if all((a.detach() - b).abs().max() < 1e-3 for a, b in zip(levels, nearest, strict=True)):
            return smooth - smooth.detach()
        return smooth - self.smooth(nearest, alone)

    def smooth(self, images: Sequence[Tensor], alone: bool) -> Tensor:
        """`pixel_values` of float images in [0, 255], differentiably."""
        try:
            inputs = self.process(
                self._torch_processor, images, alone, input_data_format="channels_first"
            )
            pixels: Tensor = inputs["pixel_values"]
        except (RuntimeError, TypeError, ValueError) as error:
            if isinstance(error, RuntimeError) and "numpy" not in str(error).lower():
                raise  # Such as running out of memory.
            raise self._untraceable() from error
        if any(image.requires_grad for image in images) and not pixels.requires_grad:
            raise self._untraceable()
        return pixels

    def process(
        self, image_processor: Any, images: Sequence[Any], alone: bool, **options: Any
    ) -> ImageInputs:
        options = self.image_options | options | {"return_tensors": "pt"}
        return dict(image_processor([list(images)], **options))

    @property
    def image_options(self) -> dict[str, Any]:
        """What the processor passes to its image processor."""
        return dict(getattr(self.processor, "images_kwargs", None) or {})

    def canvas(self, pixels: Pixels) -> Pixels:
        """With one input, it is what the encoder sees, padding or cropping included."""
        images = self.processor.image_processor
        if size := self.mosaic_size(pixels.shape[1], pixels.shape[0]):
            return np.asarray(Image.fromarray(pixels).resize(size, images.resample))
        seen = self._exact(pixels, True, do_normalize=False, do_rescale=False)["pixel_values"]
        if seen.ndim < 3 or seen.shape[:-2].numel() != 3:
            raise ValueError("its processor does not make a single image")
        return from_tensor(seen.reshape(seen.shape[-3:]) / 255)

    def canvas_size(self, width: int, height: int) -> tuple[int, int]:
        if size := self.mosaic_size(width, height):
            return size
        rows, columns, _ = self.canvas(np.zeros((height, width, 3), np.uint8)).shape
        return columns, rows

    def mosaic_size(self, width: int, height: int) -> tuple[int, int] | None:
        """The size that the image is resized to before it is cut up. None with one input."""
        return None

    def attention_map(self, weights: Tensor, image: ImageFeatures) -> Attention:
        grid, extent = self.grid(weights, image)
        return Attention(weights.numpy(), grid.numpy(), extent)

    def grid(self, weights: Tensor, image: ImageFeatures) -> tuple[Tensor, Box]:
        """Layers × rows × columns, and the part of the image that they cover."""
        images = self.processor.image_processor
        width, height = float(image.size[0]), float(image.size[1])
        if getattr(images, "do_pad", False) and hasattr(images, "pad_to_square"):
            width = height = max(image.size)
        if getattr(images, "do_center_crop", False):
            edge = images.size.shortest_edge
            if edge:
                width = height = min(width, height)
            width *= images.crop_size.width / (edge or images.size.width)
            height *= images.crop_size.height / (edge or images.size.height)
        return grids.square(weights), grids.centred(image.size, width, height)

    def _exact(self, pixels: Pixels, alone: bool, **options: Any) -> ImageInputs:
        image = Image.fromarray(pixels)
        return self.process(self.processor.image_processor, [image], alone, **options)

    @cached_property
    def _torch_processor(self) -> Any:
        """An image processor that goes through Pillow has a twin that stays in torch."""
        images = self.processor.image_processor
        name = type(images).__name__
        if name.endswith("Pil") and type(images).__module__.startswith("transformers."):
            return getattr(transformers, name.removesuffix("Pil")).from_dict(images.to_dict())
        return images

    def _untraceable(self) -> InputError:
        return InputError(
            f"No gradient reaches the image: {type(self.processor.image_processor).__name__} "
            "leaves torch, for NumPy or Pillow. Use a torchvision image processor, or make the "
            "attack on another model with source=."
        )
