"""The sections of report.html that set a run in context: its history, warnings and design, and how to repeat it."""

from collections.abc import Mapping
from dataclasses import dataclass

from markupsafe import Markup

from mcpbench.config.model import SQL_KEYS
from mcpbench.redaction import without_digest
from mcpbench.report import history, warnings
from mcpbench.report.config_text import as_yaml
from mcpbench.report.figures.charts import Charts
from mcpbench.report.numbers import Scale
from mcpbench.report.sections import setting
from mcpbench.summary import HistoryEntry, Json, Summary

_MOST_RUNS = 30


@dataclass(frozen=True)
class ContextSections:
    """The changes since the last run, the failures and warnings, and how the scores were measured."""

    moves: list[str]
    runs: list[tuple[HistoryEntry, Scale]]  # oldest first
    by_run: Markup | None
    failed: dict[str, str]
    topics: list[warnings.Topic]
    method: list[str]
    size_reasons: list[str]

    @property
    def has_troubles(self) -> bool:
        return bool(self.topics or self.failed)


def context_sections(summary: Summary, charts: Charts) -> ContextSections:
    runs = summary["details"]["history"][-_MOST_RUNS:]
    return ContextSections(
        moves=history.step(*runs[-2:]) if len(runs) > 1 else [],
        runs=[(run, history.scale_of([run])) for run in runs],
        by_run=charts.history(runs),
        failed=summary["failed"],
        topics=warnings.topics(summary),
        method=[*setting.scope(summary), *setting.design(summary)],
        size_reasons=summary["details"]["plan"],
    )


@dataclass(frozen=True)
class RepeatSection:
    """The command, config, seed and versions that reproduce the results."""

    command: str | None
    config: str  # as YAML
    seed: int | None
    versions: dict[str, str]


def repeat_section(summary: Summary) -> RepeatSection | None:
    details = summary["details"]
    if not (details["command"] or details["config"] or details["versions"]):
        return None
    return RepeatSection(details["command"], _yaml(details["config"]), details["seed"], details["versions"])


def _yaml(config: Mapping[str, Json]) -> str:
    if not config:
        return ""
    if isinstance(data := config.get("data"), Mapping):
        sql = {key: without_digest(text) for key in SQL_KEYS if isinstance(text := data.get(key), str)}
        config = {**config, "data": {**data, **sql}}
    return as_yaml(config)
