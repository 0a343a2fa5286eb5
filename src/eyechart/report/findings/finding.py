"""What a finding holds, and how it states a figure."""

from dataclasses import dataclass
from typing import Literal

from eyechart.report.frames import number, uncertainty
from eyechart.report.measures import NOTHING, Statistic, direction

Tone = Literal["plain", "harm", "help", "warning"]


@dataclass(frozen=True)
class Finding:
    topic: str
    headline: str
    text: str
    tone: Tone = "plain"
    estimate: Statistic = NOTHING
    unit: str = ""
    meaning: str = ""
    """What the estimate is of."""
    flags: str = ""
    """What to add to the command to measure it."""


def stated(estimate: Statistic, unit: str = "") -> str:
    return f"{number(estimate.value)}{unit} ({uncertainty(estimate)})"


def doubt(estimate: Statistic) -> str:
    """Why nothing is claimed of it."""
    if estimate.errors:
        return "left open by errors"
    return "within the noise" + (" of so many comparisons" if direction(estimate) else "")
