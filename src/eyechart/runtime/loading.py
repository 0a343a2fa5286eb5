"""Reads a checkpoint's weights and processor, running none of its code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import is_zipfile

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers.utils import logging

from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.runtime.checkpoints import Checkpoint
from eyechart.runtime.hardware import placement


@contextmanager
def quiet() -> Iterator[None]:
    """Without transformers' warnings and loading bars. The bars of downloads stay."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


@quiet()
def load_pretrained(
    checkpoint: Checkpoint,
    models: Any,
    processors: Any,
    runtime: Runtime,
    device_map: str | None = None,
) -> tuple[Any, Any]:
    """The model and its processor, through two of transformers' Auto classes."""
    device, dtype = placement(runtime)
    source = checkpoint.source
    options = {"revision": checkpoint.revision, "trust_remote_code": False}
    try:
        processor = processors.from_pretrained(source, **options)
        model, report = models.from_pretrained(
            source,
            dtype=dtype,
            device_map=device_map or device,
            weights_only=True,
            use_kernels=False,  # On a GPU it would download code from the hub and run it.
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **options,
        )
    except (OSError, ValueError, ImportError, UnpicklingError) as error:
        raise InputError(f"Cannot load {source}: {str(error).strip().splitlines()[0]}") from error
    # transformers fills in such weights at random, and the model would answer with noise.
    absent = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    if absent:
        raise InputError(
            f"{source} lacks {len(absent)} of the model's weights or has them in another shape, "
            f"such as {absent[0]}. Download or save it again."
        )
    return model, processor


def read_weights(path: Path) -> dict[str, Any]:
    """The tensors stay in the file until they are used, unless it has torch's oldest format."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True, mmap=is_zipfile(path)))
    except (SafetensorError, UnpicklingError, RuntimeError, OSError, EOFError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or holds more than plain weights; eyechart runs no pickled code. "
            "Download it again, or save it as safetensors."
        ) from error
