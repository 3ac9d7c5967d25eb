"""Read a folder of finished runs on different tables as scores from several datasets."""

from dataclasses import replace

from mcpbench.errors import InputError
from mcpbench.labels import natural
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.run_folder.history import runs_in
from mcpbench.run_folder.store import RunFolder
from mcpbench.score_tables.read import ScoreTable, average_by_dataset
from mcpbench.score_tables.roles import Choices
from mcpbench.storage.folder import Folder
from mcpbench.summary import Summary


def scores_of_runs(parent: Folder, choices: Choices) -> ScoreTable | None:
    """Return the means that decided each run, by its own metric, or None if the folder holds no runs."""
    stored = {run["entry"]["run"]: RunFolder(parent / run["entry"]["run"]).summary() for run in runs_in(parent)}
    all_runs = {
        name: summary
        for name, summary in stored.items()
        if summary and summary["details"]["data"] and not summary["details"]["models"]
    }
    if not all_runs:
        return None
    if choices != Choices():
        raise InputError(
            f"{parent.url} is a folder of runs, each of which is one dataset with its own metric. "
            "Leave out --score, --algorithm, --block, --dataset and --independent."
        )
    runs = _newest_on_each_table(parent, all_runs)
    notices = []
    if len(runs) < 2:
        raise InputError(
            f"The runs in {parent.url} are all on one table. To see how they differ, use `mcpbench history`."
        )
    if older := [name for name in all_runs if name not in runs]:
        message = f"{listing(older)} were left out: a table counts once, by its newest run."
        notices.append(Notice(Code.ROWS_DROPPED, message))
    entered = [{row["algorithm"] for row in summary["verdict"]["leaderboard"]} for summary in runs.values()]
    names = tuple(sorted(set.intersection(*entered)))
    if len(names) < 2:
        raise InputError(f"The runs in {parent.url} have fewer than two algorithms in common, so none can be ranked.")
    if partial := sorted(set.union(*entered) - set(names)):
        notices.append(
            Notice(Code.ROWS_DROPPED, f"Algorithms that are not in every run were left out: {listing(partial)}.")
        )
    scores = (
        (name, run, mean)
        for run, summary in runs.items()
        for name, mean in _means_of_all(summary).items()
        if mean is not None
    )
    table = average_by_dataset(parent.url, names, sorted(runs, key=natural), scores)
    directions = {summary["metric"]: summary["higher_is_better"] for summary in runs.values()}
    table = replace(table, notices=notices + table.notices + _leaks(runs), directions=directions)
    metrics = tuple(runs[run]["metric"] for run in table.train_labels)
    return replace(table, column=metrics[0]) if len(set(metrics)) == 1 else replace(table, metrics=metrics)


def _means_of_all(summary: Summary) -> dict[str, float]:
    """Return a run's means at the largest size from which no algorithm was left behind."""
    steps = summary["final"].get("steps", []) if summary["final"] else []
    left_at = [row["left_behind_at"] for row in summary["verdict"]["leaderboard"] if "left_behind_at" in row]
    return next((step["means"] for step in steps if step["train_rows"] in left_at), summary["means"])


def _newest_on_each_table(parent: Folder, runs: dict[str, Summary]) -> dict[str, Summary]:
    """Keep the last run of those with one target and the same content or place: reruns are not new datasets."""
    kept = {}
    seen = set[tuple[str, str]]()
    for name, summary in reversed(runs.items()):
        data = summary["details"]["data"]
        record = RunFolder(parent / name).run_record()
        if data and record:
            snapshot = record["data"].get("snapshot")  # names its table, where a database's path does not
            place = snapshot["table"] if snapshot else data["path"]
            identities = {(data["target"], key) for key in (record["data"]["digest"], place)}
            if not identities & seen:
                kept[name] = summary
            seen |= identities
    return kept


def _leaks(runs: dict[str, Summary]) -> list[Notice]:
    """Return the runs' leak warnings, since a leak makes a run's ranks as doubtful as its verdict."""
    return [
        Notice(Code.POSSIBLE_LEAK, f"In the run {name!r}: {warning['message']}", warning.get("mild", False))
        for name, summary in runs.items()
        for warning in summary["warnings"]
        if warning["code"] == Code.POSSIBLE_LEAK
    ]
