"""The result of `--dry-run`, and its text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

from mcpbench.partition.plan.layout import Design
from mcpbench.redaction import printable
from mcpbench.report.sentences import count, plain
from mcpbench.report.verdict.split import holds_for, split_flag
from mcpbench.summary import DesignSection, NoticeEntry, SplitChoice


class DetectableGap(TypedDict):
    """The smallest gap between two algorithms that the design can detect."""

    typical: float  # of the pairs of algorithms
    worst: float


class PreviewSummary(TypedDict):
    """The plan, expected cost and warnings of a dry run, as plain data."""

    metric: str
    split: SplitChoice
    design: DesignSection
    fits: int  # if no algorithm is dropped early, and every set of features passes
    seconds: float
    detectable_gap: DetectableGap | None
    failed: dict[str, str]  # the cause, by algorithm
    warnings: list[NoticeEntry]


@dataclass(frozen=True)
class FinalFacts:
    """The planned size of the final."""

    folds: int
    train_rows: int
    in_time: bool
    raced: bool
    own_test_rows: int | None = None  # under `data.test`, which gives one test set in place of folds
    disjoint: bool = False
    steps: Sequence[int] = ()  # the larger sizes that may follow


@dataclass(frozen=True)
class PreviewFacts:
    """The facts that a dry run prints but that are not in its summary."""

    design: Design
    rows: int
    task: str
    alpha: float
    reasons: Sequence[str]
    algorithms: int
    curve_rows: Sequence[int]
    workers: int
    final: FinalFacts | None
    minimal_fits: int
    trials: int
    has_budget: bool
    random_fits: int  # on random folds, if a stricter split was found


@dataclass(frozen=True, repr=False)
class Preview:
    """The result of a dry run. Its `repr` is the text that the command prints."""

    summary: PreviewSummary
    _facts: PreviewFacts

    def __repr__(self) -> str:
        return "\n".join(map(printable, _describe(self.summary, self._facts)))


def _describe(summary: PreviewSummary, facts: PreviewFacts) -> Iterator[str]:
    design = facts.design
    gap = summary["detectable_gap"]
    yield (
        f"Design: {design.kind}, {design.train_blocks} training blocks of {design.train_rows:,} rows and "
        f"{design.test_blocks} test blocks of {design.test_rows:,}, from {facts.rows:,} usable rows "
        f"({facts.task}, scored by {summary['metric']})."
    )
    yield from (f"  {reason}" for reason in facts.reasons)
    declared = "data.test" if summary["split"]["kind"] == "test" else split_flag(summary["split"])
    yield f"Split: {declared}. The verdict will hold for {plain(holds_for(summary['split']))}."
    parts = [f"{facts.algorithms * design.train_blocks:,} at the design's size"]
    if final := facts.final:
        folds = count(final.folds, "period" if final.in_time else "disjoint set" if final.disjoint else "fold")
        if final.own_test_rows:
            folds = f"one model of each algorithm on {final.own_test_rows:,} test rows"
        yield f"Full size: {folds}, with {'up to ' * final.in_time}{final.train_rows:,} training rows. It decides."
        if final.steps:
            sizes = ", ".join(f"{rows:,}" for rows in final.steps)
            yield f"Those that could still lead then go on to {sizes} rows. The fits and the time below leave that out."
        parts.append(f"{facts.algorithms * final.folds:,} at full size{' (some may be skipped)' * final.raced}")
    if facts.random_fits:
        parts.append(f"up to {facts.random_fits:,} on random folds")
    if facts.trials:
        parts.append(f"{facts.trials:,} trials")
    if facts.minimal_fits:
        parts.append(f"about {facts.minimal_fits:,} for the fewest features (fewer once a set fails)")
    if facts.curve_rows:
        parts.append(f"the rest for learning curves at {', '.join(f'{rows:,}' for rows in facts.curve_rows)} rows")
    yield f"Fits: {summary['fits']:,}{': ' + ', '.join(parts) if parts[1:] else ''}."
    seconds = summary["seconds"]
    expected = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    workers = count(facts.workers, "worker")
    if facts.has_budget:
        yield f"Expected time: up to the budget of {expected} on {workers}. It decides the trials, and what to skip."
    else:
        yield f"Expected time: about {expected} on {workers}, scaled up from a pilot."
    if gap:
        yield (
            f"Smallest detectable gap in {summary['metric']}{' on the blocks' * bool(final)}: "
            f"{gap['typical']:.2g} for a typical pair and {gap['worst']:.2g} for the noisiest, "
            f"with {design.power:.0%} power at alpha {facts.alpha:g}."
        )
    yield from (f"{name} failed in the pilot: {cause}" for name, cause in summary["failed"].items())
    if summary["failed"]:
        yield "A dry run keeps no files. To get work/failures.txt, run without --dry-run."
    yield from (f"Warning ({warning['code']}): {warning['message']}" for warning in summary["warnings"])
