"""Show the progress of each stage: bars on a terminal or in a notebook, and a few plain lines in a log."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

_LOG_SECONDS = 15


@contextmanager
def show_progress() -> Iterator[Callable[[str, int, int], None]]:
    console = Console(stderr=True, highlight=False)
    if console.is_jupyter and not find_spec("ipywidgets"):  # rich would draw nothing, and warn four times a second
        console = Console(stderr=True, highlight=False, force_jupyter=False, force_terminal=False)
    if not console.is_terminal and not console.is_jupyter:
        with _lines(console) as update:
            yield update
        return
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bars: dict[str, TaskID] = {}
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as display:
        starting = display.add_task("Starting", total=None)

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                display.update(starting, visible=False)
                bars[stage] = display.add_task(stage)
            display.update(bars[stage], completed=done, total=total)

        yield advance


@contextmanager
def _lines(console: Console) -> Iterator[Callable[[str, int, int], None]]:
    latest: dict[str, str] = {}
    lock = threading.Lock()
    shown = -float("inf")

    def advance(stage: str, done: int, total: int) -> None:
        nonlocal shown
        with lock:
            latest[stage] = f"{stage} {done:,}/{total:,}"
            if monotonic() - shown > _LOG_SECONDS:
                shown = monotonic()
                console.print(", ".join(latest.values()), soft_wrap=True)

    yield advance
    if latest:
        console.print(", ".join(latest.values()), soft_wrap=True)
