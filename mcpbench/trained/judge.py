"""Comparing trained models on a table: their scores, the verdict, the segments and the calibration."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from mcpbench.algorithms.roster import BASELINE
from mcpbench.analyses.calibration import bin_models, calibration
from mcpbench.analyses.deciles import deciles, nominal_quantile, sum_models
from mcpbench.analyses.over_time import leads_over_time
from mcpbench.analyses.segments import conclude_segments, gathered
from mcpbench.config.model import SharedConfig
from mcpbench.errors import InputError
from mcpbench.metrics.choose import cost_notices
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.names import built_in_metric
from mcpbench.metrics.subsets import SubsetScores
from mcpbench.notices import Code, Notice
from mcpbench.partition.cut_final import LEAST_PERIOD_SHARE
from mcpbench.stats.intervals.fixed_models import ModelScores, clipped_name, has_outlier, judge_models
from mcpbench.stats.intervals.fold_scores import NONE_UNSEEN, row_errors
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.summary import Calibration, Deciles, ModelDetails, OverTime, PredictionKind, Segment, Tuning, Verdict
from mcpbench.table.counts import TableCounts
from mcpbench.trained.checks import leak_notices, rate_notices, refuse_reversed
from mcpbench.trained.missing import RaceWithMissingRows, confirm_segments, fill_with_baseline, missing_notice
from mcpbench.trained.predictors import ClippedPredictor, Predictor
from mcpbench.trained.scoring import CellScores, ModelScorer, StreamingScorer, open_scorer
from mcpbench.trained.stream import Stream
from mcpbench.trained.survey import survey_table
from mcpbench.trained.thresholds import decide_rules
from mcpbench.verdict.choice import pair_to_compare
from mcpbench.verdict.decide import decide
from mcpbench.verdict.from_folds import model_evidence


class TooFewPeriodsError(InputError):
    """The metric is defined in fewer than two periods."""


@dataclass(frozen=True)
class ModelComparison:
    """Everything that a comparison of trained models adds to the summary."""

    rules: Rules
    verdict: Verdict
    over_time: OverTime | None
    segments: list[Segment]
    scores: list[dict[str, dict[str, float]]]  # for each period that was scored: by model, and then by metric
    shares: np.ndarray  # the weight of each of those periods
    calibration: Calibration | None
    deciles: Deciles | None
    details: ModelDetails
    tuning: dict[str, Tuning]
    rows: int
    notices: list[Notice]


@dataclass(frozen=True)
class _PeriodScores:
    """The models' scores in the periods that could be scored."""

    scorer: ModelScorer
    by_period: CellScores
    race: Race
    notices: list[Notice]


