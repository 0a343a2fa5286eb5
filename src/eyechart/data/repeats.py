"""Rows that repeat an image or an id."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from eyechart.core.images import ImageSource
from eyechart.core.samples import Sample
from eyechart.data.table import Table

Numbered: TypeAlias = list[tuple[int, Sample]]
"""Samples with the numbers of their rows."""


def with_captions_joined(
    numbered: Numbered, table: Table, key_of: Callable[[ImageSource], str]
) -> Numbered:
    """Files often have a row for each caption, and CIDEr needs an image's captions together."""
    groups: defaultdict[object, Numbered] = defaultdict(list)
    for number, sample in numbered:
        images = map(key_of, sample.images)
        key = (*images, sample.question) if len(sample.answers) == 1 else number
        groups[key].append((number, sample))
    joined = []
    for (first_row, first), *rest in groups.values():
        problem = f"row {first_row} has this image under another id; add id=none to join them"
        table.problems += [(number, problem) for number, other in rest if other.id != first.id]
        more = (caption for _, other in rest for caption in other.answers)
        joined.append((first_row, replace(first, answers=(*first.answers, *more))))
    return joined


def with_distinct_ids(numbered: Numbered, table: Table, *, ids_are_given: bool) -> list[Sample]:
    """Equal rows get equal ids from their content, which a suffix tells apart."""
    rows_of: defaultdict[str, list[int]] = defaultdict(list)
    samples = []
    for number, sample in numbered:
        rows = rows_of[sample.id]
        if rows and ids_are_given:
            problem = f"the id {sample.id!r:.60} is in row {rows[0]} too"
            table.problems.append((number, f"{problem}; change it, or add id=none"))
        samples.append(replace(sample, id=f"{sample.id}-{len(rows) + 1}") if rows else sample)
        rows.append(number)
    return samples
