"""Measure the verdict's error rates and power by simulation, through the product's own code.

python benchmarks/simulations/blocks.py
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mcpbench import seeds
from mcpbench.analyses.blocks.advice import advise
from mcpbench.analyses.blocks.training_size import size_change
from mcpbench.metrics.catalog import METRICS
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.precision import TRAINING_NOISE
from mcpbench.partition.plan.sizes import plan
from mcpbench.stats.classical import tukey
from mcpbench.stats.classical.anova import anova
from mcpbench.stats.comparison import BlockComparison, LearningCurve
from mcpbench.stats.diagnostics import most_unstable, outlying_blocks
from mcpbench.stats.intervals.blocks import pair_intervals
from mcpbench.stats.power import detectable_gap
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from mcpbench.verdict.decide import decide
from mcpbench.verdict.from_blocks import block_evidence

RULES = Rules(higher_is_better=False)
REPLICATES = 20_000
BATCH = 1_000
Shape = tuple[int, ...]


@dataclass(frozen=True)
class World:
    """Equal algorithms. Each one's score moves with the training set, the test set and the cell, by these SDs."""

    algorithms: int
    train: float = 1.0
    test: float = 1.0
    cell: float = 1.0
    unstable: float = 1.0  # the first algorithm moves this many times as much with its training set
    failures: float = 0.0  # the share of training sets on which the first does far worse; its mean stays equal

    def draw(self, rng: np.random.Generator, runs: int, shape: Shape) -> np.ndarray:
        k = self.algorithms
        by_train = rng.normal(0, self.train, (runs, k, shape[0]))
        by_train[:, 0] *= self.unstable
        by_train[:, 0] += 30 * ((rng.random((runs, shape[0])) < self.failures) - self.failures)
        by_test = rng.normal(0, self.test, (runs, k, shape[-1])) + rng.normal(0, 2, (runs, 1, shape[-1]))
        scores = by_train + by_test if len(shape) == 1 else by_train[..., None] + by_test[:, :, None]
        return 100 + scores + rng.normal(0, self.cell, scores.shape)

    def scores(self, rng: np.random.Generator, shape: Shape, train_rows: int | None = None) -> Scores:
        return Scores(names(self.algorithms), self.draw(rng, 1, shape)[0], train_rows)


def names(count: int) -> tuple[str, ...]:
    return tuple(f"a{i:03}" for i in range(count))


def stream(*what: object) -> np.random.Generator:
    return seeds.generator(0, "calibration", repr(what))


