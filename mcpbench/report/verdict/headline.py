"""The verdict's first sentence: what to ship, or the most serious reason not to."""

from typing import assert_never

from mcpbench.report.sentences import name, names
from mcpbench.report.standings import scored_rows
from mcpbench.report.verdict.split import holds_for, random_folds_hold_for, scope_phrase
from mcpbench.report.verdict.terms import compared_noun, margin_text, unit_noun, where_decided
from mcpbench.summary import Reason, Summary

MOST_NAMED = 4


def headline(summary: Summary) -> str:
    """Return the headline. Only that of the outcome `ship` begins with "Ship" or, for outside scores, "Choose"."""
    verdict = summary["verdict"]
    if verdict["reasons"]:
        return _objection(summary, verdict["reasons"][0])
    verb = "Ship" if summary["details"]["data"] else "Choose"
    return f"{verb} {name(verdict['recommended'])}: {_merit(summary)}{_where(summary)}."


def _where(summary: Summary) -> str:
    """Return the phrase for the rows that the verdict holds for, unless any will do, and the size that decided."""
    return ",".join(filter(None, [scope_phrase(summary), where_decided(summary)]))


def _objection(summary: Summary, reason: Reason) -> str:
    pick = name(summary["recommended"])
    where = _where(summary)
    not_settled = f"Not settled: {pick} is the pick{where}, but"
    match reason["code"]:
        case "no_scores":
            return "No algorithm finished, so there is nothing to compare or ship."
        case "final_failed":
            return f"Nothing to ship yet: every algorithm failed at full size. {pick} was the pick{where}."
        case "worse_than_baseline":
            return f"Nothing to ship yet: {pick}, the pick{where}, is worse than the baseline."
        case "no_rival":
            return f"Only {pick} finished{where}, so nothing was compared."
        case "not_better_than_baseline":
            return f"Nothing to ship yet: {pick}, the pick{where}, is not shown to beat the baseline."
        case "leak":
            return f"Check a possible leak before you ship: {pick} is the pick{where}, but its score may not be real."
        case "profile_failed":
            return f"{not_settled} the table could not be checked for dependent rows and leaks."
        case "other_winner_on_random_folds":
            split = summary["split"]
            assert split is not None
            return (
                f"It depends: {pick} for {holds_for(split)}, {names(reason['algorithms'])} for "
                f"{random_folds_hold_for(split)}. If in doubt, take {pick}."
            )
        case "rival_failed":
            size = f" at {reason['train_rows']:,}" if reason["train_rows"] else ""
            return f"{not_settled} {names(reason['algorithms'], 2)} failed{size} and might have won."
        case "scores_missing":
            return f"{not_settled} that leaves out the datasets with missing scores, where it might have lost."
        case "baseline_failed":
            return f"{not_settled} the baseline has no score, so nothing shows that the features help."
        case "failed_at_larger_size":
            return f"{not_settled} it failed at {reason['train_rows']:,}."
        case "few_units" | "undecided":
            return _too_close(summary) if len(summary["best"]) > 1 else f"{not_settled} it is unproven."
        case "behind_at_larger_size":
            return f"{not_settled} {names(reason['algorithms'])} is ahead at {reason['train_rows']:,}."
        case "large_margin":
            return f"{not_settled} the margin of {margin_text(summary)} is so wide that a useless model would meet it."
        case unknown:
            assert_never(unknown)


def is_tie(summary: Summary) -> bool:
    """Return whether there are several unbeaten algorithms, all with identical scores."""
    rivals = [row for row in scored_rows(summary)[1:] if row["status"] != "worse"]
    return bool(rivals) and all(row["tied"] for row in rivals)


def _too_close(summary: Summary) -> str:
    best = [algorithm for algorithm in summary["means"] if algorithm in summary["best"]]
    if is_tie(summary):
        return f"A tie{_where(summary)}: {names(best)} scored identically on every {unit_noun(summary)}."
    among = names(best) if len(best) <= MOST_NAMED else f"{len(best)} {compared_noun(summary)}s"
    if summary["verdict"].get("near_tie"):
        return (
            f"Any of these will do{_where(summary)}: {among}, whose gaps are shown to be negligible. "
            f"Use {name(summary['recommended'])}."
        )
    return f"Too close to call{_where(summary)}, between {among}."


def _merit(summary: Summary) -> str:
    """Return why the recommended algorithm is the one to ship."""
    verdict = summary["verdict"]
    noun = compared_noun(summary)
    leader, *rivals = scored_rows(summary)
    if not rivals:
        return f"it is the only {noun} that was still able to lead"
    if all(row["beaten_by"] == leader["algorithm"] for row in rivals):
        if len(rivals) == 1:
            return f"it beats {name(rivals[0]['algorithm'])}"
        return f"it is the best of {len(rivals) + 1} {noun}s"
    near = verdict["within_margin"]
    if not near:
        return f"it is the only {noun} that no other is shown to beat"
    typically = "typically " if verdict["basis"] == "datasets" else ""
    within = f"shown to be {typically}within {margin_text(summary)} of the best"
    if len(near) == 1:
        return f"it is the only {noun} {within}"
    if verdict["rule"] == "cheapest_within_margin":
        seconds = {row["algorithm"]: row["seconds"] or 0 for row in (leader, *rivals) if row["algorithm"] in near}
        if min(seconds, key=seconds.__getitem__) != verdict["recommended"]:  # though not clearly cheaper
            return f"it has the best mean of the cheapest algorithms {within}"
        return f"it is the cheapest algorithm {within}"
    first = "ranks best" if typically else "has the best mean"
    return f"it {first} of the {len(near)} {noun}s {within}"
