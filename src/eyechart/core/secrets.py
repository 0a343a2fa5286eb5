"""Keeps secrets out of stores, logs and pages.

A secret is known by the name of the option or variable that holds it, and removed by its value.
Nothing is guessed from how a text looks, since that would corrupt answers.
"""

import os
import re
import traceback
from collections.abc import Iterable, Mapping
from functools import lru_cache

MASK = "***"
_SHORTEST = 8
"""Shorter values are stand-ins such as EMPTY, and may be part of any text."""
_SURELY = re.compile(
    r"(api|access|secret|private|auth|subscription)[_-]?key|secret|passw(or)?d|credential"
    r"|authorization|(api|access|auth|bearer|hf|hub|refresh|session)[_-]?token$",
    re.IGNORECASE,
)
_PERHAPS = re.compile(r"(^|[_-])(key|token|auth)$", re.IGNORECASE)

_IN_A_URL = re.compile(r"(://[^/:@\s]*:)([^/@\s]+)(?=@)")

_in_replies: set[str] = set()
_are_answers: set[str] = set()
_in_messages: set[str] = set()
"""Also values such as that of `key=total_amount`, which a reply may rightly hold."""


@lru_cache(4096)
def is_secret(name: str) -> bool:
    return bool(_SURELY.search(name) or _PERHAPS.search(name))


def remember(name: str, value: object) -> None:
    """Note the value if this is a secret's name. Mappings are searched by their keys."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            remember(str(key), inner)
    elif isinstance(value, str) and is_secret(name):
        secret = value.strip().removeprefix("Bearer ")
        if len(secret) >= _SHORTEST:
            _in_messages.add(secret)
            _in_replies.update([secret] if _SURELY.search(name) else [])
    elif isinstance(value, str) and (found := _IN_A_URL.search(value)):
        remember("password", found[2])


def without_url_password(text: str) -> str:
    return _IN_A_URL.sub(rf"\1{MASK}", text)


def remember_environment() -> None:
    for name, value in os.environ.items():
        if name == "EYECHART_API_KEYS":
            for pair in value.split():
                remember("api_key", pair.partition("=")[2])
        elif is_secret(name):
            remember("secret", value)


def remember_variables(error: BaseException) -> None:
    """Of the code that failed, such as a key that it read from a file or has as a default."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        for name, value in tuple(frame.f_locals.items()):
            if isinstance(value, str) and (_SURELY.search(name) or name.lower() == "token"):
                remember("token", value)


def exempt(references: Iterable[str]) -> None:
    """A password such as "postgres" is no secret where it is also a right answer."""
    text = "\n".join(references).casefold()
    _are_answers.update(secret for secret in _in_replies if secret.casefold() in text)


def out_of_reply(text: str) -> str:
    return _without(_in_replies - _are_answers, text) if _in_replies else text


def out_of_message(text: str) -> str:
    remember_environment()
    return _without(_in_messages, text)


def _without(secrets: set[str], text: str) -> str:
    # The longest first, as one may hold another.
    for secret in sorted((s for s in tuple(secrets) if s in text), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text
