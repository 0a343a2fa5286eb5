"""Options that stand for several values: severities, and physical values such as degrees."""

import re
from collections.abc import Mapping, Sequence
from typing import get_args

from eyechart.core.errors import InputError
from eyechart.core.perturbations import Perturbation

_SEVERITY_RANGE = re.compile(r"(\d)\s*[-–]\s*(\d)")
_NUMBER = r"(-?(?:\d+\.?\d*|\.\d+))"
_VALUE_RANGE = re.compile(rf"{_NUMBER}\s*[-–]\s*{_NUMBER}")
_POINTS = 5


def variants(cls: type[Perturbation], options: Mapping[str, object]) -> list[dict[str, object]]:
    """The options of each perturbation that these stand for."""
    from eyechart.corruptions.quantities import Quantified

    name = cls.quantity.option if issubclass(cls, Quantified) else cls.ranged
    if name in options:
        is_whole = int in get_args(cls.model_fields[name].annotation)
        return [{**options, name: value} for value in _values(options[name], is_whole)]
    if "severity" in cls.model_fields:
        return [{**options, "severity": one} for one in severities(options.get("severity"))]
    return [dict(options)]


def on_one_curve(chains: list[Perturbation]) -> list[Perturbation]:
    """Chains of corruptions that differ in one link's level alone take their level from it."""
    if len({chain.series for chain in chains}) == 1:
        return chains
    if len({(chain.kind, len(chain.links)) for chain in chains}) > 1:
        return chains
    columns = list(zip(*(chain.links for chain in chains), strict=True))
    varied = [at for at, links in enumerate(columns) if len({link.spec for link in links}) > 1]
    if len(varied) != 1 or len(columns) == 1 or chains[0].kind != "corruption":
        return chains
    return [chain.model_copy(update={"swept": varied[0]}) for chain in chains]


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
