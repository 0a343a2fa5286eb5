"""How tables hold estimates: `x`, `x_low` and `x_high`, which readers see as one entry.

A column with errors adds `x_errors`, and `x_min` and `x_max` for the range that they leave open.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from eyechart.report.measures import NOTHING, Statistic, is_shown

_ENDS = ("_low", "_high")
_OF_ERRORS = ("_errors", "_min", "_max")
SUFFIXES = ("", *_ENDS, *_OF_ERRORS, "_n")
_DIGITS = {
    **dict.fromkeys(["iou", "iou_drop", "entropy", "correlation", "budget", "distance"], 2),
    **dict.fromkeys(["mean", "mean_change"], 2),
    **dict.fromkeys(["entropy_normalised", "normalised_change"], 3),
    **dict.fromkeys(["p_pooled", "p_adjusted"], 4),
}


def to_frame(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Whole numbers stay whole beside gaps."""
    listed = list(rows)
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for row in listed for name in row):
        values = [row.get(name) for row in listed]
        present = [value for value in values if value is not None]
        if any(isinstance(value, Statistic) for value in present):
            columns |= _columns_of(name, [value or NOTHING for value in values])
        elif len(present) < len(values) and {type(value) for value in present} in ({int}, {bool}):
            columns[name] = pd.array(values)
        else:
            columns[name] = pd.Series(values, dtype=None if present else "str")
    return pd.DataFrame(columns)


def _columns_of(name: str, statistics: list[Statistic]) -> dict[str, "pd.Series[Any]"]:
    parts = [(s.value, s.low, s.high, s.errors, s.least, s.most) for s in statistics]
    kept = range(6 if any(s.errors for s in statistics) else 3)
    return {name + SUFFIXES[at]: pd.Series([own[at] for own in parts]) for at in kept}


def with_n(name: str, estimate: Statistic | None) -> dict[str, Any]:
    """The columns of an estimate that may rest on fewer samples than the rest of its row."""
    estimate = estimate or NOTHING
    return {name: estimate, f"{name}_n": estimate.n if estimate.n or estimate.errors else None}


def number(value: float, digits: int = 1) -> str:
    return "?" if pd.isna(value) else f"{value:z.{digits}f}"


def left_open(statistic: Statistic, digits: int = 1) -> str:
    """Its errors and the range that they leave open, if it has any."""
    if not statistic.errors:
        return ""
    errors = f"{statistic.errors} error{'s' * (statistic.errors > 1)}"
    least, most = number(statistic.least, digits), number(statistic.most, digits)
    return errors if pd.isna(statistic.least) else f"{errors}: {least} to {most}"


def uncertainty(statistic: Statistic) -> str:
    """What follows a value in a sentence."""
    n = f"n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{statistic.n}"
    ends = f"{number(statistic.low)} to {number(statistic.high)}, {n}"
    return "; ".join(filter(None, [ends, left_open(statistic)]))


@dataclass(frozen=True)
class Entry:
    text: str = ""
    interval: str = ""
    is_number: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.interval}" if self.interval else self.text


def estimate_entry(statistic: Statistic, digits: int = 1) -> Entry:
    if not is_shown(statistic):
        return Entry(is_number=True)
    low, high = number(statistic.low, digits), number(statistic.high, digits)
    parts = ["" if pd.isna(statistic.low) else f"[{low}, {high}]", left_open(statistic, digits)]
    return Entry(number(statistic.value, digits), " ".join(filter(None, parts)), is_number=True)


def readable_columns(table: pd.DataFrame) -> dict[str, list[Entry]]:
    """The table as people read it. A column that is empty throughout is left out.

    Counts named `x_n` become one column `n`, unless the table has one. An estimate with another
    count than that says so itself.
    """
    estimates = [str(name) for name in table if all(f"{name}{end}" in table for end in _ENDS)]
    counts = [name for name in map(str, table) if name[-2:] == "_n" and name[:-2] in estimates]
    folded = {name + end for name in estimates for end in SUFFIXES[1:]}
    counted = table[["n"] if "n" in table else counts]
    usual = counted.astype(float).max(axis=1).astype("Int64").tolist()
    columns = {}
    for name in map(str, table):
        if name in estimates:
            columns[name] = _estimate_entries(table, name, usual)
        elif name not in folded:
            columns[name] = [_entry(value, _DIGITS.get(name, 1)) for value in table[name].tolist()]
        elif [name] == counts[-1:] and "n" not in table:
            columns["n"] = [_entry(n, 0) for n in usual]
    return {name: column for name, column in columns.items() if any(e.text for e in column)}


def _estimate_entries(table: pd.DataFrame, name: str, row_counts: list[int]) -> list[Entry]:
    parts = table[[name + end for end in SUFFIXES[:-1] if name + end in table]]
    statistics = (Statistic(a, b, c, 0, *rest) for a, b, c, *rest in parts.itertuples(index=False))
    entries = [estimate_entry(statistic, _DIGITS.get(name, 1)) for statistic in statistics]
    if f"{name}_n" not in table:
        return entries
    return [
        replace(entry, interval=f"{entry.interval} n={n}") if entry.text and n != usual else entry
        for entry, n, usual in zip(entries, table[f"{name}_n"].tolist(), row_counts, strict=True)
    ]


def _entry(value: Any, digits: int) -> Entry:
    if isinstance(value, str):
        return Entry(value)
    if pd.isna(value):
        return Entry()
    if isinstance(value, bool):
        return Entry("yes" if value else "no")
    return Entry(str(value) if isinstance(value, int) else number(value, digits), is_number=True)
