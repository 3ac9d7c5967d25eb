"""Keeping credentials out of text that is shown or stored."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import fsspec.config

SECRET_NAME = re.compile(
    r"(password|passwd|secret|credentials?|auth_string|(api|access|account|secret)_?key(_id)?|(^|_)token)$", re.I
)
HIDDEN = "***"
_SHORTEST = 6  # a shorter value would blank out ordinary words
_IN_ADDRESS = re.compile(
    r"(?<=://)[^/\s@]+:[^/\s@]+(?=@)|(?<=[?&])[\w-]*(?:signature|credential|token|sig)=[^&\s]+", re.I
)


def redact(text: str) -> str:
    """Blank out every secret that this process was given, and any in an address."""
    for secret in sorted({*_secrets(os.environ), *_secrets(fsspec.config.conf)}, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _IN_ADDRESS.sub(HIDDEN, text)


def _secrets(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and len(value) >= _SHORTEST and (name == "key" or SECRET_NAME.search(name)):
            yield value


def one_line(error: BaseException) -> str:
    """An exception as a cause that fits in a report."""
    text = " ".join(redact(str(error)).split())
    return f"{type(error).__name__}: {text[:400]}" if text else type(error).__name__
