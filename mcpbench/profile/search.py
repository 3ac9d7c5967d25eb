"""Searching for a split that is stricter than random folds: list hypotheses, probe each, and choose one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.config.model import group_choice
from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Output, Unit, finish
from mcpbench.profile.agreement import MOST_PAIRS, RowDifferences
from mcpbench.profile.hypotheses import Hypothesis, HypothesisFinder
from mcpbench.profile.ids_and_dates import MIN_ROWS
from mcpbench.profile.probe import FOLDS, SkillLoss, folds_of_groups, skill_loss
from mcpbench.profile.runs import RUNS
from mcpbench.profile.sample import Draw, Sample, Sampler, StoredSamples
from mcpbench.sources.schema import Grouping, Schema
from mcpbench.summary import SplitChoice, SplitKind

# Keeping exact copies together costs nothing, so a smaller loss is reason enough.
LEAST_LOSS_TO_COPIES = SkillLoss(share=0.05, z=3.5)
TIME_BINS = 250  # about as many as boosting gives a feature
AS_LARGE = 0.75  # a loss of this share of the largest is taken to have the same cause


@dataclass(frozen=True)
class FoundSplit:
    """A split, and for `copies` and `order` which rows it keeps together."""

    choice: SplitChoice
    grouping: Grouping | None = None
    tells_entities_apart: bool = False  # its columns identify entities, within each of which the target varies


@dataclass(frozen=True)
class ProbedHypothesis:
    """A hypothesis, and what its probe showed."""

    hypothesis: Hypothesis
    loss: SkillLoss

    @property
    def holds(self) -> bool:
        least = LEAST_LOSS_TO_COPIES
        loss = self.loss
        return loss.is_large or (self.hypothesis.are_exact and loss.share >= least.share and loss.z >= least.z)


def find_split(sampler: Sampler, columns: Sequence[str]) -> FoundSplit | None:
    """Return the split that the table's rows need, or None if random folds will do."""
    probed = _probe_all(sampler, _hypotheses(sampler, columns, None))
    if (chosen := _choose(probed)) is None:
        return None
    hypothesis = chosen.hypothesis
    if hypothesis.kind in ("copies", "order"):
        return FoundSplit({"kind": hypothesis.kind, "column": None, "found": True}, _grouping(hypothesis))
    if (entity := hypothesis.entity) is None:
        return FoundSplit({"kind": "time", "column": hypothesis.columns[0], "found": True})
    as_list = len(entity.columns) > 1 or entity.is_predictor or hypothesis.has_gaps
    choice = group_choice(entity.columns if as_list else entity.columns[0])
    return FoundSplit(choice | {"found": True}, tells_entities_apart=not entity.fixes_target)


def declared_grouping(sampler: Sampler, columns: Sequence[str], kind: SplitKind) -> Grouping:
    """Return the rows that `split: copies` or `split: order` keeps together, which are those that a search finds."""
    (hypothesis,) = _hypotheses(sampler, columns, kind)
    return _grouping(hypothesis)


def _grouping(hypothesis: Hypothesis) -> Grouping:
    name = "set of copies" if hypothesis.kind == "copies" else "run of rows"
    return Grouping(name, hypothesis.columns, hypothesis.starts)


def _choose(probed: Sequence[ProbedHypothesis]) -> ProbedHypothesis | None:
    """Choose among the hypotheses that hold, since one cause shows under several.

    A date comes first, as a backtest meets new and known entities just as the future will. Then, among those that lose
    about the most: copies, the entity that a person would name, and the table's order.
    """
    holding = sorted((own for own in probed if own.holds), key=lambda own: -own.loss.share)
    if not holding:
        return None
    for date in (own for own in holding if own.hypothesis.kind == "time"):
        if not any(_is_attribute(date, other) for other in holding):
            return date
    holding = [own for own in holding if own.hypothesis.kind != "time"]
    largest = [own for own in holding if own.loss.share >= AS_LARGE * holding[0].loss.share]
    if copies := [own for own in largest if own.hypothesis.kind == "copies"]:
        return copies[0]
    order = next((own for own in probed if own.hypothesis.kind == "order"), None)
    if entities := {own.hypothesis.entity: own for own in largest if own.hypothesis.entity}:
        entity = max(entities, key=lambda entity: entity.naturalness)
        # A quantity that changes now and then along the table, such as a price index, only marks stretches of it.
        if not (order and order.hypothesis.follows_steps and entity.is_measured and entity.is_consecutive):
            return entities[entity]
    return next((own for own in probed if own.hypothesis.is_sorted), order)  # the order may be that of a date


