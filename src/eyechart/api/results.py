"""Stored runs: their tables, records, report and figures."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from eyechart.core.errors import InputError
from eyechart.core.records import RunData
from eyechart.report.outputs import REPORT
from eyechart.store.reader import read_run

_log = logging.getLogger(__name__)


class Results:
    """One run, or several side by side, as they were when loaded."""

    def __init__(self, runs: Sequence[RunData]) -> None:
        self.runs = list(runs)
        self.complete = not self.errors and not any(run.pending for run in self.runs)
        """Whether every record has a score; after `run`, every record of that study."""

    @property
    def folder(self) -> Path:
        return self.runs[0].folder

    @property
    def errors(self) -> int:
        """How many records failed. Intervals allow for any score that they could have had."""
        return sum(int((run.records["status"] != "ok").sum()) for run in self.runs)

    def table(self, by: str | None = None, *, show: str | None = None) -> pd.DataFrame:
        """A row per cell, split by a column of the data if given; or the analysis `show`."""
        from eyechart.report.tables import score_table
        from eyechart.report.views import named_table

        if show and by:
            raise InputError("Give either a column to split by or a table to show, not both.")
        return named_table(self.runs, show) if show else score_table(self.runs, by)

    def table_names(self) -> list[str]:
        """The analyses that these runs have the data for."""
        from eyechart.report.views import table_names

        return table_names(self.runs)

    def render(self, format: str = "text", by: str | None = None, show: str | None = None) -> str:
        """A table as text, json, csv, markdown or latex."""
        from eyechart.report.formats import render
        from eyechart.report.terminal import summary_text

        if format == "text" and show is None:
            return summary_text(self.runs, by)
        return render(self.table(by, show=show), format)

    def records(self) -> pd.DataFrame:
        from eyechart.report.export import public_records

        return public_records(self.runs)

    def report(self, path: str | Path | None = None) -> Path:
        """Write the self-contained report, by default into the first run's folder."""
        from eyechart.report.page import write_report

        target = Path(path) if path else self.folder / REPORT
        write_report(self.runs, target)
        return target

    def figures(self, folder: str | Path) -> list[Path]:
        """Write each of the report's figures as PDF and PNG."""
        from eyechart.report.page import write_figures

        return write_figures(self.runs, Path(folder))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from eyechart.report.page import summary_html

        return summary_html(self.runs)


def load(folder: str | Path, *more: str | Path) -> Results:
    """Open run folders. This works while a run is going."""
    distinct = {Path(one).expanduser().resolve(): Path(one).expanduser() for one in (folder, *more)}
    runs = [read_run(path) for path in distinct.values()]
    for run in runs:
        if run.pending:
            _log.warning("%s is unfinished: %d records are still to do.", run.folder, run.pending)
    return Results(runs)
