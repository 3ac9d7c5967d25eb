"""From a table and the models' predictions to the verdict, the segments and the scores."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from mcpbench.algorithms.roster import BASELINE
from mcpbench.analyses.calibration import binned, calibration
from mcpbench.analyses.over_time import leads_over_time
from mcpbench.analyses.segment_levels import levels_of
from mcpbench.analyses.segments import SegmentParts, conclude_segments, gathered
from mcpbench.config.model import SharedConfig
from mcpbench.errors import InputError
from mcpbench.metrics.catalog import METRICS, Metric
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.replay import replayed_score
from mcpbench.metrics.subsets import Scored
from mcpbench.notices import Code, Notice
from mcpbench.partition.cut import LEAST_PERIOD_SHARE
from mcpbench.partition.store.load import as_labels
from mcpbench.redaction import one_line
from mcpbench.stats.intervals.fixed_models import ModelScores, judge_models
from mcpbench.stats.intervals.fold_scores import NONE_UNSEEN, row_errors
from mcpbench.stats.intervals.folds import Part
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.summary import Calibration, OverTime, PredictionKind, Segment, Verdict
from mcpbench.table.counts import TableCounts
from mcpbench.trained.missing import RaceWithMissingRows, confirm_segments, fill_with_baseline
from mcpbench.trained.predictors import Predictor, Tamed
from mcpbench.trained.reversed_scores import refuse_reversed
from mcpbench.trained.scoring import BySums, Cells, Whole
from mcpbench.trained.stream import Lacking, Predicted, Stream
from mcpbench.trained.survey import Periods, Survey, lay_out_periods, survey
from mcpbench.verdict.choice import pair_to_compare
from mcpbench.verdict.decide import decide
from mcpbench.verdict.from_folds import model_evidence

WHOLE_ROWS = 500_000
WHOLE_CELLS = 20_000_000  # rows, times models, times the numbers that a prediction takes
_FIRST_ROWS = 200_000
_WILD_SHARE = 0.5


@dataclass(frozen=True)
class Judged:
    rules: Rules
    verdict: Verdict
    over_time: OverTime | None
    segments: list[Segment]
    scores: list[dict[str, dict[str, float]]]  # for each period that was scored: by model, and then by metric
    shares: list[float]  # how much each of those periods counts
    calibration: Calibration | None
    kinds: dict[str, PredictionKind]
    rows: int
    lacking: Lacking
    by_sums: bool
    notices: list[Notice]


def judge(
    config: SharedConfig, counts: TableCounts, predictors: Sequence[Predictor], scoring: Scoring, metric: Metric
) -> Judged:
    champion = config.gate.champion if config.gate else None
    limits = scoring.score_range(metric)
    rules = Rules(metric.higher_is_better, config.alpha, config.margin, score_range=limits, champion=champion)
    periods = lay_out_periods(counts, config.final.periods if config.final else None)
    surveyed = survey(counts, scoring, metric)
    scorer = _scorer(Stream(counts, [*predictors, surveyed.baseline]), periods, scoring, metric)
    complete = _score_models(scorer, predictors, rules, metric)
    lacking = scorer.stream.lacking
    held = scorer.held
    refuse_reversed(held, predictors, scoring)
    kinds: dict[str, PredictionKind] = {
        one.name: "probabilities" if one.kind == "scores" and held.predictions[one.name].are_probabilities else one.kind
        for one in predictors
    }

    scored = complete
    race = complete.race
    if lacking.rows:
        filled = [
            fill_with_baseline(one, held.predictions[one.name], surveyed.baseline)
            if one.name in lacking.by_model
            else one
            for one in predictors
        ]
        scorer = _scorer(Stream(counts, [*filled, surveyed.baseline]), periods, scoring, metric)
        scored = _score_models(scorer, filled, rules, metric)
        race = RaceWithMissingRows(
            scored.race.scores,
            rules,
            BASELINE,
            scored.race.unseen,
            on_complete_rows=complete.race,
            incomplete=lacking.by_model,
        )
    evidence = model_evidence(race)
    verdict = decide(evidence, rules)

    pair = pair_to_compare(evidence, rules)
    assert pair is not None
    segments, warnings = _segments(scored, pair, surveyed, metric)
    if lacking.by_model.keys() & set(pair):
        segments = confirm_segments(segments, _segments(complete, pair, surveyed, metric)[0], rules)
    labels = [periods.labels[period] for period in scored.cells if periods.labels]
    return Judged(
        rules=rules,
        verdict=verdict,
        over_time=leads_over_time(race, verdict["recommended"], labels),
        segments=segments,
        scores=[_scores(cell, scorer.other_metrics(period), kinds, metric) for period, cell in scored.cells.items()],
        shares=race.scores.shares.tolist(),
        calibration=_calibration(held, list(kinds), scoring, metric, rules.alpha),
        kinds=kinds,
        rows=sum(cell.rows for cell in scored.cells.values()),
        lacking=lacking,
        by_sums=isinstance(scorer, BySums),
        notices=[*evidence.warnings, *warnings, *_lacking_notices(lacking, counts.rows), *scored.notices],
    )


@dataclass(frozen=True)
class _ScoredModels:
    """The models' scores on one set of rows."""

    scorer: Whole | BySums
    cells: Cells  # of the periods that could be scored, in order
    race: Race
    notices: list[Notice]


