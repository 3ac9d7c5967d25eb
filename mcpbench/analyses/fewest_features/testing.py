"""Testing nested sets of features, largest first, for a loss under the margin.

A set that loses more than the margin can be chosen only if the first such set passes its test. So one test's risk is
the risk of the whole sequence, with no correction, provided that other rows fixed the order and testing stops there.

On a wide table, a large set often fails by noise alone where a small one is plainly better than all the features. So
the sequence has a second start, fixed by the search rows. The sets before it get a share of alpha, which passes to the
rest only if they all pass.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mcpbench.analyses.fewest_features.elimination import Features
from mcpbench.stats.intervals.fold_scores import NONE_UNSEEN, FoldScores, UnseenMistakes

ALL = "all"  # the name, in a set's FoldScores, of the algorithm with all its features
SOME = "some"  # and of the algorithm with only the set
LEADING_SHARE = 0.5
ScoredSets = Iterable[tuple[Features, FoldScores]]


@dataclass(frozen=True)
class SetLoss:
    """How much worse a set does than all the features. Each bound is one-sided."""

    features: Features
    loss: float
    low: float
    high: float
    passed: bool


def walk(
    leading: ScoredSets, rest: ScoredSets, margin: float, alpha: float, unseen: UnseenMistakes = NONE_UNSEEN
) -> Iterator[SetLoss]:
    """Test the leading sets until one is not shown to lose less than the margin, and then the rest likewise."""
    all_passed = True
    for step in _until_one_fails(leading, margin, LEADING_SHARE * alpha, unseen):
        all_passed = step.passed
        yield step
    yield from _until_one_fails(rest, margin, alpha if all_passed else (1 - LEADING_SHARE) * alpha, unseen)


def _until_one_fails(scored: ScoredSets, margin: float, alpha: float, unseen: UnseenMistakes) -> Iterator[SetLoss]:
    for features, scores in scored:
        loss, low, high, _ = unseen.widen(scores.interval(ALL, SOME, 2 * alpha), 2 * alpha)
        yield SetLoss(features, loss, low, high, high < margin)
        if not high < margin:
            return


def smallest(features: Features, tested: Sequence[SetLoss]) -> SetLoss:
    """Return the last set that passed, or else all the features, which lose nothing."""
    return next((step for step in reversed(tested) if step.passed), SetLoss(features, 0.0, 0.0, 0.0, True))
