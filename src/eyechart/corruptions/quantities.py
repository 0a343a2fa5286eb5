"""Corruptions that take a physical value in place of a severity."""

from typing import Any, ClassVar, NamedTuple, Self

from pydantic import (
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from eyechart.core.perturbations import Context, Level, Severity
from eyechart.corruptions.base import Corruption, Photo


class Quantity(NamedTuple):
    option: str
    unit: str
    falls: bool = False
    """Whether a lower value does more damage."""
    harmless: float | None = None
    """The value that leaves the picture as it is, so that a range can start there."""


def optional(description: str, **bounds: Any) -> Any:
    """An option that stays out of the spec and of results' keys while it is unset."""
    return Field(None, description=description, exclude_if=_is_unset, allow_inf_nan=False, **bounds)


def _is_unset(value: object) -> bool:
    return value is None


class Quantified(Corruption):
    quantity: ClassVar[Quantity]

    severity: Severity | None = optional("From 1 to 5.")  # type: ignore[assignment]

    @property
    def given(self) -> float | None:
        """The physical value, if the spec has one."""
        value: float | None = getattr(self, self.quantity.option)
        return value

    @property
    def level(self) -> Level | None:
        option, unit, falls, _ = self.quantity
        return super().level if self.given is None else Level(option, self.given, unit, falls)

    @property
    def series(self) -> str:
        """Values and severities cannot share a curve: a severity's lengths follow the picture."""
        return super().series + ("" if self.given is None else f" by {self.quantity.option}")

    def change(self, photo: Photo, context: Context) -> Photo:
        is_harmless = self.given is not None and self.given == self.quantity.harmless
        return photo if is_harmless else super().change(photo, context)

    @field_validator("severity", mode="wrap")
    @classmethod
    def _is_no_physical_value(cls, written: object, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(written)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].replace("Input", "it", 1)
            meant = f"{cls.keyword}:{cls.quantity.option}={written}"
            raise ValueError(f"{cause}. Did you mean {meant}?") from None

    @model_validator(mode="after")
    def _has_one_strength(self) -> Self:
        if (self.severity is None) == (self.given is None):
            raise ValueError(f"give either a severity from 1 to 5, or {self.quantity.option}=")
        return self
