"""Reading the summary of an earlier format as one of the current format. The stored file is never changed.

Formats 1 and 2 stored no `verdict`. It is rebuilt from the stored intervals, around the recommendation and the gate as
they were stored, so only the outcome is judged by today's rules.
"""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any, cast

from mcpbench.config.model import DataConfig
from mcpbench.notices import Code, Notice
from mcpbench.stats.rules import Rules
from mcpbench.summary import FORMAT, Advice, OverTime, Summary, Verdict
from mcpbench.verdict.choice import Choice, choose
from mcpbench.verdict.decide import verdict_on
from mcpbench.verdict.evidence import Evidence, LargerSize, Lead, bounds, leads_from_pairs, pairwise_evidence
from mcpbench.verdict.summaries import new_summary

# The first format that stored each of these.
TABLES_ADDED = {"final": 2, "leaderboard": 2, "segments": 2, "trials": 3}
Old = Mapping[str, Any]


def migrate(stored: Old) -> Summary:
    """Return a stored summary in the current format."""
    if stored["format"] == FORMAT:
        return cast(Summary, stored)
    details = stored["details"]
    rules = Rules(stored["higher_is_better"], stored["alpha"], stored["margin"], stored["comparison"])
    verdict = _verdict(stored, rules)
    summary: Any = new_summary(stored["metric"], stored["design"], rules, verdict)
    replaced = ("format", "means", "best", "recommendation", "details")
    summary |= {key: value for key, value in stored.items() if key not in replaced}
    summary["details"] |= {key: value for key, value in details.items() if key in summary["details"]}

    if details["data"] and not details.get("models"):
        declared = {key: details["data"][key] for key in ("group", "time")}
        summary["split"] = DataConfig.model_construct(**declared).split_choice
    if not details.get("models"):
        summary["blocks"] = {"means": stored["means"], "best": stored["best"], "intervals": details["leaderboard"]}
    grid_rows = (stored.get("final") or stored["design"]).get("train_rows")
    summary["grids"] = [{**grid, "train_rows": grid_rows} for grid in details.get("grids", [])]
    summary["calibration"] = details.get("calibration")
    change = details["size_change"]
    summary["details"] |= {
        "size_change": {key: change[key] for key in change if key != "shown"} if change and change["shown"] else None,
        "advice": _advice(stored),
        "over_time": _over_time(stored, rules),
        "models": details.get("models") and {"filled": False, **details["models"]},
        "history": [{"from_final": False, **entry} for entry in details["history"]],
    }
    return cast(Summary, summary)


def _verdict(stored: Old, rules: Rules) -> Verdict:
    details = stored["details"]
    evidence = _final_evidence(stored) if stored.get("final") else _block_evidence(stored, rules)
    codes = {warning["code"] for warning in stored["warnings"]}
    unscored = [name for name in (*stored["failed"], *stored["means"]) if name not in evidence.means]
    winners = _winners_over(stored["pairs"], rules)
    evidence = replace(
        evidence,
        beats_baseline=lambda _: Code.NO_BETTER_THAN_BASELINE not in codes,
        failed={name: () if stored.get("final") else winners.get(name, ()) for name in unscored},
        final_failed=stored["recommended"] in stored["failed"],
        lacking=list(evidence.means) if (details.get("reading") or {}).get("left_out") else (),  # it is not stored who
        baseline_failed=evidence.baseline is None and bool(details["data"]),
        larger_sizes=_larger_sizes(details, evidence.train_rows or 0, rules),
        warnings=[
            Notice(code, warning["message"], warning.get("mild", False))
            for warning in stored["warnings"]
            for code in (Code.POSSIBLE_LEAK, Code.FEW_UNITS)
            if warning["code"] == code
        ],
    )
    return verdict_on(_choice(stored, evidence, rules), stored["gate"], evidence, rules)


def _larger_sizes(details: Old, train_rows: int, rules: Rules) -> list[LargerSize]:
    """Return the blocks' sizes above the one that decided. One at which every algorithm failed has no curve point."""
    points = [] if details.get("over_time") else details["curve"]
    sizes = [
        *(LargerSize(p["train_rows"], p["means"], _winners_over(p["pairs"] or [], rules), ()) for p in points),
        *(LargerSize(gap["train_rows"], {}, {}, [gap["algorithm"]]) for gap in details["gaps"]),
    ]
    return sorted((size for size in sizes if size.train_rows > train_rows), key=lambda size: size.train_rows)


