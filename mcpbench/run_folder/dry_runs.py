"""The folder of a dry run whose workers are remote. It holds rows, and lies in the run folder so that they reach it."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mcpbench.errors import RunError
from mcpbench.run_folder.lock import LOCK, locked
from mcpbench.storage.folder import Folder

_NAME = re.compile(r"dry-run-[0-9a-f]{8}")


@contextmanager
def dry_run_folder(run: Folder) -> Iterator[Folder]:
    """Yield a private folder, which is locked while it is in use and deleted afterwards."""
    remove_killed_dry_runs(run)
    folder = run / f"dry-run-{uuid.uuid4().hex[:8]}"
    try:
        folder.make_private()
        with locked(folder):
            yield folder
    finally:
        folder.remove()


def remove_killed_dry_runs(run: Folder) -> None:
    """Delete the folders of dry runs whose lock nobody holds."""
    for name in filter(_NAME.fullmatch, run.subfolders()):
        with suppress(RunError, OSError):
            if (run / name).exists(LOCK):
                with locked(run / name):
                    run.remove(name)
