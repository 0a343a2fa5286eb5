"""The commands that only read."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

import eyechart
from eyechart.cli.options import Plugins, Run, Runs, load_plugins

TableFormat = Annotated[
    Literal["text", "json", "csv", "markdown", "latex"], Option(case_sensitive=False)
]
_FORMAT_BY_SUFFIX: dict[str, Literal["csv", "parquet"]] = {".csv": "csv", ".parquet": "parquet"}


def table(
    runs: Runs,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of the data, or a design axis.")
    ] = None,
    show: Annotated[
        str | None, Option(metavar="NAME", help="An analysis or a recipe's table, such as audit.")
    ] = None,
    format: TableFormat = "text",
) -> None:
    """Print scores and drops with their intervals."""
    print(eyechart.load(*runs).render(format, by, show).rstrip("\n"))


def report(
    runs: Runs,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: RUN/report.html.")] = None,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each figure as PDF and PNG.")
    ] = None,
) -> None:
    """Write the self-contained HTML report."""
    results = eyechart.load(*runs)
    print(results.report(out), *(results.figures(figures) if figures else []), sep="\n")


def export(
    run: Run,
    format: Annotated[
        Literal["jsonl", "csv", "parquet"] | None,
        Option(case_sensitive=False, help="Default: as --out ends, or else jsonl."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Default: standard output; RUN/records.parquet for parquet."),
    ] = None,
) -> None:
    """Write every record."""
    from eyechart.report.export import export_records
    from eyechart.report.outputs import writing_output

    format = format or _FORMAT_BY_SUFFIX.get(out.suffix.lower() if out else "", "jsonl")
    [stored] = eyechart.load(run).runs
    if out is None and format != "parquet":
        export_records(stored, format, sys.stdout.buffer)
        return
    target = out or run / "records.parquet"
    with writing_output(target, "export") as file:
        export_records(stored, format, file)
    print(target)


def compare(
    base: Annotated[Path, Argument(metavar="BASE", help="The run to measure against.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The run to check.")],
    max_drop: Annotated[
        float, Option(metavar="POINTS", min=0, help="The drop in score that is tolerated.")
    ] = 0.0,
    min_score: Annotated[
        float | None, Option(metavar="SCORE", min=0, help="The least that a cell of NEW may score.")
    ] = None,
    format: TableFormat = "text",
    plugin: Plugins = None,
) -> None:
    """Exit with code 1 if NEW is really worse than BASE, or the runs cannot show that it is not."""
    from eyechart.report.formats import render

    load_plugins(plugin)
    cells = eyechart.compare(base, new, max_drop, min_score)
    print(render(cells, format).rstrip("\n"))
    print(cells.attrs["summary"], file=sys.stderr)
    if cells["regression"].any() or cells["incomplete"].any():
        raise Exit(1)


def list_names(
    section: Annotated[
        str | None, Argument(metavar="[perturbations|strategies|data|metrics|models|recipes]")
    ] = None,
    plugin: Plugins = None,
) -> None:
    """List the names that specs can use."""
    from rich.console import Console
    from rich.table import Column, Table

    from eyechart.api.extending import SECTIONS, names

    load_plugins(plugin)
    console = Console(markup=False, highlight=False, emoji=False)
    for title in [section.lower()] if section else [*SECTIONS, "recipes"]:
        options = "" if title == "recipes" else "options"
        listing = Table(Column(title, no_wrap=True), options, "", box=None, pad_edge=False)
        for row in names(title):
            listing.add_row(*row)
        console.print(listing, "")
