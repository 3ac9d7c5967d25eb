"""What undermines a verdict: leaks, failures, a failed gate, and warnings that cast doubt."""

from collections.abc import Iterator

from mcpbench.notices import Code
from mcpbench.report.numbers import Scale
from mcpbench.report.profit import shown_metric
from mcpbench.report.sentences import at_rows, clean, count, name, names, sentence
from mcpbench.report.verdict.gate import gate_outcome
from mcpbench.report.verdict.headline import outcome_sentence
from mcpbench.report.verdict.periods import period_cautions
from mcpbench.report.verdict.scope import is_catching_up, size_limits
from mcpbench.report.verdict.score import counts_as_classes
from mcpbench.report.verdict.segments import segment_cautions
from mcpbench.report.verdict.trained_models import model_cautions
from mcpbench.report.verdict.tuning import tuning_cautions
from mcpbench.report.warnings import beside_the_verdict, messages, suspected_columns
from mcpbench.summary import Summary


def cautions(summary: Summary) -> Iterator[str]:
    """Yield the sentences, the most serious first."""
    gate = summary["gate"]
    verdict = summary["verdict"]
    if (
        gate
        and "promotion" in gate
        and verdict["outcome"] not in ("ship", "too_close")
        and verdict["reasons"][0]["code"] != "rival_failed"
    ):
        yield outcome_sentence(summary)  # the headline is about the gate; a failed rival has its own caution
    yield from _leaks(summary)
    if gate and "promotion" not in gate and not gate["passed"]:
        yield gate_outcome(summary, gate)
    yield from map(sentence, messages(summary, Code.PROFILE_FAILED))
    yield from counts_as_classes(summary)
    yield from _failures(summary)
    yield from model_cautions(summary)
    yield from segment_cautions(summary)
    yield from period_cautions(summary)
    yield from _miscalibration(summary)
    irrelevant = beside_the_verdict(summary)
    yield from (code.doubt for code in Code if code.doubt and code not in irrelevant and messages(summary, code))
    yield from _other_reasons(summary)
    yield from _few_datasets(summary)
    yield from tuning_cautions(summary)
    if is_catching_up(summary) and (limits := size_limits(summary)):
        yield limits


def _leaks(summary: Summary) -> Iterator[str]:
    """Yield the suspected columns that the headline does not name, and the first leak that is not about columns."""
    if summary["verdict"]["outcome"] != "possible_leak" and (columns := suspected_columns(summary)):
        yield f"Possible leak: {'are' if columns[1:] else 'is'} {names(columns, 3)} known at prediction time?"
    leaks = [warning for warning in summary["warnings"] if warning["code"] == Code.POSSIBLE_LEAK]
    for leak in sorted((leak for leak in leaks if "columns" not in leak), key=lambda leak: "mild" in leak)[:1]:
        yield f"Possible leak: {clean(leak['message'])}"  # it may end in a command, which a full stop would spoil


def _failures(summary: Summary) -> Iterator[str]:
    def cause(algorithm: str) -> str:
        return sentence(summary["failed"][algorithm])

    late = [algorithm for algorithm in summary["failed"] if algorithm in summary["blocks"]["means"]]
    early = [algorithm for algorithm in summary["failed"] if algorithm not in late]
    if len(early) > 2:
        yield f"{len(early)} algorithms failed and are left out of the comparison: {names(early)}."
    else:
        yield from (f"{name(one)} failed and is left out of the comparison: {cause(one)}" for one in early)
    if len(late) > 2:
        yield f"{len(late)} algorithms failed at full size, and one of them might have won: {names(late)}."
    else:
        yield from (f"{name(one)} failed at full size, so it might have won: {cause(one)}" for one in late)
    unscored = [row["algorithm"] for row in summary["verdict"]["leaderboard"] if row["status"] == "failed"]
    if on_smaller_blocks := [algorithm for algorithm in unscored if algorithm not in summary["failed"]]:
        yield f"There is no score{at_rows(summary['verdict']['train_rows'])} for {names(on_smaller_blocks)}."


def _miscalibration(summary: Summary) -> Iterator[str]:
    """Warn of bad calibration under a metric of ranking, which is blind to it."""
    calibration = summary["calibration"]
    pick = summary["recommended"]
    is_ranking = shown_metric(summary["metric"], summary["higher_is_better"]).needs == "ranking"
    own = calibration["algorithms"].get(pick or "") if calibration else None
    if is_ranking and own and own["status"] == "bad":
        yield f"{name(pick)} is badly calibrated: rank by its probabilities, but do not take them as chances."


def _other_reasons(summary: Summary) -> Iterator[str]:
    """Yield what the headline leaves unsaid of the reasons that have no warning or failure of their own."""
    pick = summary["recommended"] or ""
    for position, reason in enumerate(summary["verdict"]["reasons"]):
        rows = reason["train_rows"]
        if reason["code"] == "not_better_than_baseline" and position:
            yield f"{name(pick)} is not shown to beat a baseline that ignores the features."
        elif reason["code"] == "failed_at_larger_size":
            yield f"{name(pick)} failed at {rows:,} training rows, so it may not hold up on larger data."
        elif reason["code"] == "behind_at_larger_size":
            point = next(point for point in summary["details"]["curve"] if point["train_rows"] == rows)
            (rival,) = reason["algorithms"]
            gap = Scale.of(summary).gap(abs(point["means"][rival] - point["means"][pick]))
            start = "At" if point["tested"] else "A hint, from an untested size: at"
            yield f"{start} {rows:,} rows {name(rival)} is ahead of {name(pick)} by {gap}."


def _few_datasets(summary: Summary) -> Iterator[str]:
    reading = summary["details"]["reading"]
    datasets = summary["details"]["datasets"]
    if reading and reading["left_out"]:
        yield f"Left out for lack of a score: {names(reading['left_out'])}. That favours any that failed there."
    if datasets and summary["verdict"]["test_sets"] < datasets["fewest"]:
        yield (
            f"With {count(len(summary['means']), 'algorithm')} it takes at least {datasets['fewest']} "
            "datasets to show a difference. More folds or seeds do not help."
        )
