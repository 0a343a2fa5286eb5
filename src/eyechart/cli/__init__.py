"""The command line: parse, call the API, print. Heavy modules are imported by the commands."""

import gc
import io
import logging
import os
import sys

import typer

from eyechart.cli import reading, running
from eyechart.core.errors import EyechartError, InputError
from eyechart.core.secrets import out_of_message

_BAD_INPUT = (InputError, FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)

app = typer.Typer(
    help="An eye test for vision-language models: corruptions, attacks and defences.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    running.demo,
    running.run,
    reading.table,
    reading.report,
    reading.export,
    running.rescore,
    reading.compare,
    running.merge,
    running.perturb,
):
    app.command()(command)
app.command("list")(reading.list_names)


def main(arguments: list[str] | None = None) -> None:
    """Exit codes: 0 done, 1 failed or incomplete, 2 bad input."""
    # Full collections would take a fifth of the time that importing torch and transformers does.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    try:
        app(arguments, prog_name="eyechart")
    except (EyechartError, OSError) as error:
        if os.environ.get("EYECHART_TRACEBACK"):
            raise
        print(f"Error: {out_of_message(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, _BAD_INPUT) else 1)
