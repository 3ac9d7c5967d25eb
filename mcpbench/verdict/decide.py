"""`decide`, the one place where a comparison becomes an outcome, a recommendation, a leaderboard and a gate."""

from dataclasses import replace

from mcpbench.stats.rules import Rules
from mcpbench.summary import Gate, LeaderboardRow, Verdict
from mcpbench.utils.strict_json import strict
from mcpbench.verdict.choice import Choice, among_cheapest, choose
from mcpbench.verdict.evidence import Evidence
from mcpbench.verdict.gate import decide_gate
from mcpbench.verdict.reasons import OUTCOMES, reasons_not_to_ship


def decide(evidence: Evidence, rules: Rules) -> Verdict:
    """Return the verdict on a run, on trained models or on scores made elsewhere, as strict JSON."""
    return verdict_on(choose(evidence, rules), decide_gate(evidence, rules), evidence, rules)


def verdict_on(choice: Choice | None, gate: Gate | None, evidence: Evidence, rules: Rules) -> Verdict:
    """Complete the verdict around a choice and a gate. An old run folder keeps the two that it stored."""
    reasons = reasons_not_to_ship(evidence, rules, choice)
    if gate and (challengers := [name for name in evidence.means if name in gate["beaten_by"]]):
        # A final tests the champion against every challenger, and the others only against the leader.
        evidence = replace(evidence, beaten_by={gate["champion"]: challengers[0], **evidence.beaten_by})
    within_margin = choice.within_margin if choice else []
    rows = [_scored_row(name, evidence, within_margin) for name in evidence.means]
    best = [row["algorithm"] for row in rows if row["status"] != "worse"]
    for name, train_rows in sorted(evidence.left_behind.items(), key=lambda item: (-item[1], item[0])):
        rows.append(_row_without_score(name))
        rows[-1]["status"] = "not_tried"
        rows[-1]["left_behind_at"] = train_rows
    verdict: Verdict = {
        "outcome": OUTCOMES[reasons[0]["code"]] if reasons else "ship",
        "proven": not reasons,
        "reasons": reasons,
        "basis": evidence.basis,
        "train_rows": evidence.train_rows,
        "test_sets": evidence.test_sets,
        "recommended": choice.algorithm if choice else None,
        "rule": choice.rule if choice else None,
        "within_margin": within_margin,
        "best": sorted(best),
        "cheapest": among_cheapest(best, evidence.seconds)[0] if best else None,
        "most_lost": dict(choice.most_lost) if choice else {},
        "means": dict(evidence.means),
        "baseline": evidence.baseline,
        "leaderboard": [*rows, *map(_row_without_score, sorted(evidence.failed))],
        "gate": gate,
    }
    if evidence.exact:
        verdict["exact"] = True
    is_only_undecided = [reason["code"] for reason in reasons] == ["undecided"]
    if is_only_undecided and best[1:] and set(best[1:]) <= set(evidence.near_ties):
        verdict["near_tie"] = True
    return strict(verdict)


def _row_without_score(name: str) -> LeaderboardRow:
    return {
        "algorithm": name,
        "status": "failed",
        "value": None,
        "gap": None,
        "low": None,
        "high": None,
        "p": None,
        "tied": False,
        "beaten_by": None,
        "test_sets": 0,
        "fit_seconds": None,
        "predict_seconds": None,
        "seconds": None,
    }


def _scored_row(name: str, evidence: Evidence, within_margin: list[str]) -> LeaderboardRow:
    leader = next(iter(evidence.means))
    values = evidence.ranks or evidence.means
    row = _row_without_score(name)
    row["value"] = values[name]
    row["test_sets"] = evidence.scored_on.get(name, evidence.test_sets)
    row["seconds"] = evidence.seconds.get(name)
    if times := evidence.times.get(name):
        row["fit_seconds"] = times["fit"]
        row["predict_seconds"] = times["predict"]
    if name == leader:
        row["status"] = "leader"
        row["gap"] = 0.0
        return row

    lead = evidence.lead(leader, name)
    row["p"] = lead.p
    row["tied"] = lead.tied
    if evidence.ranks:
        row["gap"] = values[name] - values[leader]
    else:
        row["gap"], row["low"], row["high"] = (end + 0.0 for end in (lead.gap, lead.low, lead.high))  # never -0.0
    if name in evidence.beaten_by and name not in within_margin:
        row["status"] = "worse"
        row["beaten_by"] = evidence.beaten_by[name]
    else:
        row["status"] = "equivalent" if name in within_margin or lead.status == "equivalent" else "undecided"
    return row
