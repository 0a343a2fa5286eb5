"""Reads a checkpoint's weights and processor, running none of its code."""

import re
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
from eyechart.runtime.checkpoints import LORA_CONFIG, Checkpoint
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
def load_processor(checkpoint: Checkpoint, processors: Any) -> Any:
    """Through one of transformers' Auto classes."""
    with _loading(checkpoint):
        return processors.from_pretrained(
            checkpoint.source, revision=checkpoint.revision, trust_remote_code=False
        )


@quiet()
def load_model(
    checkpoint: Checkpoint, models: Any, runtime: Runtime, device_map: str | None = None
) -> Any:
    """Through one of transformers' Auto classes, and without any adapter beside the weights."""
    device, dtype = placement(runtime)
    # transformers would apply it, and then report on its weights in place of the model's.
    elsewhere = {"subfolder": "no-adapter"} if checkpoint.has(LORA_CONFIG) else {}
    with _loading(checkpoint):
        model, report = models.from_pretrained(
            checkpoint.source,
            revision=checkpoint.revision,
            dtype=dtype,
            device_map=device_map or device,
            trust_remote_code=False,
            weights_only=True,
            use_kernels=False,  # On a GPU it would download code from the hub and run it.
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            adapter_kwargs=elsewhere,
        )
    # transformers fills in such weights at random, and the model would answer with noise.
    if absent := _absent(report):
        raise InputError(
            f"{checkpoint.source} lacks {len(absent)} of the model's weights or has them in "
            f"another shape, such as {absent[0]}. Download or save it again."
        )
    return model


@quiet()
def apply_lora(model: Any, lora: Checkpoint) -> None:
    """It is not merged: in half precision that would round much of a small change away."""
    from peft import PeftConfig

    if lora.config.get("alora_invocation_tokens") or lora.config.get("num_virtual_tokens"):
        raise InputError(
            f"The adapter {lora.source} acts on the prompt's tokens, which only peft's own "
            "generate does. Pass a function as the model."
        )
    name = "adapter_model.safetensors"
    saved = read_weights(lora.file(name if lora.has(name) else "adapter_model.bin"))
    # transformers, unlike peft, knows every layer's name from earlier releases, but not DoRA's.
    weights = {re.sub("magnitude_vector$", r"\g<0>.weight", n): w for n, w in saved.items()}
    with _loading(lora):
        report = model.load_adapter(
            peft_config=PeftConfig.from_pretrained(lora.source, revision=lora.revision),
            adapter_state_dict=weights,
            ignore_mismatched_sizes=True,
        ).to_dict()
    # A layer without its weights would be the base model's.
    if unfit := [*_absent(report), *sorted(report["unexpected_keys"])]:
        raise InputError(
            f"The adapter {lora.source} does not fit its base model: {len(unfit)} weights are "
            f"missing, left over or of another shape, such as {unfit[0]}. Check base=."
        )


def _absent(report: dict[str, Any]) -> list[str]:
    return sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})


@contextmanager
def _loading(checkpoint: Checkpoint) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError, UnpicklingError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load {checkpoint.source}: {cause}") from error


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
