"""Describe what tuning and blending gained, whether more time would help, and what a budget had no time for."""

from collections.abc import Iterator, Mapping
from typing import Any

from mcpbench.config.tuning import BLEND, DEFAULTS_OF, FEATURE_TESTS_OF, shown_seconds
from mcpbench.limits import FEWEST_TRIALS
from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import capital, count, literal, name, names, series
from mcpbench.summary import Gain, Summary, Tuning


def tuned_algorithms(summary: Summary) -> dict[str, Tuning]:
    """Return the tuning of each algorithm on the leaderboard that had trials, best first."""
    tuning = summary["tuning"]
    return {one: tuning[one] for one in summary["means"] if one in tuning and tuning[one]["trials"]}


def blend_weights(summary: Summary) -> Mapping[str, float]:
    tuning = summary["tuning"].get(BLEND)
    return tuning.get("weights", {}) if tuning else {}


def budget_plan(summary: Summary) -> Mapping[str, Any]:
    plan: Any = summary["details"]["config"].get("budget_plan")
    return plan or {}


def gain_findings(summary: Summary) -> Iterator[str]:
    """Yield what the blend is and gained, and what tuning gained for the best algorithm for which that was measured."""
    scale = Scale.of(summary)
    if weights := blend_weights(summary):
        members = series([f"{weight:.0%} {name(member)}" for member, weight in weights.items()])
        line = f"{name(BLEND)} is exported as an average of {members}."
        if gain := summary["tuning"][BLEND].get("over_best"):
            line += f" Blending {_gained(gain, scale)} {name(gain['over'])}, the best single algorithm"
            total = summary["tuning"][BLEND].get("over_defaults")
            if total:
                line += f"; with tuning, it {_gained(total, scale)} that one's defaults"
            line += "."
        yield line
    tuned = tuned_algorithms(summary)
    gains = {one: own["over_defaults"] for one, own in tuned.items() if "over_defaults" in own}
    for one in sorted(gains, key=lambda one: one != summary["recommended"])[:1]:
        gain = gains[one]
        doubt = ", which could be chance" * ((gain["low"] or 0) <= 0 <= (gain["high"] or 0))
        trials = count(tuned[one]["trials"], "trial")
        yield f"Tuning {name(one)} in {trials} {_gained(gain, scale)} its defaults{doubt}."


def tuning_cautions(summary: Summary) -> Iterator[str]:
    """Yield which algorithms are shown to be worse for having been tuned."""
    gains = {one: own.get("over_defaults") for one, own in tuned_algorithms(summary).items()}
    if worse := [one for one, gain in gains.items() if gain and (gain["high"] or 0) < 0]:
        yield (
            f"Tuning is shown to have made {names(worse, 3)} worse than the defaults, which are not on the "
            f"leaderboard. Widen the ranges in {literal('tune')}, give more time, or set {literal('tune: false')}."
        )


def _gained(gain: Gain, scale: Scale) -> str:
    """Return the words for a gain or a loss with its interval, up to the name of what it is measured against."""
    size, low, high = gain["gain"], gain["low"], gain["high"]
    if low is None or high is None:
        return f"gained {scale.gap(size)} over" if size >= 0 else f"lost {scale.gap(-size)} against"
    if size >= 0:
        return f"gained {scale.gap(size)} ({scale.span(low, high)}) over"
    return f"lost {scale.gap(-size)} ({scale.span(-high, -low)}) against"


def is_untuned(summary: Summary) -> bool:
    """Return whether this is a run that tuned nothing and had no budget."""
    return summary["split"] is not None and not tuned_algorithms(summary) and not budget_plan(summary)


def search_notes(summary: Summary) -> Iterator[str]:
    """Yield whether more time would help, and what there was no time for."""
    if summary["means"] and (sentences := [*_more_time(summary), *_no_time(summary)]):
        yield " ".join(sentences)


def _main_searches(summary: Summary) -> dict[str, Tuning]:
    """Return the tuning of the recommended algorithm or of the blend's larger members, or else of the best tuned."""
    tuned = tuned_algorithms(summary)
    pick = summary["recommended"]
    weights = blend_weights(summary) if pick == BLEND else {pick: 1.0}
    return {one: own for one, own in tuned.items() if weights.get(one, 0) >= 0.2} or dict(list(tuned.items())[:1])


def still_improving(summary: Summary) -> list[str]:
    """Return the main algorithms whose search was not over."""
    return [one for one, own in _main_searches(summary).items() if own.get("is_improving")]


def _more_time(summary: Summary) -> Iterator[str]:
    main = _main_searches(summary)
    few = [one for one, own in tuned_algorithms(summary).items() if own.get("few_trees")]
    if improving := still_improving(summary):
        gaining = [one for one in improving if main[one]["trials"] >= FEWEST_TRIALS]
        why = "was still finding better settings" if gaining else "had only a few trials"
        yield f"More time may help: the search {why} for {names(gaining or improving, 3)}."
        if few:
            yield f"It would also give {names(few, 3)} more trees."
    elif few:
        yield f"More time may help: it would give {names(few, 3)} more trees."
    elif main:
        yield f"More time is unlikely to help: the last third of the trials hardly improved {names(main, 3)}."


def _no_time(summary: Summary) -> Iterator[str]:
    if not (plan := budget_plan(summary)):
        return
    lacking = [names(plan["left_out"])] if plan["left_out"] else []
    lacking += [stage for stage in plan["skipped"] if not stage.startswith((DEFAULTS_OF, FEATURE_TESTS_OF))]
    for kind in (DEFAULTS_OF, FEATURE_TESTS_OF):
        if algorithms := [stage.removeprefix(kind) for stage in plan["skipped"] if stage.startswith(kind)]:
            lacking.append(kind + names(algorithms, 3))
    if lacking:
        yield f"The budget of {shown_seconds(plan['seconds'])} left no time for {'; '.join(lacking)}."


def search_method(summary: Summary) -> str:
    """Describe the rows on which settings and weights were chosen, and why no score is optimistic because of them."""
    if not (search := summary["details"]["search"]):
        return ""
    chosen = series(["settings"] * bool(tuned_algorithms(summary)) + ["weights"] * bool(blend_weights(summary)))
    if not chosen:
        return ""
    if search["in_each_training_set"]:
        return (
            f"The table cannot spare rows for a search, so {chosen} were chosen anew within each training set, and no "
            f"row scored a choice that it had a part in. Those shown are the export's, from {search['rows']:,} rows."
        )
    finalists = search["has_finalists"] * (
        f" Each training set then adjusted the {chosen} on rows held out of it, so they can differ from fold to fold."
    )
    return (
        f"{capital(chosen)} were chosen on {search['rows']:,} search rows. Models may train on those, but no score "
        f"here is from them, so the search has made none optimistic.{finalists}"
    )
