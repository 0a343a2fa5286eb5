"""Which device and precision a local model runs on."""

import platform

import torch

from eyechart.core.errors import InputError
from eyechart.core.models import Precision, Runtime

DTYPES: dict[Precision, torch.dtype] = {
    "fp32": torch.float32,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
}


def auto_precision(device: str | None) -> Precision:
    """bf16 where the hardware computes in it. Emulated, it is several times slower than fp32."""
    place = _parsed(device)
    if place.type == "cuda":
        return "bf16" if _has_bf16(place) else "fp16"
    return "bf16" if place.type == "cpu" and _has_bf16(place) else "fp32"


def precision_of(dtype: torch.dtype) -> str:
    return next((name for name, known in DTYPES.items() if known == dtype), str(dtype))


def placement(runtime: Runtime) -> tuple[str, torch.dtype]:
    """The device and the dtype that a runtime comes to on this machine."""
    check_runtime(runtime)
    precision = runtime.precision or auto_precision(runtime.device)
    return str(_parsed(runtime.device)), DTYPES[precision]


def check_runtime(runtime: Runtime) -> None:
    place = _parsed(runtime.device)
    if runtime.precision == "bf16" and place.type == "cuda" and not _has_bf16(place):
        raise InputError(
            f"{torch.cuda.get_device_name(place)} cannot compute in bf16. "
            "Use --precision fp16 or fp32."
        )


def describe_hardware() -> dict[str, str]:
    cpu = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    described = {"cpu": str(cpu), "threads": str(torch.get_num_threads())}
    if gpus := torch.cuda.device_count():
        described["gpus"] = ", ".join(map(torch.cuda.get_device_name, range(gpus)))
        described["cuda"] = str(torch.version.cuda)
    return described


def _has_bf16(place: torch.device) -> bool:
    if place.type == "cuda":
        return torch.cuda.get_device_capability(place)[0] >= 8
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def _parsed(device: str | None) -> torch.device:
    present = ["cpu"]
    if accelerator := torch.accelerator.current_accelerator(check_available=True):
        numbered = [f"{accelerator.type}:{n}" for n in range(torch.accelerator.device_count())]
        present += [accelerator.type, *numbered]
    if device is not None and device not in present:
        raise InputError(
            f"There is no device '{device}' on this machine. Choose from: {', '.join(present)}."
        )
    return torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
