"""The reasons not to ship the recommended algorithm, and the outcome that each leads to."""

from collections.abc import Iterable, Iterator, Mapping

from mcpbench.notices import Code, Notice
from mcpbench.stats.rules import NOISE, Rules
from mcpbench.summary import Outcome, Reason, ReasonCode, Verdict
from mcpbench.verdict.choice import Choice
from mcpbench.verdict.evidence import Evidence

# The most serious first. The first that applies gives the outcome, and with none it is `ship`.
OUTCOMES: dict[ReasonCode, Outcome] = {
    "no_scores": "incomplete",
    "final_failed": "incomplete",
    "worse_than_baseline": "no_better_than_baseline",
    "no_rival": "incomplete",
    "not_better_than_baseline": "no_better_than_baseline",
    "leak": "possible_leak",
    "profile_failed": "incomplete",
    "rival_failed": "incomplete",
    "scores_missing": "incomplete",
    "baseline_failed": "incomplete",
    "failed_at_larger_size": "incomplete",
    "other_winner_on_random_folds": "depends",
    "few_units": "too_close",
    "undecided": "too_close",
    "behind_at_larger_size": "too_close",
    "large_margin": "too_close",
}


def reasons_not_to_ship(evidence: Evidence, rules: Rules, choice: Choice | None) -> list[Reason]:
    """Return every reason that applies, the most serious first."""
    if choice is None:
        return [_reason("no_scores")]
    reasons = [
        *_from_comparison(evidence, choice),
        *_from_baseline(evidence, rules, choice.algorithm),
        *_from_failures(evidence, choice),
        *_from_larger_sizes(evidence, rules, choice.algorithm),
        *_from_random_folds(evidence, rules, choice.algorithm),
    ]
    if any(is_strong_leak(warning, choice.algorithm) for warning in evidence.warnings):
        reasons.append(_reason("leak"))
    if any(warning.code == Code.PROFILE_FAILED for warning in evidence.warnings):
        reasons.append(_reason("profile_failed"))
    return sorted(reasons, key=lambda reason: list(OUTCOMES).index(reason["code"]))


def is_strong_leak(warning: Notice, recommended: str | None) -> bool:
    """Return whether a warning is of a leak that could explain the recommended algorithm's score."""
    return (
        warning.code == Code.POSSIBLE_LEAK and not warning.mild and (not warning.about or recommended in warning.about)
    )


def _reason(code: ReasonCode, algorithms: Iterable[str] = (), train_rows: int | None = None) -> Reason:
    return {"code": code, "algorithms": list(algorithms), "train_rows": train_rows}


def _has_few_units(evidence: Evidence) -> bool:
    return any(warning.code == Code.FEW_UNITS for warning in evidence.warnings)


def _from_comparison(evidence: Evidence, choice: Choice) -> Iterator[Reason]:
    if len(evidence.means) == 1 and not evidence.left_behind:
        yield _reason("no_rival")
    elif not choice.is_shown:
        yield _reason("undecided", (name for name in choice.most_lost if name != choice.algorithm))
    if _has_few_units(evidence):
        yield _reason("few_units")


def _from_baseline(evidence: Evidence, rules: Rules, recommended: str) -> Iterator[Reason]:
    if evidence.baseline_failed:
        yield _reason("baseline_failed")
    if evidence.baseline is not None and _is_ahead(evidence.baseline, evidence.means[recommended], rules):
        yield _reason("worse_than_baseline")
    elif evidence.beats_baseline and not _has_few_units(evidence) and not evidence.beats_baseline(recommended):
        yield _reason("not_better_than_baseline")
    if rules.margin and 0 < _largest_useful_margin(evidence.means, evidence.baseline, rules) < rules.margin:
        yield _reason("large_margin")


def _largest_useful_margin(means: Mapping[str, float], baseline: float | None, rules: Rules) -> float:
    """Return the most by which a useless model could trail the best one.

    A margin above that, such as one in the wrong units, makes everything equivalent and lets any champion through.
    """
    if baseline is None:
        return max(map(abs, means.values()))
    return max(rules.sign * (mean - baseline) for mean in means.values())


