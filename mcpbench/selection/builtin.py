"""The association test for built-in scores, which all read one set of contingency tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mcpbench.selection.base import Arrays, Batches, Findings, Study, blocks, in_parts, joined
from mcpbench.selection.bins import bin_column, quantile_bins
from mcpbench.selection.count import LANES
from mcpbench.selection.rows import class_codes, independent_rows
from mcpbench.selection.scores import SCORE_NAMES, TableScorer, cramers_v
from mcpbench.selection.stepdown import p_value_fields, step_down
from mcpbench.selection.tables import Panel, PermutedTables
from mcpbench.task import Task

TARGET_BINS = 4  # a continuous target is tested as its quartiles, which no outlier can dominate


@dataclass(frozen=True)
class BinnedFeatures:
    """The features as codes, ready to be counted and scored under any permutation."""

    features: list[str]
    kinds: np.ndarray
    tables: PermutedTables
    scorer: TableScorer

    def score(self, score: str, panel: Panel, table: np.ndarray, lanes: int) -> np.ndarray:
        return self.scorer(score, table, panel.offsets, panel.level_sizes, self.kinds[panel.features], lanes)


@dataclass(frozen=True)
class BuiltInStudy(Study):
    scores: tuple[str, ...]  # one for each of `names`

    fits_estimator = False

    def parts(self, features: Sequence[str]) -> list[tuple[str, ...]]:
        return in_parts(features, 32)

    def prepare(self, X_part: pd.DataFrame, y: np.ndarray, groups: np.ndarray | None) -> Arrays:
        if groups is not None:
            rows = independent_rows(len(y), groups, self.settings.seed)
            X_part, y = X_part.iloc[rows], y[rows]
        if self.settings.task == Task.REGRESSION:
            y = quantile_bins(y.astype(np.float64), TARGET_BINS).codes
        labels = class_codes(y)
        n_classes = int(labels.max()) + 1
        binned = [bin_column(column, n_classes) for _, column in X_part.items()]
        codes = np.stack([column.codes for column in binned])
        return {
            "features": np.array([str(name) for name in X_part.columns]),
            "codes": codes.astype(np.min_scalar_type(codes.max())),
            "kinds": np.array([column.kind for column in binned]),
            "labels": labels.astype(np.min_scalar_type(n_classes)),
        }

    def batches(self, n_rows: int, n_features: int) -> list[tuple[int, int]]:
        seconds = 1e-11 * n_rows * (n_features + 10) + 2e-7 * n_features * len(set(self.scores))
        return self._ranges(seconds, n_features, LANES)

    def load(self, prepared: Sequence[Arrays]) -> BinnedFeatures:
        codes = np.concatenate([part["codes"] for part in prepared], dtype=np.uint16)
        tables = PermutedTables(codes, prepared[0]["labels"])
        features = joined(prepared, "features").tolist()
        return BinnedFeatures(features, joined(prepared, "kinds"), tables, TableScorer(tables.class_sizes))

    def permute(self, loaded: BinnedFeatures, start: int, stop: int) -> Arrays:
        out = {score: np.empty((len(loaded.features), stop - start), np.float32) for score in sorted(set(self.scores))}
        wanted = list(blocks(start, stop, LANES))
        for panel in loaded.tables.panels:
            tables = loaded.tables.permuted(panel, self.settings.seed, [(index, lanes) for index, _, lanes in wanted])
            for (index, skip, lanes), table in zip(wanted, tables, strict=True):
                columns = slice(index * LANES + skip - start, index * LANES + lanes - start)
                for score, roots in out.items():
                    # The cube root makes a chi-square-like score near normal, whatever its degrees of freedom.
                    roots[panel.features, columns] = np.cbrt(loaded.score(score, panel, table, lanes)[:, skip:])
        return out

    def split(self) -> list[tuple[Study, list[str] | None]]:
        pairs = zip(self.names, self.scores, strict=True)
        return [(replace(self, names=(name,), scores=(score,)), [score]) for name, score in pairs]

    def conclude(self, loaded: BinnedFeatures, batches: Batches) -> dict[str, Findings]:
        tables = loaded.tables
        unpermuted = [(panel, tables.observed(panel)) for panel in tables.panels]
        observed = {
            score: np.concatenate([loaded.score(score, panel, table, 1)[:, 0] for panel, table in unpermuted])
            for score in {*self.scores, "chi_square"}
        }
        levels = np.concatenate([np.diff(panel.offsets) for panel in tables.panels])
        effect = cramers_v(observed["chi_square"], len(tables.labels), levels, len(tables.class_sizes))
        roots = {score: np.cbrt(observed[score]) for score in self.scores}
        exceedances = step_down(roots, batches, self.settings.permutations)
        against = " against the target's quartiles" if self.settings.task == Task.REGRESSION else ""
        return {
            name: Findings(
                features=loaded.features,
                score=observed[score],
                effect_size=effect,
                rows=len(tables.labels),
                score_name=SCORE_NAMES[score] + against,
                effect_name="Cramér's V",
                hypothesis="The feature, taken alone, is unrelated to the target.",
                **p_value_fields([exceedances[score]], self.settings),
            )
            for name, score in zip(self.names, self.scores, strict=True)
        }