def _is_attribute(date: ProbedHypothesis, other: ProbedHypothesis) -> bool:
    """Return whether a date, such as that of signing up, matters only because it tells entities or copies apart."""
    entity = other.hypothesis.entity
    (column,) = date.hypothesis.columns
    explains = other.hypothesis.are_exact or bool(entity and not entity.is_measured and column in entity.constant)
    return explains and other.loss.share >= AS_LARGE * date.loss.share


def _hypotheses(sampler: Sampler, columns: Sequence[str], only: SplitKind | None) -> list[Hypothesis]:
    stored = sampler.at_random(columns)
    dates = [name for name in columns if sampler.counts.table.kinds[name] == "time"]
    compute = partial(_list_hypotheses, stored, sampler.counts.schema, dates, sampler.seed, only)
    (hypotheses,) = finish([Unit(stored.folder, f"hypotheses-{only}", list[Hypothesis], compute)], sampler.fan_out)
    return hypotheses


def _list_hypotheses(
    stored: StoredSamples, schema: Schema, dates: Sequence[str], seed: int, only: SplitKind | None
) -> Output[list[Hypothesis]]:
    sample = stored.load()
    with blame_algorithm():
        finder = HypothesisFinder(sample, schema, dates, seeds.key(seed, "hypotheses"))
        if only == "copies":
            return Output([Hypothesis("copies", finder.copy_columns(), Draw(0), ())])
        return Output([finder.by_order()] if only == "order" else finder.all())


def _probe_all(sampler: Sampler, hypotheses: Sequence[Hypothesis]) -> list[ProbedHypothesis]:
    """Probe each hypothesis on a sample of its own. All rows stay on the workers."""
    columns = list(dict.fromkeys(name for own in hypotheses for name in (*own.features, *own.columns)))
    if not columns:
        return []
    stored = sampler.draw([hypothesis.draw for hypothesis in hypotheses], columns)
    units = []
    for index, hypothesis in enumerate(hypotheses):
        compute = partial(_probe, stored, index, hypothesis, sampler.seed)
        units.append(Unit(stored.folder, f"probe-{seeds.digest(repr(hypothesis), index)}", SkillLoss, compute))
    return list(map(ProbedHypothesis, hypotheses, finish(units, sampler.fan_out)))


def _probe(stored: StoredSamples, draw: int, hypothesis: Hypothesis, seed: int) -> Output[SkillLoss]:
    """Measure the loss under one hypothesis. All share one random stream, so equal groupings get equal folds."""
    sample = stored.load(draw)
    probe = {"time": _probe_date, "order": _probe_order}.get(hypothesis.kind, _probe_groups)
    with blame_algorithm():
        return Output(probe(sample, hypothesis, seeds.generator(seed, "probe")))


def _probe_groups(sample: Sample, hypothesis: Hypothesis, rng: np.random.Generator) -> SkillLoss:
    has_value = np.any([sample.present(name) for name in hypothesis.columns], axis=0)
    codes = sample.codes(*hypothesis.columns)
    codes[~has_value] = codes.max() + 1 + np.arange((~has_value).sum())
    lookup = codes if hypothesis.can_be_looked_up else None
    return skill_loss(sample, hypothesis.features, folds_of_groups(codes, rng), rng, lookup)


def _probe_date(sample: Sample, hypothesis: Hypothesis, rng: np.random.Generator) -> SkillLoss:
    """Hold out many short stretches of time, which a smooth effect survives, and then perhaps three long ones."""
    (name,) = hypothesis.columns
    sample = sample.take(~np.isnan(sample.times(name)))
    if len(sample) < MIN_ROWS:
        return SkillLoss()
    times = sample.times(name)
    sample.columns[name] = times
    sample.levels.pop(name, None)
    share_before = np.searchsorted(np.sort(times), times) / len(sample)
    stretch = np.unique((share_before * RUNS).astype(int), return_inverse=True)[1]
    loss = skill_loss(sample, hypothesis.features, stretch % FOLDS, rng, (share_before * TIME_BINS).astype(int))
    if hypothesis.may_trend and not loss.is_large:
        return skill_loss(sample, hypothesis.features, (share_before * FOLDS).astype(int), rng)
    return loss


def _probe_order(sample: Sample, hypothesis: Hypothesis, rng: np.random.Generator) -> SkillLoss:
    firsts = rng.permutation(len(sample) - 1)[:MOST_PAIRS]
    neighbours = RowDifferences(sample, hypothesis.features, rng).agreement((firsts, firsts + 1))
    if not any(neighbours.columns.values()):  # then no model can tell a row's neighbours from other rows
        return SkillLoss()
    runs = np.searchsorted(hypothesis.starts, sample.position, side="right")
    return skill_loss(sample, hypothesis.features, runs % FOLDS, rng)
