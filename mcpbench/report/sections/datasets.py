"""The sections of report.html on several datasets: each pair's wins and losses, and the scores that were ranked."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from mcpbench.labels import natural
from mcpbench.report.numbers import Scale
from mcpbench.report.sections.pairs import MOST_ROWS
from mcpbench.report.standings import ShownLead, at_design_size
from mcpbench.summary import AcrossDatasets, Summary

if TYPE_CHECKING:
    from pandas import DataFrame


class HeadToHead(NamedTuple):
    """The wins and losses of two algorithms over all the datasets. The better ranked is first."""

    first: str
    second: str
    won: int
    lost: int
    lead: ShownLead  # in the scores' units


class DatasetRow(NamedTuple):
    """One dataset's scores, in the order of the algorithms."""

    dataset: str
    scale: Scale
    scores: list[float]
    best: float


@dataclass(frozen=True)
class DatasetSections:
    """The mean ranks, the pairwise results and the scores of a comparison over several datasets."""

    across: AcrossDatasets
    algorithms: list[str]  # best ranked first
    meetings: list[HeadToHead]
    rows: list[DatasetRow]


def dataset_sections(summary: Summary, tables: Mapping[str, "DataFrame"]) -> DatasetSections | None:
    across = summary["across_datasets"]
    details = summary["details"]["datasets"]
    if not across or not details:
        return None
    ranked = list(across["mean_ranks"])
    leads = at_design_size(summary).leads
    wins = details["wins"]
    meetings = [HeadToHead(a, b, wins[a][b], wins[b][a], leads[a, b]) for a, b in combinations(ranked, 2)]
    rows = []
    if (scores := tables.get("scores")) is not None:
        wide = scores.pivot(index="train", columns="algorithm", values="value")[ranked]
        for dataset in sorted(wide.index, key=natural)[:MOST_ROWS]:
            values = wide.loc[dataset].tolist()
            best = max(values) if summary["higher_is_better"] else min(values)
            rows.append(DatasetRow(dataset, Scale.fitted(summary["metric"], values, ours=False), values, best))
    return DatasetSections(across, ranked, meetings, rows)
