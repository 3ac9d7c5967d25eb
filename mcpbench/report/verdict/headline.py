"""The verdict's first sentence: what to use, or the most serious reason not to."""

from typing import assert_never

from mcpbench.report.sentences import name, names
from mcpbench.report.standings import scored_rows
from mcpbench.report.verdict.split import holds_for, random_folds_hold_for
from mcpbench.report.verdict.terms import compared_noun, margin_text, unit_noun
from mcpbench.report.warnings import suspected_columns
from mcpbench.summary import Reason, Summary

_MOST_NAMED = 3


def headline(summary: Summary) -> str:
    """Return the headline. If a challenger was named, the reader asked whether to promote it, so it answers that."""
    if not (gate := summary["gate"]) or "promotion" not in gate:
        return outcome_sentence(summary)
    verb = "Promote" if gate["passed"] else "Do not promote"
    return f"{verb} {name(gate['promotion']['challenger'])} over {name(gate['champion'])}."


def outcome_sentence(summary: Summary) -> str:
    """Word the outcome. Only `ship` begins with "Ship" or, for scores made elsewhere, "Choose"."""
    verdict = summary["verdict"]
    if verdict["reasons"]:
        return _objection(summary, verdict["reasons"][0])
    verb = "Ship" if summary["details"]["data"] else "Choose"
    return f"{verb} {name(verdict['recommended'])}: {_merit(summary)}."


def _objection(summary: Summary, reason: Reason) -> str:
    pick = name(summary["recommended"])
    not_settled = f"Not settled: {pick} is the best choice so far, but"
    match reason["code"]:
        case "no_scores":
            return "No algorithm finished, so there is nothing to compare or ship."
        case "final_failed":
            return f"Nothing to ship yet: every algorithm failed at full size. On fewer rows, {pick} was the choice."
        case "worse_than_baseline":
            return f"Nothing to ship yet: even {pick} is worse than the baseline."
        case "no_rival":
            return f"Only {pick} finished, so nothing was compared."
        case "not_better_than_baseline":
            return f"Nothing to ship yet: even {pick} is not shown to beat the baseline."
        case "leak":
            if columns := suspected_columns(summary):
                return f"Check a possible leak before you ship: {names(columns, 3)} may give the target away."
            return f"Check a possible leak before you ship: the score of {pick} may not be real."
        case "profile_failed":
            return f"{not_settled} the table could not be checked for dependent rows and leaks."
        case "other_winner_on_random_folds":
            split = summary["split"]
            assert split is not None
            other_case = "known ones" if split["kind"] == "group" else random_folds_hold_for(split)
            return (
                f"It depends: use {pick} for {holds_for(split)}, and {names(reason['algorithms'])} for {other_case}. "
                f"If in doubt, use {pick}."
            )
        case "rival_failed":
            size = f" at {reason['train_rows']:,} training rows" if reason["train_rows"] else ""
            return f"{not_settled} {names(reason['algorithms'], 2)} failed{size} and might have won."
        case "scores_missing":
            return f"{not_settled} that leaves out the datasets with missing scores, where it might have lost."
        case "baseline_failed":
            return f"{not_settled} the baseline has no score, so nothing shows that the features help."
        case "failed_at_larger_size":
            return f"{not_settled} it failed at {reason['train_rows']:,} training rows."
        case "few_units" | "undecided":
            return _too_close(summary) if len(summary["best"]) > 1 else f"{not_settled} it is unproven."
        case "behind_at_larger_size":
            return f"{not_settled} {names(reason['algorithms'])} is ahead at {reason['train_rows']:,} training rows."
        case "large_margin":
            return f"{not_settled} the margin of {margin_text(summary)} is so wide that a useless model would meet it."
        case unknown:
            assert_never(unknown)


def _too_close(summary: Summary) -> str:
    best = [algorithm for algorithm in summary["means"] if algorithm in summary["best"]]
    use = f"Use {name(summary['recommended'])}."
    rivals = [row for row in scored_rows(summary)[1:] if row["status"] != "worse"]
    if all(row["tied"] for row in rivals):
        return f"A tie: {names(best, _MOST_NAMED)} scored identically on every {unit_noun(summary)}. {use}"
    among = names(best) if len(best) <= _MOST_NAMED else f"{len(best)} {compared_noun(summary)}s"
    if summary["verdict"].get("near_tie"):
        return f"Any of these will do: {among} are nearly tied. {use}"
    return f"Too close to call between {among}. {use.removesuffix('.')}, the leader."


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
