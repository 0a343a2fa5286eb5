"""The commands that run models or write to a run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import eyechart
from eyechart.cli import options

Flag = bool | None
"""None unless it is given, so that a study file's own value holds."""
_COMMAND_ONLY = ("plugin", "dry_run")
"""Every other parameter of `run` goes to `eyechart.run` under its own name."""


def _specs(what: str) -> Any:
    return Option(metavar="SPEC", help=f"{what} Repeats.")


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The run folder.")] = Path("runs/demo"),
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Run a small study on a small real model, and write its report."""
    with _resumable():
        _finish(eyechart.run("demo", out=out, device=device, precision=precision, report=False))


def run(
    study: Annotated[
        str | None,
        Argument(metavar="[STUDY.yaml | RECIPE]", help="The other options override it."),
    ] = None,
    model: Annotated[list[str] | None, _specs("A hub id, a folder, or openai:NAME.")] = None,
    data: Annotated[list[str] | None, _specs("A file, or a name such as builtin.")] = None,
    perturb: Annotated[list[str] | None, _specs("Such as common8:3 or auto:eps=4/255.")] = None,
    strategy: Annotated[list[str] | None, _specs("Such as prompt:ap. Default: direct.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder; it resumes.")] = None,
    metric: Annotated[str | None, Option(metavar="SPEC", help="Default: the data's own.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Samples drawn per data set.")] = None,
    seed: options.Seed = None,
    severity: options.Severity = None,
    attention: Annotated[Flag, Option("--attention", help="Record attention entropy.")] = None,
    save_images: Annotated[Flag, Option("--save-images", help="Keep every image as PNG.")] = None,
    device: options.Device = None,
    precision: options.Precision = None,
    batch_size: options.BatchSize = None,
    max_requests: Annotated[
        int | None, Option(metavar="N", min=1, help="Stop after so many to servers and functions.")
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="For one answer of a function.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="A process per GPU or share of the cores.")
    ] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS|local", help="Run on Ray.")] = None,
    plugin: options.Plugins = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check, and count what is to do.")] = False,
) -> None:
    """Run a study: models × data × perturbations × strategies."""
    settings = {name: value for name, value in locals().items() if name not in _COMMAND_ONLY}
    options.load_plugins(plugin)
    if dry_run:
        from eyechart.report.formats import render

        print(render(eyechart.dry_run(**settings), "text"))
        print("Steps, queries and judge calls are upper bounds. Nothing was run.", file=sys.stderr)
        return
    with _resumable():
        _finish(eyechart.run(**settings, report=False))


def rescore(
    run: options.Run,
    metric: Annotated[str, Option(metavar="SPEC", help="The metric to apply.")],
    device: options.Device = None,
    batch_size: options.BatchSize = None,
    plugin: options.Plugins = None,
) -> None:
    """Score a run's answers with another metric, without the model."""
    options.load_plugins(plugin)
    with _resumable():
        _finish(eyechart.rescore(run, metric, device=device, batch_size=batch_size, report=False))


def merge(
    runs: options.Runs,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the joined run.")],
    prefer_first: Annotated[
        bool, Option("--prefer-first", help="Where answers differ, keep the earlier run's.")
    ] = False,
) -> None:
    """Join runs that were made apart."""
    _finish(eyechart.merge(*runs, out=out, prefer_first=prefer_first, report=False))


def perturb(
    image: Annotated[Path, Argument(metavar="IMAGE")],
    perturb: Annotated[list[str], _specs("A corruption or an attack.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the PNG files go.")],
    model: Annotated[str | None, Option(metavar="SPEC", help="For attacks and answers.")] = None,
    question: Annotated[str | None, Option(metavar="TEXT", help="Asked of each image.")] = None,
    answer: Annotated[
        str | None, Option(metavar="TEXT", help="The right answer. Default: the model's own.")
    ] = None,
    seed: options.Seed = None,
    severity: options.Severity = None,
    device: options.Device = None,
    precision: options.Precision = None,
    plugin: options.Plugins = None,
) -> None:
    """Write perturbed copies of one image, and ask a model about them."""
    options.load_plugins(plugin)
    settings = {"seed": seed, "severity": severity, "device": device, "precision": precision}
    rows = eyechart.perturb(
        image, perturb, out, model=model, question=question, answer=answer, **settings
    )
    for row in rows:
        fields = [row["perturbation"], row.get("image", "")]
        fields += [f"{name}: {row[name]!r}" for name in ("answer", "error") if name in row]
        print(*fields, sep="\t")
    if any("error" in row for row in rows):
        raise Exit(1)


def _finish(results: "eyechart.Results") -> None:
    print(results.render(), flush=True)
    print(f"Report: {results.report()}", file=sys.stderr)
    if not results.complete:
        raise Exit(1)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("\nStopped. Finished work is saved: run the same command to resume.", file=sys.stderr)
        raise Exit(1) from None