def _from_failures(evidence: Evidence, choice: Choice) -> Iterator[Reason]:
    """Yield a reason if the recommended algorithm failed at some size, or a rival did that it is not shown to beat."""
    recommended = choice.algorithm
    if evidence.final_failed:
        yield _reason("final_failed")
    if recommended in evidence.lacking:
        yield _reason("scores_missing")
    if unbeaten := [name for name, winners in evidence.failed.items() if recommended not in winners]:
        yield _reason("rival_failed", unbeaten)
    for size in evidence.larger_sizes:
        if unbeaten := [name for name in choice.most_lost if name in size.failed and name != recommended]:
            yield _reason("rival_failed", unbeaten, size.train_rows)
            break
    if sizes := [size.train_rows for size in evidence.larger_sizes if recommended in size.failed]:
        yield _reason("failed_at_larger_size", train_rows=sizes[0])


def _from_larger_sizes(evidence: Evidence, rules: Rules, recommended: str) -> Iterator[Reason]:
    """Yield a reason if a rival is shown to win at the largest tested size, or leads by the margin at the largest."""
    sizes = [size for size in evidence.larger_sizes if recommended in size.means]
    tested = [size for size in sizes if size.winners_over]
    if tested and (winners := tested[-1].winners_over[recommended]):
        yield _reason("behind_at_larger_size", winners[:1], tested[-1].train_rows)
    elif sizes:
        means = sizes[-1].means
        leader = max(means, key=lambda name: rules.sign * means[name])
        if _is_ahead(means[leader], means[recommended], rules, by=rules.margin or 0):
            yield _reason("behind_at_larger_size", [leader], sizes[-1].train_rows)


def _from_random_folds(evidence: Evidence, rules: Rules, recommended: str) -> Iterator[Reason]:
    """Yield a reason if the leader on random folds is shown to beat the recommended algorithm there, by the margin.

    Random folds take no steps in size. If the stricter split agrees with them at their size, the split is no cause.
    """

    def beats(scores: Evidence, name: str) -> bool:
        has_both = name != recommended and {name, recommended} <= scores.means.keys()
        return has_both and scores.lead(name, recommended).low > (rules.margin or 0)

    if (on_random := evidence.on_random_folds) and on_random.means:
        leader = next(iter(on_random.means))
        if beats(on_random, leader) and not any(beats(folds, leader) for folds in evidence.smaller_steps[:1]):
            yield _reason("other_winner_on_random_folds", [leader])


def _is_ahead(score: float, other: float, rules: Rules, by: float = 0) -> bool:
    return rules.sign * (score - other) > max(by, NOISE * abs(other))


def warnings_for_reasons(verdict: Verdict, rules: Rules, remedy: str) -> Iterator[Notice]:
    """Yield a warning for each reason that the user can act on. `remedy` is what to try if the baseline is unbeaten."""
    for reason in verdict["reasons"]:
        if reason["code"] in ("worse_than_baseline", "not_better_than_baseline"):
            stands = "is not shown to beat"
            why = "Its mean is no worse, but the scores are too few, or vary too much, to rule out chance."
            if reason["code"] == "worse_than_baseline":
                stands = "scores worse than"
                why = "Check the target and the features."
            message = f"{verdict['recommended']!r} {stands} a baseline that ignores every feature. {why} {remedy}"
            yield Notice(Code.NO_BETTER_THAN_BASELINE, message.strip())
        elif reason["code"] == "large_margin":
            limit = _largest_useful_margin(verdict["means"], verdict["baseline"], rules)
            what = "the largest mean score"
            if verdict["baseline"] is not None:
                what = "the best algorithm's whole lead over the baseline"
            message = (
                f"The margin, {rules.margin:g}, is more than {what}, {limit:.2g}, so even a useless model could be "
                "called equivalent. The margin is in the scores' own units: for a fraction such as error, half a point "
                "is 0.005."
            )
            yield Notice(Code.LARGE_MARGIN, message)