def _score_models(
    scorer: Whole | BySums, predictors: Sequence[Predictor], rules: Rules, metric: Metric
) -> _ScoredModels:
    """Score every model in each period, on the rows that the scorer's stream gives."""
    counts = scorer.stream.counts
    periods = scorer.periods
    scoring = scorer.scoring
    cells = scorer.by_period()
    if tamed := list(_tamed(predictors, cells, scorer.held, scoring)):
        cells = _scorer(Stream(counts, [*scorer.stream.predictors, *tamed]), periods, scoring, metric).by_period()
    try:
        kept, notices = _scored_periods(cells, periods, metric)
    except InputError as error:
        if (lacking := scorer.stream.lacking).rows:
            error.args = (f"{error} That is without the rows that lack a prediction ({lacking}).",)
        raise
    scores = model_scores([cells[period] for period in kept], rules, {one.wild.name: one.name for one in tamed})
    rows = sum(cells[period].rows for period in kept)
    worth = counts.weights.effective_rows / counts.rows if counts.weights else 1
    by_signs = len(kept) == 1 and cells[kept[0]].counts_errors  # that interval has its own allowance
    unseen = NONE_UNSEEN if by_signs else scoring.unseen_mistakes(metric, counts.class_counts, rows * worth)
    race = Race(scores, rules, BASELINE, unseen)
    return _ScoredModels(scorer, {period: cells[period] for period in kept}, race, notices)


