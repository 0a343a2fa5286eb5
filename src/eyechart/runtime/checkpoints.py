"""Finds a checkpoint on the hub or on disk and names its content, without importing torch."""

import contextlib
import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eyechart.core.errors import InputError
from eyechart.core.keys import key_of

_MODEL_FILES = frozenset({".json", ".safetensors", ".bin", ".model", ".txt", ".jinja"})
_WORTH_REMEMBERING = 64 << 20
WEIGHT_FILES = (
    "model.safetensors.index.json",
    "pytorch_model.bin.index.json",
    "model.safetensors",
    "pytorch_model.bin",
)
LORA_CONFIG = "adapter_config.json"
_ENCODER_FILES = (
    "model.safetensors",
    "open_clip_model.safetensors",
    "pytorch_model.bin",
    "open_clip_pytorch_model.bin",
)


@dataclass(frozen=True)
class Checkpoint:
    source: str
    """A hub id or a folder."""
    revision: str | None
    """The hub's commit. None for a folder."""
    fingerprint: str
    config: dict[str, Any]

    def file(self, name: str) -> Path:
        """Another of its files, downloaded if need be. Raises InputError if there is none."""
        if self.revision:
            return hub_file(self.source, name, self.revision)
        if not (path := Path(self.source, name)).is_file():
            raise InputError(f"{self.source} has no {name}. Download or save it again.")
        return path

    def has(self, name: str) -> bool:
        if self.revision:
            from huggingface_hub import try_to_load_from_cache

            # The cache also remembers that a commit lacks a file.
            if known := try_to_load_from_cache(self.source, name, revision=self.revision):
                return isinstance(known, str)
        try:
            return bool(self.file(name))
        except InputError:
            return False

    def refuse_lora(self) -> None:
        """For the loaders that would leave an adapter out."""
        if self.has(LORA_CONFIG):
            raise InputError(
                f"{self.source} holds a LoRA adapter, which cannot be applied to this kind of "
                "model. Merge it into the weights, and save those without the adapter's files."
            )

    def read(self, name: str) -> dict[str, Any]:
        return _read_config(self.file(name))


def locate(source: str, revision: str | None = None, config: str = "config.json") -> Checkpoint:
    """Pin a checkpoint and read its configuration. Offline, the hub's cache answers."""
    folder = Path(source).expanduser()
    if not folder.exists():
        path = hub_file(source, config, revision)
        commit = path.parents[config.count("/")].name
        return Checkpoint(source, commit, key_of(source, commit), _read_config(path))
    if revision is not None:
        raise InputError(f"revision= is for models on the hub, and {source} is a local folder.")
    if not (folder / config).is_file():
        raise InputError(f"{source} is not a model's folder: it has no {config}.")
    return Checkpoint(str(folder), None, folder_digest(folder), _read_config(folder / config))


def locate_with_lora(
    source: str, revision: str | None, base: str | None
) -> tuple[Checkpoint, Checkpoint | None]:
    """The base model, and the PEFT adapter if `source` holds one. `base` overrides the former."""
    try:
        own = locate(source, revision)
    except InputError as error:
        try:
            own = locate(source, revision, LORA_CONFIG)
        except InputError:
            raise error from None
    if not own.has(LORA_CONFIG):
        if base:
            raise InputError(f"base= is for a LoRA adapter, and {source} has no {LORA_CONFIG}.")
        return own, None
    lora = replace(own, config=own.read(LORA_CONFIG))
    if not base and own.has("config.json") and any(map(own.has, WEIGHT_FILES)):
        return own, lora
    named = base or lora.config.get("base_model_name_or_path")
    if not named:
        raise InputError(f"{source} is a LoRA adapter that names no base model. Add base=ID.")
    try:
        is_pinned = not base and not Path(named).exists()
        return locate(named, lora.config.get("revision") if is_pinned else None), lora
    except InputError as error:
        raise InputError(
            f"{source} is a LoRA adapter for {named}. {error} Or add base=ID."
        ) from error


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """Download one file, or say why it cannot be had."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except errors.GatedRepoError as error:
        raise InputError(
            f"The model {repository} is gated. Accept its terms on its hub page, then log in "
            "with `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"The model {repository} has no revision '{revision}'.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            f"There is no model '{repository}': it is neither a folder nor a hub id such as "
            "HuggingFaceTB/SmolVLM-256M-Instruct. For a private one, log in with `hf auth login`."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise InputError(
            f"The hub has no {name} for '{repository}'. Check the model's id."
        ) from error
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
        raise InputError(
            f"The model '{repository}' is not a folder, is not in the cache, and could not be "
            "fetched from the hub. Check its id and the connection."
        ) from error


def folder_digest(folder: Path) -> str:
    """Follows the content of a model's files, and neither their place nor their dates."""
    files = [path for path in folder.iterdir() if path.suffix in _MODEL_FILES and path.is_file()]
    return key_of({path.name: file_digest(path) for path in files})


def file_digest(path: Path) -> str:
    """Weights take seconds to read, so a large file's digest is kept until it is written to."""
    status = path.stat()
    if status.st_size < _WORTH_REMEMBERING:
        return _sha256(path)
    from huggingface_hub.constants import HF_ASSETS_CACHE

    stamp = key_of(
        str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )
    note = Path(HF_ASSETS_CACHE, "eyechart", stamp)
    if note.is_file() and (remembered := note.read_text()):
        return remembered
    found = _sha256(path)
    with contextlib.suppress(OSError):  # A read-only cache only costs time.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(found)
    return found


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as JSON: {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold a JSON object.")
    return config


def encoder_file(source: str) -> Path:
    """What `encoder=` names: the file itself, or the weights in a folder or a hub repository."""
    path = Path(source).expanduser()
    if path.is_file():
        return path
    cause = f"it holds none of {', '.join(_ENCODER_FILES)}."
    for name in _ENCODER_FILES:
        if (path / name).is_file():
            return path / name
        if not path.is_dir():
            try:
                return hub_file(source, name)
            except InputError as error:
                cause = str(error)
    raise InputError(f"Cannot find the encoder's weights in {source}: {cause}")
