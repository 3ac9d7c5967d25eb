"""What to do after reading the verdict, with the command for it."""

import math
import shlex
from collections.abc import Iterator

from mcpbench.notices import Code
from mcpbench.report.next_command import run_again
from mcpbench.report.sentences import clean, literal, name
from mcpbench.report.verdict.split import holds_for, random_folds_hold_for
from mcpbench.report.verdict.tuning import budget_plan, is_untuned, still_improving
from mcpbench.summary import Summary, main_algorithm


def next_steps(summary: Summary) -> Iterator[str]:
    """Yield the advice, the most urgent first. Only a run has columns to leave out, or a model to export or to tune."""
    if (split := summary["split"]) is None:
        return
    gate = summary["gate"]
    outcome = summary["verdict"]["outcome"]
    leaks = (warning for warning in summary["warnings"] if warning["code"] == Code.POSSIBLE_LEAK)
    if advice := next((leak["advice"] for leak in leaks if "advice" in leak), ""):
        start, run, command = advice.partition("run: ")
        yield clean(start + run) + (literal(command) if run else "")
    if outcome == "incomplete":
        yield "Fix the cause, and run again into the same folder. Finished work is kept."
    if gate and "promotion" in gate:
        if gate["passed"]:
            yield f"To deploy {name(gate['promotion']['challenger'])}, {_export(summary)}"
    elif outcome == "no_better_than_baseline":
        yield from _tuning_step(summary)
    elif outcome == "depends":
        yield f"For {holds_for(split)}, {_export(summary)}"
        yield f"For {random_folds_hold_for(split)}, {run_again(summary['details']['command'], {'--split': 'random'})}"
    elif outcome in ("ship", "too_close"):
        yield f"To deploy {name(summary['recommended'])}, {_export(summary)}"
        yield from _tuning_step(summary)


def _tuning_step(summary: Summary) -> Iterator[str]:
    command = summary["details"]["command"]
    if is_untuned(summary):
        yield f"To tune instead of using defaults, {run_again(command, {'--budget': '5m'})}"
    elif (plan := budget_plan(summary)) and (plan["train_rows"] or plan["left_out"] or still_improving(summary)):
        minutes = math.ceil(3 * plan["seconds"] / 60)
        yield f"To give it more time, {run_again(command, {'--budget': f'{minutes}m'})}"


def _export(summary: Summary) -> str:
    details = summary["details"]
    algorithm = main_algorithm(summary["verdict"]) or ""
    other = [] if algorithm == summary["recommended"] else [details.get("full_names", {}).get(algorithm, algorithm)]
    if details["command"] is None:
        return f"call {literal('result.bundle(' + ', '.join(map(repr, ['model', *other])) + ')')}"
    words = [
        "mcpbench",
        "export",
        details.get("out", "RUN"),
        "--bundle",
        "model",
        *["--algorithm"] * len(other),
        *other,
    ]
    return f"run: {literal(shlex.join(words))}"