def _segments(
    scored: _ScoredModels, pair: tuple[str, str], surveyed: Survey, metric: Metric
) -> tuple[list[Segment], list[Notice]]:
    """Compare a pair of models in each segment."""
    scorer = scored.scorer
    measured: list[SegmentParts] = []
    for entry in scorer.stream.counts.schema.segments:
        levels = levels_of(entry, [surveyed.values[entry.role]])
        found = scorer.by_segment(pair, entry, levels)
        count = len(levels.labels)
        folds = [
            {cell % count: one.part(*pair) for cell, one in found.items() if cell // count == period}
            for period in scored.cells
        ]
        measured += gathered(str(entry.column), levels.labels, folds)
    by_rule = partial(judge_models, in_time=bool(scorer.periods.labels))
    return conclude_segments(measured, pair, scored.race.rules, by_rule, fraction=metric.fraction)


def model_scores(periods: Sequence[Scored], rules: Rules, tamed: Mapping[str, str] | None = None) -> ModelScores:
    """The scores that the verdict takes. The periods count as they do in a run."""

    @cache
    def parts(a: str, b: str) -> list[Part]:
        return [scored.part(a, b) for scored in periods]

    tamed, in_time = tamed or {}, len(periods) > 1
    values = {name: [one.values[name] for one in periods] for name in periods[0].values if name not in tamed.values()}
    # Only the plot over time reads the errors of all pairs, which are slow to find for many models on many rows.
    errors = [row_errors(one.deviations if in_time else {}, one.size) for one in periods]
    return ModelScores(values, errors, len(periods), rules.sign, in_time=in_time, parts=parts, clipped=tamed)


def _tamed(predictors: Sequence[Predictor], cells: Cells, held: Predicted, scoring: Scoring) -> Iterator[Tamed]:
    """A tamed twin for each model of a quantity whose error comes mostly from one row, group or slice."""
    for one in () if scoring.classes or scoring.scorer else predictors:
        moves = [np.abs(cell.deviations[one.name]) for cell in cells.values() if cell.values]
        if any(move.max() > _WILD_SHARE * np.linalg.norm(move) for move in moves):
            actual = held.predictions[one.name].actual
            yield Tamed(f"{one.name}\0tamed", scoring, one, (float(actual.min()), float(actual.max())))


def _scorer(stream: Stream, periods: Periods, scoring: Scoring, metric: Metric) -> Whole | BySums:
    """Read the rows, or else the first of them, and choose how to score."""
    counts, width = stream.counts, len(stream.predictors) * (3 + len(scoring.classes))
    most = WHOLE_CELLS // width if scoring.scorer else min(WHOLE_ROWS, WHOLE_CELLS // width)
    if whole := counts.rows <= most:
        stream.segments = counts.schema.segments
        stream.features = list(counts.schema.features) if scoring.scorer else None
    elif scoring.scorer:
        raise InputError(
            f"The scorer {metric.name!r} needs all the rows in memory, and {counts.rows:,} is over the limit of "
            f"{most:,} for these models. Use a built-in metric, which streams, or a sample of the table."
        )
    parts: list[Predicted] = []
    with closing(stream.batches()) as batches:
        for part in batches:
            parts.append(part)
            if not whole and sum(map(len, parts)) >= min(_FIRST_ROWS, most):
                break
    if sum(map(len, parts)) < 2:
        raise InputError(
            f"Fewer than two of the {counts.rows:,} rows have a prediction from every model: {stream.lacking}."
        )
    rows = Predicted.join(parts)
    parts.clear()
    if not whole:
        return BySums(stream, periods, scoring, metric.name, rows)
    rows, labels = rows.completed(stream.predictors), as_labels(counts.schema, np.arange(len(counts.schema.classes)))
    if scoring.scorer and any(found.predicted.max() >= len(labels) > 0 for found in rows.predictions.values()):
        raise InputError("A model predicts a class that no row has, which only a built-in metric can score.")
    for name, found in rows.predictions.items() if rows.X is not None else ():
        try:
            replayed_score(scoring, rows.X, found, labels)
        except Exception as error:
            raise InputError(
                f"The scorer {metric.name!r} failed on the predictions of {name or 'the baseline'!r} "
                f"({one_line(error)}). It gets only those, not the model itself."
            ) from error
    return Whole(rows, stream, periods, scoring, metric.name, labels)


def _scored_periods(cells: Cells, periods: Periods, metric: Metric) -> tuple[list[int], list[Notice]]:
    """The periods that can be scored, with a warning that names the others."""
    if not periods.labels:
        if not cells[0].values:
            raise InputError(
                f"{metric.name} is undefined or infinite on the {cells[0].rows:,} rows that can be judged."
            )
        return [0], []
    least, faults = LEAST_PERIOD_SHARE * np.median([one.rows for one in cells.values()]), {}
    for period, label in enumerate(periods.labels):
        if (one := cells.get(period)) is None or one.rows < least:
            faults[period] = f"{label} has {f'only {one.rows:,}' if one else 'no'} rows"
        elif not one.values:
            faults[period] = f"{metric.name} is undefined on {label}"
    kept, skipped = [i for i in range(len(periods.labels)) if i not in faults], "; ".join(list(faults.values())[:5])
    if len(kept) < 2:
        raise InputError(
            f"The time column gives fewer than two periods that can be scored{skipped and ': '}{skipped}. "
            "Use other periods, or leave the time out."
        )
    message = f"{len(faults)} of the {len(periods.labels)} periods were not scored: {skipped}."
    return kept, [Notice(Code.ROWS_DROPPED, message)] if faults else []


def _scores(
    scored: Scored, others: Mapping[str, Mapping[str, float]], kinds: Mapping[str, PredictionKind], metric: Metric
) -> dict[str, dict[str, float]]:
    """Each model's metrics. Scores that are not probabilities predict no class, so only their order is measured."""
    return {
        model: {
            name: value
            for name, value in others.get(model, {}).items()
            if kind != "scores" or METRICS[name].needs == "ranking"
        }
        | {metric.name: scored.values[model]}
        for model, kind in kinds.items()
    }


def _calibration(
    rows: Predicted, names: Sequence[str], scoring: Scoring, metric: Metric, alpha: float
) -> Calibration | None:
    group_rows = None
    if (groups := rows.carried.get("group")) is not None:
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        group_rows = sizes[group]
    bins = {name: found for name in names if (found := binned(scoring, rows.predictions[name], group_rows))}
    return calibration(scoring, metric.name, bins, alpha)


def _lacking_notices(lacking: Lacking, rows: int) -> Iterator[Notice]:
    if lacking.rows:
        yield Notice(
            Code.ROWS_DROPPED,
            f"{lacking.rows:,} of {rows:,} rows lack a prediction ({lacking}). The first are at "
            f"{', '.join(map(str, lacking.first))}, counting from 0. The scores have the baseline's predictions there, "
            "and a gap is shown only if it also holds with those rows dropped. For a sharper answer, fill in what "
            "would be used there, or leave the rows out with data.where if they are missing by chance.",
        )
