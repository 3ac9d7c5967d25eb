"""Detecting target leakage: columns that predict the target suspiciously well.

One leak hides the next, so the search sets each suspect aside and looks again.
docs/methods/splits-and-leaks.md gives the rules.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mcpbench.notices import Code, Notice
from mcpbench.profile.differences import close_pairs, derived_first
from mcpbench.profile.skill import (
    Holdout,
    above_zero,
    as_numbers,
    fit_boosting,
    losses_alone,
    predictions_alone,
    share_decided,
)

LEAK_SKILL = 0.85  # a single column with this skill gives the target away
DIFFERENCE_SKILL = 0.6  # a difference of two close columns with this skill is a strong leak
ID_SKILL = 0.1  # so is a row id with this skill
MIN_SKILL = 0.3  # if all columns together have less skill, none is dominant
DOMINANT_SHARE = 0.45  # a column is dominant if this share of the skill is lost without it
LEAD = 2.5  # or if it alone has this many times the skill of the next
COPY_SIMILARITY = 0.85  # two columns are near-copies if their predictions have this correlation
DECIDED_SHARE = 0.3  # a dominant column is a strong leak if it decides this share of the rarer class outright
MODEL_COLUMNS = 30
PERMUTED_COLUMNS = 10
MAX_ROUNDS = 6
LISTED = 8

_Term = tuple[str, ...]  # a column, or a column and the one that is subtracted from it
_Terms = tuple[_Term, ...]


@dataclass(frozen=True)
class Suspect:
    """A column that may leak, with the reason as a clause that names it."""

    column: str
    reason: str
    skill: float
    strong: bool = True


def leak_notice(suspects: Sequence[Suspect]) -> Notice:
    """Return the one warning that lists these suspects, strongest first."""
    ordered = sorted(suspects, key=lambda suspect: (not suspect.strong, -suspect.skill, suspect.column))
    clauses = [suspect.reason for suspect in ordered[:LISTED]]
    if len(ordered) > LISTED:
        clauses.append(f"{len(ordered) - LISTED:,} more may leak too")
    columns = tuple(suspect.column for suspect in ordered)
    return Notice(Code.POSSIBLE_LEAK, f"{'; '.join(clauses)}.", mild=not ordered[0].strong, columns=columns)


def leaking_ids(ids: Mapping[str, np.ndarray], holdout: Holdout, target: str) -> Iterator[Suspect]:
    """Yield the row ids that predict the target. An id has no honest skill, so other columns do not matter."""
    if not holdout.is_usable:
        return
    for name, values in ids.items():
        losses = losses_alone(values, holdout, more_bins=(30, 75))  # batches come in any number
        if (skill := holdout.skill(losses)) >= ID_SKILL and above_zero(holdout.baseline_losses - losses):
            yield Suspect(name, f"{name!r} only numbers the rows, yet explains {skill:.0%} of {target!r}", skill)


def find_leaks(
    columns: Mapping[str, np.ndarray], holdout: Holdout, target: str, known: Collection[str], seed: int
) -> list[Suspect]:
    """Return every column that gives the target away or does most of the predicting, except the `known` ones.

    The rows must be in random order.
    """
    if not columns or not holdout.is_usable:
        return []
    search = _Search(columns, holdout, target, known, seed)
    search.set_aside_giveaways()
    for _ in range(MAX_ROUNDS):
        if not search.set_aside_dominant():
            break
    return list(search.suspects.values())


class _Search:
    """The state of one search: the terms that are left, best first, and the suspects so far."""

    def __init__(
        self, columns: Mapping[str, np.ndarray], holdout: Holdout, target: str, known: Collection[str], seed: int
    ) -> None:
        self.holdout = holdout
        self.model_holdout = holdout.with_few_classes()
        self.target = target
        self.known = known
        self.seed = seed
        self.values: dict[_Term, np.ndarray] = {(name,): values for name, values in columns.items()}
        self.alone = {term: holdout.skill(self._losses(term)) for term in self.values}
        self._add_differences({name: columns[name] for name in sorted(columns, key=lambda name: -self.alone[name,])})
        ranked = sorted(self.alone, key=lambda term: (-self.alone[term], term))
        self.left = [term for term in ranked if len(np.unique(self.values[term][holdout.fit])) > 1]
        self.cleared: list[_Term] = []  # these would be suspects if they were not known, and stay in the model
        self.suspects: dict[str, Suspect] = {}

    def set_aside_giveaways(self) -> None:
        """Set aside every term that nearly gives the target away alone."""
        for term in [term for term in self.left if self.alone[term] >= LEAK_SKILL]:
            reason = f"{_name(term)} alone nearly gives {self.target!r} away ({self.alone[term]:.0%} explained)"
            self._set_aside(term, self._explains(term) if self.suspects else reason, strong=True)

    def set_aside_dominant(self) -> bool:
        """Set aside the term that does most of the predicting, with its near-copies. Return whether there is one."""
        if not self.left:
            return False
        copies = self._with_copies(self.left[0])
        if any(len(term) > 1 for term in copies):  # the difference has already shown its lead over its columns
            reason = ""
        elif dominant := self._dominant(copies):
            copies, reason = dominant
        else:
            return False
        known_skill = max((self.alone[term] for term in copies if term[0] in self.known), default=-np.inf)
        # A column that merely restates the difference of two others records how something turned out against a plan.
        is_rebuilt = len({len(term) for term in copies}) > 1
        for term in copies:
            if self.alone[term] <= known_skill + 0.02:  # it tells no more than a known column does
                self._clear(term)
            elif (
                self.holdout.classes == 2 and (share := share_decided(self.values[term], self.holdout)) >= DECIDED_SHARE
            ):
                self._set_aside(term, f"{_name(term)} decides {share:.0%} of the rarer class outright", strong=True)
            else:
                strong = is_rebuilt or (len(term) > 1 and self.alone[term] >= DIFFERENCE_SKILL)
                self._set_aside(term, reason if reason and term == copies[0] else self._explains(term), strong)
        return True

    def _add_differences(self, columns: Mapping[str, np.ndarray]) -> None:
        """Add as terms the differences of close columns that predict well, and far better than either column."""
        skills = {}
        for pair in close_pairs(columns):
            losses = losses_alone(columns[pair[0]] - columns[pair[1]], self.holdout)
            skill = self.holdout.skill(losses)
            better = max(((name,) for name in pair), key=self.alone.__getitem__)
            if skill >= max(MIN_SKILL, LEAD * self.alone[better]) and above_zero(self._losses(better) - losses):
                skills[pair] = skill
        blamed: set[str] = set()
        for pair in sorted(skills, key=lambda pair: -skills[pair]):
            if blamed.isdisjoint(pair):  # or the same leak would also be blamed on a column that it is compared with
                term = derived_first(pair, columns, self.holdout, self.known)
                blamed.add(term[0])
                self.values[term] = columns[term[0]] - columns[term[1]]
                self.alone[term] = skills[pair]

    def _with_copies(self, term: _Term) -> _Terms:
        """Return this term and those that predict nearly the same, which would otherwise stand in for it."""
        own = predictions_alone(self.values[term], self.model_holdout)
        least = max(self.alone[term] / LEAD, 0.02)
        others = [other for other in self.left[:MODEL_COLUMNS] if other != term and self.alone[other] >= least]
        similarity = {other: own @ predictions_alone(self.values[other], self.model_holdout) for other in others}
        return (term, *(other for other in others if similarity[other] >= COPY_SIMILARITY))

    def _dominant(self, best: _Terms) -> tuple[_Terms, str] | None:
        """Return near-copies without which a quick model loses most of its skill, if no others come near them.

        `best` are the best term alone and its near-copies.
        """
        candidates = self.left[:MODEL_COLUMNS]
        terms = candidates + self.cleared[:MODEL_COLUMNS]
        rivals = [term for term in candidates if term not in best]
        if len(terms) < 3 or not rivals:  # of one or two columns, one is bound to do most of the work
            return None
        holdout = self.model_holdout
        matrix = np.column_stack([as_numbers(self.values[term], holdout) for term in terms])
        scored = matrix[~holdout.fit]
        losses = fit_boosting(matrix, holdout, self.seed)
        full = losses(scored)
        skill = holdout.skill(full)
        if skill < MIN_SKILL:
            return None

        def permuted_loss(term: _Term) -> float:
            changed = scored.copy()
            changed[:, terms.index(term)] = np.roll(scored[:, terms.index(term)], 1)
            return float(losses(changed).mean())

        @cache
        def losses_without(dropped: _Terms) -> np.ndarray:
            kept = [term not in dropped for term in terms]
            return fit_boosting(matrix[:, kept], holdout, self.seed)(scored[:, kept])

        def finding(copies: _Terms) -> tuple[_Terms, str]:
            return copies, (
                f"{_name(copies[0])} carries most of the prediction (a quick model explains {skill:.0%} of "
                f"{self.target!r} with it and {max(holdout.skill(losses_without(copies)), 0):.0%} without)"
            )

        # A model can often rebuild a leak from correlated columns, so a column's skill on its own also counts.
        if self.alone[best[0]] >= max(MIN_SKILL, 0.6 * skill, LEAD * self.alone[rivals[0]]) and above_zero(
            self._losses(rivals[0]) - self._losses(best[0])
        ):
            return best, (
                f"{_name(best[0])} carries most of the prediction (it alone explains {self.alone[best[0]]:.0%} of "
                f"{self.target!r}, and a quick model of all the columns {skill:.0%})"
            )
        # Refitting is expensive, so it is done only for the best term and the two most important by permutation.
        important = sorted(rivals[:PERMUTED_COLUMNS], key=permuted_loss, reverse=True)[:2]
        singly: list[_Terms] = [(term,) for term in (best[0], *important)]
        together = [best]
        for term in important:
            if not any(term in copies for copies in together):
                together.append(self._with_copies(term))
        for compared in (together, singly):
            if len(compared) > 1 and max(map(len, compared)) < len(terms):
                top, rival = sorted(compared, key=lambda copies: -losses_without(copies).sum())[:2]
                lost, lost_to_rival = (skill - holdout.skill(losses_without(copies)) for copies in (top, rival))
                is_clear = above_zero(losses_without(top) - losses_without(rival))
                if is_clear and lost >= max(DOMINANT_SHARE * skill, 3 * lost_to_rival):
                    return finding(top)
        return None

    def _set_aside(self, term: _Term, reason: str, strong: bool) -> None:
        column = term[0]
        if column in self.known:
            self._clear(term)
            return
        self.suspects.setdefault(column, Suspect(column, reason, self.alone[term], strong))
        self.left = [other for other in self.left if column not in other]

    def _clear(self, term: _Term) -> None:
        if term in self.left:
            self.left.remove(term)
            self.cleared.append(term)

    def _losses(self, term: _Term) -> np.ndarray:
        return losses_alone(self.values[term], self.holdout)

    def _explains(self, term: _Term) -> str:
        return f"{_name(term)} alone explains {max(self.alone[term], 0):.0%} of {self.target!r}"


def _name(term: _Term) -> str:
    return " minus ".join(map(repr, term))