def _choice(stored: Old, evidence: Evidence, rules: Rules) -> Choice | None:
    if not (recommendation := stored["recommendation"]):
        return None
    within_margin = recommendation["within_margin"]
    is_shown = recommendation["proven"] or recommendation["rule"] == "sole_best" or bool(within_margin)
    if final := stored["details"].get("final"):  # it stored each algorithm's gap to the leader alone
        unbeaten = [name for name in evidence.means if name in (*final["leaders"], *within_margin)]
        most_lost = {name: bounds(0, final["most_lost"].get(name, rules.margin))[1] for name in unbeaten}
    else:
        most_lost = dict(today.most_lost) if (today := choose(evidence, rules)) else {}
    return Choice(stored["recommended"], recommendation["rule"], is_shown, within_margin, most_lost)


def _final_evidence(stored: Old) -> Evidence:
    final = stored["final"]
    details = stored["details"]["final"]
    leader = final["leader"]
    leads = {}
    for row in final["gaps"]:
        low, high = bounds(row["low"], row["high"])
        status: Any = "better" if low > 0 else "undecided"
        leads[row["algorithm"]] = Lead(bounds(0, row["gap"])[1], low, high, status, row["gap"] == low == 0)
    return Evidence(
        basis="models" if stored["details"].get("models") else "final",
        train_rows=final["train_rows"],
        test_sets=final["folds"],
        means={name: final["means"][name] for name in (leader, *leads)},
        lead=lambda _, rival: leads[rival],
        beaten_by={name: leader for name, lead in leads.items() if lead.status == "better"},
        scored_on={leader: details["rounds"]} | {row["algorithm"]: row["folds"] for row in final["gaps"]},
        seconds={name: time["fit"] + time["predict"] for name, time in details["times"].items()},
        times=details["times"],
        baseline=details["baseline"],
    )


def _block_evidence(stored: Old, rules: Rules) -> Evidence:
    details = stored["details"]
    design = stored["design"]
    test_sets = design.get("blocks") or design["test_blocks"]
    leads = leads_from_pairs(stored["pairs"], rules)
    if across := stored.get("across_datasets"):
        wins = details["datasets"]["wins"]
        leads = {(a, b): lead._replace(tied=wins[a][b] == wins[b][a] == 0) for (a, b), lead in leads.items()}
        by_rank = {name: stored["means"][name] for name in across["mean_ranks"]}
        return replace(pairwise_evidence("datasets", None, test_sets, by_rank, leads), ranks=across["mean_ranks"])

    train_rows = (stored["recommendation"] or design).get("train_rows")
    means = stored["means"]
    times = details["times"]
    seconds = {name: time["fit"] + time["predict"] for name, time in times.items()}
    if train_rows != design.get("train_rows"):
        point = next(point for point in details["curve"] if point["train_rows"] == train_rows)
        means, seconds, times = point["means"], point["seconds"], {}
        leads = leads_from_pairs(point["pairs"], rules)
    ranked = sorted(means, key=lambda name: (-rules.sign * means[name], name != stored["recommended"]))
    is_folds = (details.get("reading") or {}).get("kind") == "folds"
    evidence = pairwise_evidence(
        "folds" if is_folds else "blocks", train_rows, test_sets, {name: means[name] for name in ranked}, leads
    )
    return replace(evidence, seconds=seconds, times=times, baseline=stored["baseline"])


def _winners_over(pairs: list[Any], rules: Rules) -> dict[str, list[str]]:
    winners: dict[str, list[str]] = {}
    for (a, b), lead in leads_from_pairs(pairs, rules).items():
        winners.setdefault(b, []).extend([a] if lead.status == "better" else [])
    return winners


def _advice(stored: Old) -> Advice | None:
    """Return the advice with the two facts that only its message held. Format 1 could ask for more than the table."""
    if not (advice := stored["details"]["advice"]):
        return None
    rows = advice["rows"]
    data = stored["details"]["data"]
    fits_table = not (rows and data) or rows <= data["rows"]
    train_rows = rows and (rows - advice["test_blocks"] * advice["test_rows"]) // advice["train_blocks"]
    kept = {key: value for key, value in advice.items() if key != "message"}
    settles = fits_table and "too close to settle" not in advice["message"]
    return cast(Advice, {**kept, "train_rows": train_rows, "settles": settles})


def _over_time(stored: Old, rules: Rules) -> OverTime | None:
    """Return the leads in the final's periods or, without a final, in the parts of the blocks' one test period."""
    details = stored["details"]
    if final := details.get("final"):
        return {"periods": final["periods"], "leads": details["over_time"]} if final["periods"] else None
    name = stored["recommended"]
    periods = [period for period in details["periods"] if period["means"].keys() == stored["means"].keys()]
    if len(periods) < 2 or len(stored["means"]) < 2:
        return None
    over_time: OverTime = {"periods": [period["label"] for period in periods], "leads": []}
    for rival in sorted(stored["means"].keys() - {name}):
        gaps = [rules.sign * (period["means"][name] - period["means"][rival]) for period in periods]
        mean = fmean(gaps)
        over_time["leads"].append({"rival": rival, "gaps": gaps, "turn": None, "last": 1, "early": mean, "late": mean})
    return over_time
