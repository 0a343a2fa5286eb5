"""Reads `datasets` tables. They are memory-mapped, so an image stays on disk until it is used."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

from eyechart.core.errors import InputError
from eyechart.data.images import HeldImage
from eyechart.data.table import check_row_count


def open_parquet(path: Path) -> datasets.Dataset:
    with explained(f"Cannot read {path} as Parquet"):
        count = pq.read_metadata(path).num_rows
        check_row_count(count, str(path))
        if not count:
            raise InputError(f"{path} has no rows.")
        return datasets.Dataset.from_parquet(glob.escape(str(path.absolute())))


@contextmanager
def explained(failure: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The network, the hub and Arrow share no narrower base.
        raise InputError(f"{failure}: {error.__cause__ or error}") from error


def rows_of(dataset: Any, origin: str) -> Iterator[dict[str, Any]]:
    if not isinstance(dataset, datasets.Dataset):
        raise InputError(
            f"Expected a datasets.Dataset, not {type(dataset).__name__}. "
            'Pick one split, as in data["validation"], and load it without streaming.'
        )
    check_row_count(len(dataset), origin)
    table = dataset.with_format("arrow")[:]
    names = table.column_names
    columns = [values_of(table[name], dataset.features[name], origin) for name in names]
    return (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))


def values_of(column: pa.ChunkedArray, feature: object, origin: str) -> list[Any]:
    if _holds_bytes(column.type):
        return [_held(cell, f"row {n} of {origin}") for n, cell in enumerate(column, 1)]
    if column.type == pa.float32():  # Widened directly, 33.9 would become 33.900001525878906.
        column = column.cast(pa.string()).cast(pa.float64())
    values: list[Any] = column.to_pylist()
    if isinstance(feature, datasets.ClassLabel):
        return [None if at is None or at < 0 else feature.names[at] for at in values]
    return values


def _holds_bytes(kind: pa.DataType) -> bool:
    inner = (kind.field(at).type for at in range(kind.num_fields))
    return kind in (pa.binary(), pa.large_binary()) or any(map(_holds_bytes, inner))


def _held(cell: pa.Scalar, name: str) -> object:
    """The cell's content, with bytes left where they are."""
    if not cell.is_valid or not _holds_bytes(cell.type):
        return cell.as_py()
    if isinstance(cell, pa.StructScalar):
        return {key: _held(inner, name) for key, inner in cell.items()}
    if isinstance(cell, pa.ListScalar):
        return [_held(inner, name) for inner in cell.values]
    buffer = cell.as_buffer()
    return HeldImage(name, partial(bytes, buffer), bytes(memoryview(buffer)[:4]))
