"""Keeping data and run folders apart, so that a run never reads a run's output or writes among data files."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mcpbench.errors import InputError
from mcpbench.sources.locations.paths import WILDCARD, glob_root, is_below, locate, parents, real_path

OWN_NAMES = ("run.json", "summary.json", "report.html", "report.md", "tables", "work")
STORED_TABLE = "input.parquet"  # in work/: the user's own rows, which run.json may name as data.path
_STORED_COPY = re.compile(rf"/work/({STORED_TABLE}|input/[^/*]+)$")


def without_run_files(fs: Any, paths: Mapping[str, str], root: str, location: str) -> list[str]:
    """Return the listed names that no run wrote. `paths` maps each name to its real path, and `root` is real."""
    owners = {name: _possible_owners(path) for name, path in paths.items()}
    runs = {folder for folder in set().union(*owners.values()) if _is_run_folder(fs, folder)}
    if len(paths) == 1 and _STORED_COPY.search(location):
        return list(paths)
    kept = [name for name in paths if not owners[name] & runs]
    if runs and not kept:
        raise InputError(
            f"{location} is the output of the run in {min(runs)}, not data. To compare its scores, use `analyze`."
        )
    nested_runs = {folder for folder in runs if is_below(folder, root)}
    for name in kept if nested_runs else ():
        if holding := nested_runs.intersection(parents(paths[name])):
            raise InputError(
                f"{location} takes in {name}, which lies in the run folder {min(holding)}. "
                "Move the file, or narrow the path."
            )
    return kept


def _possible_owners(path: str) -> set[str]:
    """Return the folders that would have written this file, if they were run folders."""
    steps = (step.rpartition("/") for step in (path, *parents(path)))
    return {folder for folder, _, name in steps if name in OWN_NAMES}


def _is_run_folder(fs: Any, folder: str) -> bool:
    """Return whether this is a run folder, by `work/README`, or by its run.json if `work/` was deleted."""

    def content(name: str) -> bytes:
        try:
            return bytes(fs.cat_file(f"{folder}/{name}"))
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            return b""

    try:
        has_readme = content("work/README").startswith(b"mcpbench")
        return has_readme or {"format", "versions"} <= json.loads(content("run.json")).keys()
    except (ValueError, AttributeError):
        return False


def check_out(out: str, location: str, files: Sequence[str]) -> None:
    """Raise InputError if the run folder `out` would mix with the data at `location`, whose files are `files`.

    It may lie beside a single file, or somewhere that a glob searches, since listings leave run folders out.
    """
    fs, path = locate(location)
    out_fs, out_path = locate(out)
    if type(fs) is not type(out_fs) or fs.isfile(path):
        return
    is_glob = bool(WILDCARD.search(path)) and not fs.isdir(path)
    root = real_path(fs, glob_root(path) if is_glob else path)
    folder = real_path(fs, out_path)
    data_folders = {real_path(fs, name) for name in {locate(url)[1].rpartition("/")[0] for url in files}}
    if folder == root or folder in data_folders:
        raise InputError(f"The run folder {out} is the data folder. Choose another --out.")
    if is_below(folder, root) and (not is_glob or any(is_below(name, folder) for name in data_folders)):
        raise InputError(f"The run folder {out} is inside the data folder. Choose another --out.")
