"""What is fixed before the first fit: the partitions, the algorithms and the metric."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mcpbench.algorithms.roster import Algorithm
from mcpbench.config.model import Config
from mcpbench.config.tuning import BLEND
from mcpbench.evaluation.memory_use import MemoryUse
from mcpbench.limits import SMALL_TABLE
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.notices import Notice
from mcpbench.partition.partition import DesignPartition, Partition
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.sizes import SizedDesign
from mcpbench.partition.plan.splits import curve_splits
from mcpbench.stats.intervals.fold_scores import UnseenMistakes
from mcpbench.stats.rules import Rules
from mcpbench.storage.folder import Folder
from mcpbench.summary import MemoryLimit
from mcpbench.table.counts import TableCounts
from mcpbench.table.sides import Sides


@dataclass(frozen=True)
class RunPlan:
    """What is to be compared on a table, by which metric, and at which sizes. No rows have been placed yet."""

    config: Config
    algorithms: list[Algorithm]
    baseline: Algorithm
    metric: Metric
    scoring: Scoring
    sizes: SizedDesign
    # Where ROC AUC was chosen by default: the plan with the error rate, for a table that cannot be cut for it.
    fallback: "RunPlan | None"


@dataclass(frozen=True)
class Experiment(RunPlan):
    """A plan, with the table cut for it."""

    work: Folder
    blocks: DesignPartition
    final: Partition | None
    feature_folds: Partition | None  # for `minimal_features`: the final, or folds of its own if there is none
    rows: int  # usable ones
    effective_rows: float | None  # the effective sample size, if the rows have weights
    class_counts: dict[str, int]
    sides: Sides | None  # under `data.test`
    notices: list[Notice]
    key: str  # a digest of the blocks' content and the library versions, which is part of every unit's name
    counts: TableCounts
    most_export_rows: int  # that an exported model may be fitted on
    steps: tuple[int, ...]  # the training sizes that may follow the final's folds; the last is the whole table's
    memory: Mapping[str, MemoryUse] = field(default_factory=dict)  # by algorithm, once some fits have shown it
    memory_limit: MemoryLimit | None = None  # if memory lowered the final's size

    @property
    def design(self) -> Design:
        return self.blocks.design

    @property
    def curve(self) -> list[DesignPartition]:
        """The blocks at the learning curve's other sizes. Folds are its last point, but periods vary in size."""
        sizes = curve_splits(self.design, ends_in_final=self.final is not None and not self.final.periods)
        return [self.blocks.with_splits(splits) for splits in sizes]

    def explanation(self, *, gap_measured: bool = False) -> list[str]:
        """Return why the blocks and the final have their sizes."""
        lines = self.sizes.explanation(gap_measured=gap_measured)
        available = self.sides.train.rows if self.sides else self.rows
        if self.final and self.config.final and (asked := self.config.final.set_rows or 0) > available:
            lines.append(f"final.train_rows is {asked:,}, more than the table has, so each fit uses all that it can.")
        return lines

    @property
    def is_small(self) -> bool:
        """Whether the final has all the rows, and the blocks are too small to be worth a warning."""
        return self.final is not None and self.rows < SMALL_TABLE

    def limited_by(self, limit: MemoryLimit | None) -> "Experiment":
        """Return the experiment with no more training rows than memory allows, in the final and in the export."""
        if limit is None:
            return self
        rows = limit["train_rows"]
        final, feature_folds = (partition and partition.capped(rows) for partition in (self.final, self.feature_folds))
        return replace(self, final=final, feature_folds=feature_folds, most_export_rows=rows, memory_limit=limit)

    @property
    def in_gate(self) -> list[str]:
        """The champion and the challenger, as far as there are any."""
        return list(self.config.gate.named.values()) if self.config.gate else []

    def algorithm(self, name: str) -> Algorithm:
        return next(algorithm for algorithm in self.algorithms if algorithm.name == name)

    def unseen_mistakes(self, partition: Partition) -> UnseenMistakes:
        """Return the allowance for mistakes that are too rare to show in this partition's test rows."""
        effective_share = (self.effective_rows or self.rows) / self.rows
        return self.scoring.unseen_mistakes(self.metric, self.class_counts, partition.test_rows * effective_share)

    @property
    def rules(self) -> Rules:
        config = self.config
        return Rules(
            self.metric.higher_is_better,
            config.alpha,
            config.margin,
            config.comparison,
            self.design.power,
            score_range=self.metric.score_range(self.scoring.class_info),
            blend=BLEND if config.blends else None,
            **config.gate_rules,
        )
