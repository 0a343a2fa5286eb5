"""A progress bar with the time left, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress
from rich.console import Console

_LOG_LINE_SECONDS = 30
_ESTIMATE_SECONDS = 3600


@contextmanager
def progress_bar(title: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Gives the function that advances it. In a log file it is a line now and then."""
    console = Console(stderr=True, quiet=not shown)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("left"),
        progress.TimeRemainingColumn(),
        console=console,
        refresh_per_second=2,
        speed_estimate_period=_ESTIMATE_SECONDS,
        redirect_stdout=False,
        disable=not (shown and (console.is_terminal or console.is_jupyter)),
    )
    task = bar.add_task(title, total=total)
    started = logged = time.monotonic()
    done = 0

    def advance(count: int) -> None:
        nonlocal logged, done
        done += count
        bar.advance(task, count)
        now = time.monotonic()
        if bar.disable and done and (now - logged > _LOG_LINE_SECONDS or done == total):
            left = timedelta(seconds=round((now - started) / done * max(total - done, 0)))
            console.out(f"{title}: {done}/{total}, {left} left", highlight=False)
            logged = now

    if bar.disable:
        console.out(f"{title}: 0/{total}", highlight=False)
        yield advance
    else:
        with bar:
            yield advance