def judge(
    config: SharedConfig, counts: TableCounts, models: Sequence[Predictor], scoring: Scoring, metric: Metric
) -> ModelComparison:
    """Score the models, and decide between them."""
    limits = metric.score_range(scoring.class_info)
    rules = Rules(metric.higher_is_better, config.alpha, config.margin, score_range=limits, **config.gate_rules)
    decisions = decide_rules(config, counts, models, scoring, metric)
    models = [replace(model, decision=decisions.rules.get(model.name)) for model in models]
    survey = survey_table(config, counts, decisions.set_aside, scoring, metric)
    judged = decisions.set_aside.judges if decisions.set_aside else None

    def score(predictors: Sequence[Predictor]) -> _PeriodScores:
        scorer = open_scorer(Stream(counts, [*predictors, survey.baseline], keeps=judged), survey, scoring, metric)
        return _score_periods(scorer, predictors, rules, decisions.regrets)

    scores = on_complete_rows = score(models)
    rows = scores.scorer.rows
    missing = scores.scorer.stream.missing
    refuse_reversed(rows, models, scoring)
    race = scores.race
    if missing.rows:
        scores = score([fill_with_baseline(model, rows, missing, survey.baseline) for model in models])
        race = RaceWithMissingRows(
            scores.race.scores, rules, BASELINE, scores.race.unseen, on_complete_rows=race, incomplete=missing.by_model
        )
    evidence = model_evidence(race)
    pair = pair_to_compare(evidence, rules)
    assert pair is not None
    segments, warnings = _compare_segments(scores, pair)
    if missing.by_model.keys() & set(pair):
        segments = confirm_segments(segments, _compare_segments(on_complete_rows, pair)[0], rules)
        evidence = replace(evidence, on_complete_rows=model_evidence(on_complete_rows.race))
    leaks = leak_notices(rows.predictions, scoring, evidence, rules)
    evidence = replace(evidence, segments=segments, warnings=[*evidence.warnings, *leaks])
    verdict = decide(evidence, rules)

    kinds: dict[str, PredictionKind] = {model.name: model.kind for model in models}
    for name, kind in kinds.items():
        if kind == "scores" and rows.predictions[name].are_probabilities:
            kinds[name] = "probabilities"
    bins = bin_models(scoring, kinds, rows.predictions.__getitem__, rows.carried.get("group"))
    quantile = nominal_quantile(metric)
    sums = {} if scoring.classes else sum_models(quantile, kinds, rows.predictions.__getitem__, rows.carried)
    labels = [survey.period_labels[period] for period in scores.by_period if survey.period_labels]
    by_sums = isinstance(scores.scorer, StreamingScorer)
    details = ModelDetails(
        kinds=kinds, lacking=dict(missing.by_model), left_out=missing.rows, filled=True, by_sums=by_sums
    )
    if decisions.set_aside:
        details["threshold_rows"] = decisions.rows
    notices = [*evidence.warnings, *warnings, *missing_notice(missing, counts.rows - decisions.rows), *scores.notices]
    notices += [*decisions.notices, *cost_notices(scoring), *rate_notices(rows, kinds, counts.schema, metric)]
    return ModelComparison(
        rules=rules,
        verdict=verdict,
        over_time=leads_over_time(race, verdict["recommended"], labels),
        segments=segments,
        scores=[_all_metrics(scores, period, kinds, decisions.rules) for period in scores.by_period],
        shares=race.scores.shares,
        calibration=calibration(scoring, metric.name, bins, rules.alpha),
        details=details,
        tuning=decisions.describe(list(kinds), rows),
        deciles=deciles(quantile, sums, rules.alpha),
        rows=sum(period.size.rows for period in scores.by_period.values()),
        notices=notices,
    )


def _score_periods(
    scorer: ModelScorer, models: Sequence[Predictor], rules: Rules, regrets: Mapping[str, float]
) -> _PeriodScores:
    """Score every model in each period, on the rows that the scorer's stream gives."""
    counts = scorer.stream.counts
    by_period = scorer.by_period()
    if clipped := list(_clipped_copies(models, by_period, scorer)):
        stream = replace(scorer.stream, predictors=[*scorer.stream.predictors, *clipped])
        by_period = open_scorer(stream, scorer.survey, scorer.scoring, scorer.metric).by_period()
    by_period, notices = _usable_periods(by_period, scorer)
    periods = list(by_period.values())
    scores = model_scores(periods, rules, {copy.model.name: copy.name for copy in clipped}, regrets)
    rows = sum(period.size.rows for period in periods)
    effective_share = counts.weights.effective_rows / counts.rows if counts.weights else 1
    unseen = scorer.scoring.unseen_mistakes(scorer.metric, counts.class_counts, rows * effective_share)
    if len(periods) == 1 and periods[0].counts_errors:
        unseen = NONE_UNSEEN  # the sign test's interval already allows for them
    return _PeriodScores(scorer, by_period, Race(scores, rules, BASELINE, unseen), notices)


def model_scores(
    periods: Sequence[SubsetScores],
    rules: Rules,
    clipped: Mapping[str, str] | None = None,
    regrets: Mapping[str, float] | None = None,
) -> ModelScores:
    """Return the scores in the form that the verdict takes. `clipped` and `regrets` are as in `ModelScores`."""
    clipped = clipped or {}
    in_time = len(periods) > 1
    names = [name for name in periods[0].values if name not in clipped.values()]
    values = {name: [period.values[name] for period in periods] for name in names}
    # Only the plot over time reads the errors of all pairs, which are slow to find for many models on many rows.
    errors = [row_errors(period.deviations if in_time else {}, period.size) for period in periods]
    parts = cache(lambda a, b: [period.part(a, b) for period in periods])
    return ModelScores(
        values, errors, len(periods), rules.sign, in_time=in_time, parts=parts, clipped=clipped, regrets=regrets or {}
    )


