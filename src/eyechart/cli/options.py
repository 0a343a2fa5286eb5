"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Runs = Annotated[list[Path], Argument(metavar="RUN...", help="One or more run folders.")]
Seed = Annotated[int | None, Option(metavar="N", help="For the samples and all noise. Default 0.")]
Severity = Annotated[
    str | None,
    Option(metavar="picture|pixels", help="Grow with the picture (default), or as ImageNet-C."),
]
Device = Annotated[
    str | None, Option(metavar="D", help="Such as cpu or cuda:1. Default: a GPU if there is one.")
]
Precision = Annotated[
    str | None, Option(metavar="auto|fp32|bf16|fp16", help="auto follows the hardware.")
]
BatchSize = Annotated[int | None, Option(metavar="N", min=1, help="Default: to suit the model.")]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", help="Run a file that calls eyechart.register first."),
]


def load_plugins(files: list[Path] | None) -> None:
    for file in files or []:
        from eyechart.study.plugins import load_plugin_file

        load_plugin_file(file)
