"""Finds a checkpoint on the hub or on disk and names its content, without importing torch."""

import contextlib
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eyechart.core.errors import InputError
from eyechart.core.keys import key_of

_MODEL_FILES = frozenset({".json", ".safetensors", ".bin", ".model", ".txt", ".jinja"})
_WORTH_REMEMBERING = 64 << 20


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
