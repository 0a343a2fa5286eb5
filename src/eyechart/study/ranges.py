"""Options that stand for several values: severities, and physical values such as degrees."""

import re
from collections.abc import Mapping, Sequence
from typing import get_args

from eyechart.core.component import Component
from eyechart.core.errors import InputError

_SEVERITY_RANGE = re.compile(r"(\d)\s*[-–]\s*(\d)")
_NUMBER = r"(-?(?:\d+\.?\d*|\.\d+))"
_VALUE_RANGE = re.compile(rf"{_NUMBER}\s*[-–]\s*{_NUMBER}")
_POINTS = 5


def variants(cls: type[Component], options: Mapping[str, object]) -> list[dict[str, object]]:
    """The options of each perturbation that these stand for."""
    from eyechart.corruptions.quantities import Quantified

    if issubclass(cls, Quantified) and (name := cls.quantity.option) in options:
        is_whole = int in get_args(cls.model_fields[name].annotation)
        return [{**options, name: value} for value in _values(options[name], is_whole)]
    if "severity" in cls.model_fields:
        return [{**options, "severity": one} for one in severities(options.get("severity"))]
    return [dict(options)]


def severities(written: object) -> Sequence[object]:
    if written is None:
        return range(1, 6)
    if span := _SEVERITY_RANGE.fullmatch(str(written)):
        first, last = int(span[1]), int(span[2])
        if first > last:
            raise InputError(f"The severity range {written} is empty. Write {last}-{first}.")
        return range(first, last + 1)
    return _listed(written)


def _values(written: object, is_whole: bool) -> Sequence[object]:
    """A range is five evenly spaced values, with both its ends."""
    span = _VALUE_RANGE.fullmatch(str(written).strip())
    if not span:
        return _listed(written)
    first, last = float(span[1]), float(span[2])
    inner = (first + (last - first) * at / (_POINTS - 1) for at in range(1, _POINTS - 1))
    rounded = (round(value, 0 if is_whole else 10) for value in inner)
    return list(dict.fromkeys([first, *rounded, last]))


def _listed(written: object) -> Sequence[object]:
    if isinstance(written, list | tuple | range) and written:
        return written
    return [part.strip() for part in written.split(",")] if isinstance(written, str) else [written]