def _clipped_copies(models: Sequence[Predictor], scores: CellScores, scorer: ModelScorer) -> Iterator[ClippedPredictor]:
    """Yield a clipped copy of each regressor whose error comes mostly from one row, group or slice."""
    for model in () if scorer.scoring.classes or scorer.scoring.scorer else models:
        if any(has_outlier(period.deviations[model.name]) for period in scores.values() if period.values):
            ends = scorer.metric.clipping_range(scorer.rows.actual)
            yield ClippedPredictor(clipped_name(model.name), model.columns, model, *ends)


def _usable_periods(scores: CellScores, scorer: ModelScorer) -> tuple[CellScores, list[Notice]]:
    """Return the periods that could be scored, with a warning that names the others. Raise if there are too few."""
    labels = scorer.survey.period_labels
    missing = scorer.stream.missing
    note = f" That is without the rows that lack a prediction ({missing})." if missing.rows else ""
    if not labels and not scores[0].values:
        rows = scores[0].size.rows
        raise InputError(
            f"{scorer.metric.name} is undefined or infinite on the {rows:,} rows that can be judged.{note}"
        )
    least_rows = LEAST_PERIOD_SHARE * np.median([period.size.rows for period in scores.values()])
    faults = {}
    for index, label in enumerate(labels):
        if (period := scores.get(index)) is None or period.size.rows < least_rows:
            faults[index] = f"{label} has {f'only {period.size.rows:,}' if period else 'no'} rows"
        elif not period.values:
            faults[index] = f"{scorer.metric.name} is undefined on {label}"
    usable = {index: period for index, period in scores.items() if index not in faults}
    skipped = "; ".join(list(faults.values())[:5])
    if labels and len(usable) < 2:
        raise TooFewPeriodsError(
            f"The time column gives fewer than two periods that can be scored{skipped and ': '}{skipped}. "
            f"Use other periods, or leave the time out.{note}"
        )
    message = f"{len(faults)} of the {len(labels)} periods were not scored: {skipped}."
    return usable, [Notice(Code.ROWS_DROPPED, message)] if faults else []


def _compare_segments(scores: _PeriodScores, pair: tuple[str, str]) -> tuple[list[Segment], list[Notice]]:
    """Compare a pair of models in each segment."""
    survey = scores.scorer.survey
    segments = []
    for column, levels in survey.segments.items():
        cells = scores.scorer.by_segment(pair, column)
        n_levels = len(levels.labels)
        periods = [
            {cell % n_levels: own.part(*pair) for cell, own in cells.items() if cell // n_levels == period}
            for period in scores.by_period
        ]
        segments += gathered(str(column.column), levels.labels, periods)
    interval = partial(judge_models, in_time=bool(survey.period_labels))
    return conclude_segments(segments, pair, scores.race.rules, interval, fraction=scores.scorer.metric.fraction)


def _all_metrics(
    scores: _PeriodScores, period: int, kinds: Mapping[str, str], with_rule: Container[str]
) -> dict[str, dict[str, float]]:
    """Return each model's metrics in a period. A streamed table has only the deciding metric."""
    scorer = scores.scorer
    rows = np.flatnonzero(scorer.survey.cells(scorer.rows) == period)
    by_model = {}
    for model, kind in kinds.items():
        predictions = scorer.rows.predictions[model]
        values = {} if isinstance(scorer, StreamingScorer) else scorer.scoring.measure(predictions[rows])
        if kind == "scores" and model not in with_rule:  # they predict no class, so only their order counts
            values = {name: value for name, value in values.items() if built_in_metric(name).needs == "ranking"}
        by_model[model] = values | {scorer.metric.name: scores.by_period[period].values[model]}
    return by_model
