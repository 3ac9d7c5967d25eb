"""`mcpbench analyze`: the same statistics and report, for scores made elsewhere."""

import math
import os
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np

from mcpbench.commands.assemble import assemble
from mcpbench.commands.default_folders import folder_for_analysis
from mcpbench.commands.result import Result
from mcpbench.errors import InputError
from mcpbench.labels import natural
from mcpbench.notices import Code, Notice
from mcpbench.partition.plan.layout import counts_section
from mcpbench.portable.text import listing
from mcpbench.run_folder.history import runs_in
from mcpbench.run_folder.store import RunFolder, run_folder, storage_errors
from mcpbench.run_folder.tables import ScoreRow, make_tables
from mcpbench.score_tables.read import ScoreTable, average_by_dataset, orient, read_scores
from mcpbench.score_tables.roles import Choices
from mcpbench.score_tables.sheet import is_folder
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from mcpbench.storage.folder import Folder
from mcpbench.summary import Json, Summary
from mcpbench.verdict.decide import decide
from mcpbench.verdict.evidence import Evidence
from mcpbench.versions import versions

_INDEPENDENCE = (
    "These tests take the blocks to be independent. Cross-validation folds and repeated splits share training rows, "
    "so they are not, and false positives then come more often than alpha says."
)
_AS_ASKED = "Leave out --independent unless no two blocks share a row."
_IF_NOT = "If the blocks are folds, name their column fold; if they are datasets, name it with --dataset."


def analyze_scores(
    scores: Any,
    choices: Choices,
    out: RunFolder | None,
    higher_is_better: bool | None,
    margin: Any,
    alpha: Any,
    command: str | None,
) -> Result:
    """Read a table of scores, run the statistics, and publish a run folder if `out` or a `command` is given."""
    if not isinstance(alpha, Real) or not 0 < float(alpha) <= 0.5:
        raise InputError(f"alpha must be above 0 and at most 0.5, not {alpha!r}.")
    if margin is not None and not (isinstance(margin, Real) and 0 <= float(margin) < math.inf):
        raise InputError(f"The margin must be a number of 0 or more, in the scores' own units, not {margin!r}.")
    table, higher = orient(_read(scores, choices), higher_is_better)
    if margin is not None and len(set(table.metrics)) > 1:
        raise InputError("The datasets are scored by different metrics, so one margin cannot suit them. Leave it out.")
    rules = Rules(higher, float(alpha), None if margin is None else float(margin))
    title = os.path.basename(os.fspath(scores).rstrip("/")) if isinstance(scores, str | os.PathLike) else "scores"
    if out is None and command:
        out = folder_for_analysis(title, table, rules)
    if out:
        with storage_errors():
            out.check_ours("analyze")
    summary = _summarize(table, rules, choices, title, command)
    metric = summary["metric"]
    rows = (
        ScoreRow(table.names[cell[0]], table.train_labels[cell[1]], table.test_labels[cell[-1]], None, metric, value)
        for cell, value in np.ndenumerate(table.values)
    )
    frames = make_tables(summary, scores=rows)
    if out:
        config: dict[str, Json] = {"metric": metric, "higher_is_better": rules.higher_is_better, "alpha": rules.alpha}
        config |= {"margin": rules.margin, "design": cast(Json, summary["design"])}
        with storage_errors(), out.held("analyze"):
            out.publish({"config": config, "data": None, "versions": versions()}, summary, frames)
    return Result(summary, frames, out.url if out else None)


def _read(scores: Any, choices: Choices) -> ScoreTable:
    if isinstance(scores, str | os.PathLike) and is_folder(scores):
        with storage_errors():
            if runs := _scores_of_runs(run_folder(scores).folder, choices):
                return runs
    return read_scores(scores, choices)


def _summarize(table: ScoreTable, rules: Rules, choices: Choices, title: str, command: str | None) -> Summary:
    """Summarize the scores with the test that suits their rows: datasets, folds or independent blocks."""
    # These load scipy, so they come after the quick checks.
    from mcpbench.analyses.blocks.advice import advise
    from mcpbench.analyses.blocks.tables import add_block_tables, add_dataset_tables
    from mcpbench.analyses.blocks.warnings import block_warnings
    from mcpbench.stats.comparison import LearningCurve
    from mcpbench.stats.ranks import RankComparison
    from mcpbench.verdict.from_blocks import block_evidence, rank_evidence

    def summary_of(evidence: Evidence, warnings: list[Notice]) -> Summary:
        failed = {name: () for name in table.lacking if name not in table.names}
        verdict = decide(replace(evidence, warnings=table.notices, lacking=table.lacking, failed=failed), rules)
        design = counts_section(table.values.shape[1:])
        warnings = [*warnings, *table.notices]
        summary = assemble(table.column or "score", design, rules, verdict, warnings, title=title, command=command)
        summary["details"]["reading"] = table.reading
        return summary

    labels = (table.train_labels, table.test_labels)
    scores = Scores(table.names, table.values, blocks=labels, folds=table.reading["folds"])
    if table.reading["kind"] == "datasets":
        ranks = RankComparison(replace(scores, folds=None), rules)
        summary = summary_of(rank_evidence(ranks), [])
        add_dataset_tables(summary, ranks)
        return summary

    curve = LearningCurve(scores, rules)
    warnings = block_warnings(curve)
    if not scores.folds:
        remedy = _AS_ASKED if choices.independent else _IF_NOT
        warnings.append(Notice(Code.INDEPENDENCE_ASSUMED, f"{_INDEPENDENCE} {remedy}"))
    summary = summary_of(block_evidence(curve), warnings)
    add_block_tables(summary, curve, twins={})
    summary["details"]["advice"] = advise(summary["verdict"], curve)
    return summary


def _scores_of_runs(parent: Folder, choices: Choices) -> ScoreTable | None:
    """Read each run in a folder as a dataset, by the means that decided it. Return None if the folder holds no runs."""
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
