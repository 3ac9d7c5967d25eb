"""What is fixed before the first fit: the partitions, the algorithms and the metric."""

from collections.abc import Iterable
from dataclasses import dataclass

from mcpbench.algorithms.roster import Algorithm
from mcpbench.config.model import Config
from mcpbench.limits import SMALL_TABLE
from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.measure import Scoring
from mcpbench.notices import Notice
from mcpbench.partition.final_cut import FinalCut
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.sizes import SizedDesign
from mcpbench.partition.plan.splits import Splits, curve_splits
from mcpbench.partition.sides import Blocks
from mcpbench.stats.intervals.fold_scores import UnseenMistakes
from mcpbench.stats.scores import Rules
from mcpbench.storage.folder import Folder


@dataclass(frozen=True)
class Experiment:
    """All that is fixed before the first fit."""

    config: Config
    work: Folder
    blocks: Blocks
    final: FinalCut | None
    folds: FinalCut | None  # on which sets of features are tested, if they are: the final's, or else their own
    plan: SizedDesign
    algorithms: list[Algorithm]
    baseline: Algorithm
    metric: Metric
    scoring: Scoring
    rows: int
    effective_rows: float | None  # with weights, the rows of equal weight that they are worth
    class_counts: dict[str, int]
    notices: list[Notice]
    key: str  # a digest of the blocks' content and the library versions, which is part of every unit's name

    @property
    def design(self) -> Design:
        return self.blocks.design

    @property
    def curve(self) -> list[Splits]:
        """The curve's other sizes on the blocks. Folds end the curve; periods have many sizes and other test rows."""
        return curve_splits(self.design, ends_in_final=self.final is not None and not self.final.periods)

    def explanation(self, *, gap_measured: bool = False) -> list[str]:
        """Why the blocks and the final have their sizes."""
        lines = self.plan.explanation(gap_measured=gap_measured)
        if self.final and self.config.final and (asked := self.config.final.train_rows or 0) > self.rows:
            lines.append(f"final.train_rows is {asked:,}, more than the table has, so the final uses all that it can.")
        return lines

    @property
    def is_small(self) -> bool:
        """Whether the final has all the rows, and the blocks are too small to be worth a warning."""
        return self.final is not None and self.rows < SMALL_TABLE

    @property
    def champion(self) -> str | None:
        return self.config.gate.champion if self.config.gate else None

    def algorithm(self, name: str) -> Algorithm:
        return next(algorithm for algorithm in self.algorithms if algorithm.name == name)

    def unseen_mistakes(self, cut: FinalCut, folds: Iterable[int]) -> UnseenMistakes:
        """What the test rows of these folds cannot rule out."""
        rows = sum(cut.stored.sizes[block] for fold in folds for block in cut.splits.splits[fold].tests[0].blocks)
        worth = (self.effective_rows or self.rows) / self.rows
        return self.scoring.unseen_mistakes(self.metric, self.class_counts, rows * worth)

    def by_features(self) -> dict[tuple[str, ...], list[Algorithm]]:
        """The algorithms, gathered by the features that they get."""
        gathered: dict[tuple[str, ...], list[Algorithm]] = {}
        for algorithm in self.algorithms:
            gathered.setdefault(tuple(algorithm.features(self.blocks.schema.features)), []).append(algorithm)
        return gathered

    @property
    def rules(self) -> Rules:
        config = self.config
        return Rules(
            self.metric.higher_is_better,
            config.alpha,
            config.margin,
            config.comparison,
            self.design.power,
            score_range=self.scoring.score_range(self.metric),
        )
