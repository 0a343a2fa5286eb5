"""Data that is already in Python."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from eyechart.core.errors import InputError
from eyechart.data.table import Table, check_row_count
from eyechart.data.table_source import TableSource

_ORIGIN = "The data"


class InMemory(TableSource):
    """A list of dicts, a DataFrame or a datasets.Dataset."""

    keyword = "memory"

    rows: Any = Field(exclude=True, repr=False)

    @property
    def default_name(self) -> str:
        return self.keyword

    def table(self) -> Table:
        return Table(_ORIGIN).add_all(self._records())

    def _records(self) -> Iterable[object]:
        if hasattr(self.rows, "column_names"):
            from eyechart.data.arrow import rows_of

            return rows_of(self.rows, _ORIGIN)
        check_row_count(len(self.rows), _ORIGIN)
        if not hasattr(self.rows, "columns"):
            return list(self.rows)
        if not self.rows.columns.is_unique:
            raise InputError("The DataFrame has two columns of one name. Rename one.")
        own = [name for name in self.rows.index.names if name not in (None, *self.rows.columns)]
        frame = self.rows.reset_index(own) if own else self.rows
        # Widened directly, a float32 33.9 would become 33.900001525878906.
        narrow = frame.select_dtypes("float32").columns
        frame = frame.astype(dict.fromkeys(narrow, str)).astype(dict.fromkeys(narrow, float))
        return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))
