"""Any data set on the Hugging Face hub."""

import logging
from pathlib import Path

from pydantic import Field

from eyechart.data.table import Table, folded
from eyechart.data.table_source import TableSource

_log = logging.getLogger(__name__)


class HubData(TableSource):
    """Any data set on the Hugging Face hub, or a folder in its layout: hub:ID."""

    keyword = "hub"
    main = "path"

    path: str = Field(description="The data set's id, or its folder.")
    config: str | None = Field(None, description="Its configuration (subset).")
    split: str | None = Field(None, description="The split, if more than one could be meant.")
    revision: str | None = Field(None, description="A branch, tag or commit.")

    @property
    def default_name(self) -> str:
        path = Path(self.path)
        name = path.resolve().name if path.is_dir() else self.path
        return "/".join(filter(None, [name, self.config, self.split]))

    def table(self) -> Table:
        from eyechart.data.hub_files import hub_rows

        rows = hub_rows(self.path, self.config, self.split, self.revision)
        table = Table(self.path, Path(self.path)).add_all(rows)
        has_ids = self.id not in (None, "none") or "id" in map(folded, table.header())
        if not has_ids and not Path(self.path).is_dir():
            _log.warning(
                "%s has no id column, so every image is downloaded to make its row's id. To "
                "download only the images that are asked about, add id=COLUMN or id=row.",
                self.path,
            )
        return table
