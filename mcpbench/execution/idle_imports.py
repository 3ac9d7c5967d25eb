"""Importing modules in a sandbox while it has no unit, so that later units do not wait for them."""

import gc
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module

_waiting: list[str] = []


def set_up(setup: Callable[[], None], modules: Sequence[str]) -> None:
    """Run a new sandbox's set-up, then queue these modules."""
    setup()
    _waiting.extend(modules)


def import_while(idle: Callable[[], bool]) -> None:
    """Import queued modules one by one, for as long as the sandbox is idle."""
    while _waiting and idle():
        with suppress(Exception):  # a unit that needs the module will report the error
            gc.disable()  # an import makes no garbage, and collection would take a tenth of its time
            import_module(_waiting.pop(0))
        gc.freeze()
        gc.enable()
