"""The keys of a study, as a study file, the flags and `eyechart.run` give them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.core.records import SeverityScale
from eyechart.study.builder import is_loaded_pair, is_rows
from eyechart.study.options import describe_problem

_OTHER_SPELLINGS = {
    "models": "model",
    "datasets": "data",
    "dataset": "data",
    "perturbation": "perturb",
    "perturbations": "perturb",
    "strategies": "strategy",
}


def _as_list(value: object) -> object:
    is_several = isinstance(value, list | tuple) and not (is_loaded_pair(value) or is_rows(value))
    return value if is_several else [value]


Several = Annotated[list[Any], BeforeValidator(_as_list)]
Names = Annotated[list[str], BeforeValidator(_as_list)]


class Layout(BaseModel):
    """A table in a paper's shape."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(pattern=r"^[\w.-]+$")
    title: str = ""
    value: Literal["score", "pdr"] = "score"
    rows: Names
    columns: Names
    where: dict[str, Names] = {}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str | None = None
    model: Several = []
    data: Several = []
    perturb: Several = []
    strategy: Several = ["direct"]
    metric: Any = None
    limit: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**63)
    severity: SeverityScale | None = None
    attention: bool = False
    save_images: bool = False
    device: str | None = None
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    batch_size: int | None = Field(default=None, ge=1, le=65536)
    max_requests: int | None = Field(default=None, ge=1)
    timeout: float | None = Field(default=None, gt=0, le=1e6)
    out: Path | None = None
    tables: list[Layout] = []
    required: dict[Literal["model", "data", "metric"], str] = {}
    """What a recipe leaves to the user, with the advice to show if it is missing."""

    @property
    def runtime(self) -> Runtime:
        precision = None if self.precision == "auto" else self.precision
        return Runtime(self.device, precision, self.batch_size, self.timeout)


def checked_settings(written: Mapping[str, Any], origin: str) -> Settings:
    """Keys may be in any case, singular or plural. None means not given."""
    given: dict[str, Any] = {}
    for key, value in written.items():
        name = key.strip().lower().replace("-", "_")
        name = _OTHER_SPELLINGS.get(name, name)
        if name in given:
            raise InputError(f"{origin}'{name}' is given twice.")
        if value is not None:
            given[name] = value
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        known = list(Settings.model_fields)
        problems = " ".join(describe_problem(problem, known) for problem in error.errors())
        raise InputError(origin + problems) from None