def false_positive_rate(world: World, shape: Shape) -> float:
    """How often any pair of equal algorithms is called different."""
    rng, wrong = stream(world, shape), 0
    for _ in range(REPLICATES // BATCH):
        low, high = pair_intervals(world.draw(rng, BATCH, shape), RULES.alpha, crossed=len(shape) == 2)
        wrong += int(((low > 0) | (high < 0)).any(axis=-1).sum())
    return wrong / REPLICATES


def tukey_false_positive_rate(world: World, shape: Shape, runs: int) -> float:
    rng = stream("tukey", world, shape)
    tables = (BlockComparison(world.scores(rng, shape), RULES).tukey for _ in range(runs))
    return float(np.mean([any(row["p"] < RULES.alpha for row in table) for table in tables]))


def size_false_alarm_rates(world: World, runs: int) -> tuple[float, float]:
    """How often equal algorithms raise the size warning, and fail the gate, with 20 blocks and the default curve."""
    rng, warned, failed = stream("size", world), 0, 0
    for _ in range(runs):
        others = [world.scores(rng, (20,), 312), world.scores(rng, (5, 20), 5000)]
        curve = LearningCurve(world.scores(rng, (20,), 1250), RULES, others)
        evidence = block_evidence(curve)
        verdict = decide(evidence, Rules(False, champion="a000"))
        warned += size_change(verdict, evidence, curve) is not None
        failed += not verdict["gate"]["passed"]
    return warned / runs, failed / runs


def warning_rates(world: World, shape: Shape, runs: int) -> tuple[float, float]:
    """How often `outlying_block` and `unequal_pair_variance` are raised."""
    rng, outlying, unequal = stream("warnings", world, shape), 0, 0
    for _ in range(runs):
        scores = world.scores(rng, shape)
        outlying += bool(outlying_blocks(scores, None))
        unequal += bool(most_unstable(scores, 2.0))
    return outlying / runs, unequal / runs


def found_share(values: np.ndarray, gap: float) -> float:
    """How often the first algorithm is shown to be worse than the second, once `gap` is added to its scores."""
    values[:, 0] += gap
    return float(np.mean(pair_intervals(values, RULES.alpha, crossed=values.ndim == 4)[0][:, 0] > 0))


def planned_power(kind: str, margin: float, power: float, runs: int = 2_000) -> tuple[Design, float]:
    """Plan for a margin, then score row by row algorithms that disagree on a tenth of rows, as the planner assumes."""
    sizes = dict.fromkeys(("blocks", "train_blocks", "test_blocks", "train_rows", "test_rows", "max_pooled_rows"))
    design = plan(
        **sizes, kind=kind, stratify=True, power=power, curves=True, rows=10**8, columns=20, metric=METRICS["error"],
        class_counts={"no": 7 * 10**7, "yes": 3 * 10**7}, margin=margin, alpha=RULES.alpha, algorithms=4,
        groups=None, by_time=False,
    ).design  # fmt: skip
    rng = stream("plan", kind, margin, power)
    # A fifth of rows are hard, and each algorithm gets half of those right.
    hard = rng.binomial(design.test_rows, 0.2, (runs, 1, design.test_blocks))
    by_test = rng.binomial(hard, 0.5, (runs, 4, design.test_blocks)) / design.test_rows
    by_train = rng.normal(0, (TRAINING_NOISE * 0.05 / design.train_rows) ** 0.5, (runs, 4, design.train_blocks))
    values = by_train + by_test if kind == "blocked" else by_train[..., None] + by_test[:, :, None]
    return design, found_share(values, margin)


def pilot_power(world: World, pilot: Shape, shape: Shape, pilots: int) -> float:
    """The power for the typical gap that a pilot calls detectable, averaged over pilots."""
    rng = stream("pilot", world, pilot, shape)
    gaps = [detectable_gap(world.scores(rng, pilot), shape, RULES)["typical"] for _ in range(pilots)]
    return float(np.mean([found_share(world.draw(rng, 100, shape), gap) for gap in gaps]))


def advised_power(world: World, shape: Shape, runs: int) -> float:
    """The power of the advised run for the gap that the advice names, averaged over undecided runs."""
    rng, powers = stream("advice", world, shape), []
    for _ in range(runs):
        curve = LearningCurve(world.scores(rng, shape), Rules(False, margin=1.2))
        if advice := advise(decide(block_evidence(curve), curve.design.rules), curve):
            advised = (advice["train_blocks"], advice["test_blocks"])[: len(shape)]
            powers.append(found_share(world.draw(rng, 30, advised), advice["gap"]))
    return float(np.mean(powers))


def cpu_seconds(k: int, shape: Shape) -> tuple[float, float]:
    """The whole analysis, and scipy's Tukey p-values alone, scaled up from ten of them."""
    scores = World(k).scores(stream("speed"), shape)
    scores.values[:] += np.linspace(0, 3, k).reshape(k, *[1] * len(shape))
    tukey._log_tail_spline.cache_clear()
    start = time.process_time()
    assert BlockComparison(scores, RULES).tukey
    df = anova(scores.values, crossed=scores.crossed)[0]["df_den"]
    middle = time.process_time()
    stats.studentized_range.sf(np.linspace(1, 7, 10), k, df)
    return middle - start, (time.process_time() - middle) / 10 * k * (k - 1) / 2


def show(title: str, header: str, rows: Iterable[Iterable[object]]) -> None:
    print(f"\n### {title}\n\n| {header} |\n|{'---|' * (header.count('|') + 1)}")
    for row in rows:
        print("| " + " | ".join(f"{x:.3f}" if isinstance(x, float) else str(x) for x in row) + " |", flush=True)


def label(shape: Shape) -> str:
    return f"{shape[0]} blocks" if len(shape) == 1 else f"{shape[0]} by {shape[1]}"


def main() -> None:
    mixes = [(1, 1, 1), (1, 1, 0.1), (1, 0.1, 0.1), (0.1, 0.1, 1)]

    def worst(shape: Shape, unstable: float) -> float:
        noises = mixes if len(shape) == 2 else [(1, 0.1, 0.1)]
        return max(false_positive_rate(World(k, *mix, unstable), shape) for k in (2, 8) for mix in noises)

    show(
        "False positives at alpha 0.05: the worst over 2 and 8 algorithms and mixes of noise, 20,000 runs each",
        "Design | All alike | One algorithm unstable",
        ((label(s), worst(s, 1), worst(s, 4)) for s in [(5,), (20,), (3, 3), (6, 5)]),
    )
    show(
        "False positives of Tukey's test with one of eight algorithms unstable (200 runs)",
        "Design | Rate",
        [(label((20,)), tukey_false_positive_rate(World(8, 1, 0.1, 0.1, 4), (20,), 200))],
    )
    show(
        "False alarms among equal algorithms, with the default curve (1,000 runs)",
        "Algorithms | ranking_changes_with_size | Gate fails",
        ((k, *size_false_alarm_rates(World(k), 1_000)) for k in (2, 6)),
    )
    worlds = {
        "healthy": World(6),
        "one unstable": World(6, unstable=8),
        "one fails in 10% of blocks": World(6, failures=0.1),
    }
    show(
        "Warnings among six algorithms with equal means (200 runs; 20,000 for the last column)",
        "Algorithms | Design | outlying_block | unequal_pair_variance | False positives",
        (
            (name, label(s), *warning_rates(world, s, 200), false_positive_rate(world, s))
            for name, world in worlds.items()
            for s in [(20,), (6, 5)]
        ),
    )
    plans = [("blocked", 0.002, 0.8), ("blocked", 0.001, 0.9), ("crossed", 0.002, 0.8), ("crossed", 0.001, 0.9)]
    show(
        "Power of the design planned for a margin, when the planner's rule of thumb holds (2,000 runs)",
        "Kind | Margin | Stated | Training by test blocks | Test rows | Measured",
        (
            (*case, f"{design.train_blocks} by {design.test_blocks}", f"{design.test_rows:,}", measured)
            for case in plans
            for design, measured in [planned_power(*case)]
        ),
    )
    show(
        "Power where 0.8 is stated, for four algorithms (100 pilots; 100 first runs, 30 if crossed)",
        "Design | Gap from a 5 by 5 pilot | Advised fresh run",
        (
            (label(s), pilot_power(World(4), (5, 5), s, 100), advised_power(World(4), s, 100 if len(s) == 1 else 30))
            for s in [(20,), (6, 5)]
        ),
    )
    show(
        "CPU seconds to analyse",
        "Algorithms | Design | Whole analysis | scipy's Tukey p-values alone (scaled from ten)",
        ((k, label(s), *cpu_seconds(k, s)) for k in (30, 100) for s in [(20,), (20, 10)]),
    )


if __name__ == "__main__":
    main()
