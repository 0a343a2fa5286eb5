"""The errors that users see. Each message names the cause and the fix."""

import difflib
from collections.abc import Iterable

from eyechart.core.secrets import out_of_message, remember_variables

FAILURES = (Exception, SystemExit)
"""What a user's code may raise on one sample. Its `sys.exit()` must not end the run."""


class EyechartError(Exception):
    """The run cannot go on (exit code 1)."""


class InputError(EyechartError, ValueError):
    """Something that the user gave is wrong (exit code 2)."""


class SampleError(Exception):
    """One sample failed: it becomes an error record, and the run goes on."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """A message for a name that is not among the known ones."""
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return f"Unknown {what} '{name}'.{hint} Choose from: {', '.join(names) or '(none)'}."


def explain(error: BaseException) -> str:
    """The text that an error record keeps."""
    remember_variables(error)
    is_ours = isinstance(error, SampleError | EyechartError)
    return out_of_message(str(error) if is_ours else f"{type(error).__name__}: {error}")
