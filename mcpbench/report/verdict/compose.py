"""The verdict in plain words: what to use, how good it is, how sure that is, what it holds for and relies on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mcpbench.report.numbers import level
from mcpbench.report.sentences import literal, name, names
from mcpbench.report.verdict.cautions import cautions
from mcpbench.report.verdict.comparison import how_sure
from mcpbench.report.verdict.headline import headline
from mcpbench.report.verdict.next_step import next_steps
from mcpbench.report.verdict.notes import notes
from mcpbench.report.verdict.scope import what_it_holds_for
from mcpbench.report.verdict.score import how_good
from mcpbench.summary import Summary, main_algorithm

_MOST_FEATURES = 3
_LEAST_SHARE = 0.1  # of the largest importance, for a feature to be named


class Answer(NamedTuple):
    """One of the reader's questions, and the sentences that answer it."""

    question: str
    text: str


@dataclass(frozen=True)
class VerdictText:
    """The verdict's sentences, with users' names still marked; see `sentences.name`."""

    headline: str
    legend: str  # what a short label in the headline stands for
    cautions: list[str]  # what undermines it
    answers: list[Answer]
    next_steps: list[str]
    notes: list[str]  # the methods and the lesser findings, which go below the leaderboard

    @property
    def first_screen(self) -> list[str]:
        """The lines that come before the leaderboard."""
        answers = [f"{question}: {text}" for question, text in self.answers]
        return list(filter(None, [self.headline, self.legend, *self.cautions, *answers]))


def compose(summary: Summary) -> VerdictText:
    """Put the verdict of a summary that `as_shown` returned into words."""
    algorithm = main_algorithm(summary["verdict"])
    full_name = summary["details"].get("full_names", {}).get(algorithm or "")
    return VerdictText(
        headline=headline(summary),
        legend=f"{name(algorithm)} is short for {literal(full_name)}." if full_name else "",
        cautions=list(cautions(summary)),
        answers=[] if algorithm is None else [answer for answer in _answers(summary, algorithm) if answer.text],
        next_steps=list(next_steps(summary)),
        notes=list(notes(summary)),
    )


def _answers(summary: Summary, algorithm: str) -> Iterator[Answer]:
    yield Answer("How good", " ".join(how_good(summary, algorithm)))
    confidence = f" ({level(summary['alpha'])})" if len(summary["means"]) > 1 else ""
    yield Answer(f"How sure{confidence}", " ".join(how_sure(summary, algorithm)))
    yield Answer("Holds for", " ".join(what_it_holds_for(summary)))
    if shares := summary["details"].get("importance"):
        main = [feature for feature, share in shares.items() if share >= _LEAST_SHARE * max(shares.values())]
        yield Answer("Relies on", f"Mostly {names(main[:_MOST_FEATURES])}, which must be known at prediction time.")
