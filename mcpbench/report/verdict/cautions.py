"""What undermines any verdict: leaks, failures, a gate that is not passed, and warnings that cast doubt."""

from collections.abc import Iterator

from mcpbench.metrics.catalog import metric_named
from mcpbench.notices import Code
from mcpbench.report.numbers import Scale
from mcpbench.report.sentences import at_rows, count, name, names, sentence, shorten
from mcpbench.report.verdict.model_words import model_cautions
from mcpbench.report.verdict.periods import period_cautions
from mcpbench.report.verdict.segments import segment_cautions
from mcpbench.report.warnings import beside_the_verdict, leaks, messages
from mcpbench.summary import Gate, Summary


def cautions(summary: Summary) -> Iterator[str]:
    """The sentences, most serious first."""
    if found := leaks(summary):
        more = f" There {'is' if len(found) == 2 else 'are'} {count(len(found) - 1, 'more leak warning')}."
        yield f"Possible leak: {sentence(found[0])}{more if len(found) > 1 else ''}"
    else:
        yield from map(sentence, messages(summary, Code.POSSIBLE_LEAK)[:1])
    yield from _failures(summary)
    if (gate := summary["gate"]) and not gate["passed"]:
        yield gate_outcome(summary, gate)
    yield from model_cautions(summary)
    yield from segment_cautions(summary)
    yield from period_cautions(summary)
    yield from _miscalibration(summary)
    aside = beside_the_verdict(summary)
    yield from (code.doubt for code in Code if code.doubt and code not in aside and messages(summary, code))


def _miscalibration(summary: Summary) -> Iterator[str]:
    """A metric of ranking is blind to calibration, and those who choose one do use the probabilities."""
    found, pick = summary["details"]["calibration"], summary["recommended"]
    if not found or pick not in found["algorithms"] or metric_named(summary["metric"], True).needs != "ranking":
        return
    if found["algorithms"][pick]["status"] == "bad":
        yield f"{name(pick)} is badly calibrated: rank by its probabilities, but do not take them as chances."


def _failures(summary: Summary) -> Iterator[str]:
    final = summary["details"]["final"]
    late = final["failed"] if final else [algorithm for algorithm in summary["failed"] if algorithm in summary["means"]]
    early = [algorithm for algorithm in summary["failed"] if algorithm not in late]
    if len(early) > 2:
        yield f"{len(early)} algorithms failed and are left out of the comparison: {names(early)}."
    else:
        for algorithm in early:
            yield f"{name(algorithm)} failed and is left out of the comparison: {_cause(summary, algorithm)}"
    if len(late) > 2:
        yield f"{len(late)} algorithms failed at full size, and one of them might have won: {names(late)}."
    else:
        for algorithm in late:
            yield f"{name(algorithm)} failed at full size, so it might have won: {_cause(summary, algorithm)}"


def _cause(summary: Summary, algorithm: str) -> str:
    return sentence(shorten(summary["failed"][algorithm], 200))


def gate_outcome(summary: Summary, gate: Gate) -> str:
    """Whether the champion keeps its place, and if not, who took it."""
    margin = summary["margin"]
    champion, at = f"the champion, {name(gate['champion'])},", at_rows(gate["train_rows"])
    by = f" by more than {Scale.of(summary).margin(margin)}" if margin else ""
    if gate["passed"]:
        return f"The gate is passed: {champion} is not shown to be beaten{by}{at}."
    if not gate["beaten_by"]:
        return f"The gate is not passed: {champion} has no score{at}."
    return f"The gate is not passed: {champion} is shown to trail {names(gate['beaten_by'])}{by}{at}."
