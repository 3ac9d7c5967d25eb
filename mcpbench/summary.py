"""The types of summary.json.

They are TypedDicts because users get the summary as a plain dict. Every key is required, so a misspelt field fails
mypy. A statistic that the scores leave undefined is None.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypeAlias, TypedDict

from mcpbench.stats.results import (
    AnovaRow,
    Assumptions,
    BlockedAssumptions,
    Friedman,
    NoAssumptions,
    Pair,
    Status,
    TukeyRow,
    WholeModel,
)

FORMAT = 3
UNSCORED = ("failed", "not_tried")  # the statuses of leaderboard rows without a score

Json: TypeAlias = "Mapping[str, Json] | Sequence[Json] | str | int | float | bool | None"
PredictionKind = Literal["labels", "numbers", "probabilities", "scores", "model"]
Outcome = Literal["ship", "too_close", "depends", "possible_leak", "no_better_than_baseline", "incomplete"]
Rule = Literal["sole_best", "cheapest_within_margin", "best_mean"]
# What decided: a run's final, fitted models on test rows (`compare`, or a final under `data.test`), disjoint blocks,
# or folds or datasets scored elsewhere.
Basis = Literal["final", "models", "blocks", "folds", "datasets"]
SplitKind = Literal["random", "group", "time", "copies", "order", "test"]
ReasonCode = Literal[
    "no_scores",
    "final_failed",
    "worse_than_baseline",
    "no_rival",
    "not_better_than_baseline",
    "leak",
    "profile_failed",
    "rival_failed",
    "scores_missing",
    "baseline_failed",
    "failed_at_larger_size",
    "other_winner_on_random_folds",
    "few_units",
    "undecided",
    "behind_at_larger_size",
    "large_margin",
]


class DesignSection(TypedDict):
    """The `design` section of a config that gives this design. Scores made elsewhere have only a kind and counts."""

    kind: Literal["blocked", "crossed"]
    blocks: NotRequired[int]  # if blocked
    train_blocks: NotRequired[int]  # if crossed
    test_blocks: NotRequired[int]  # if crossed
    train_rows: NotRequired[int]
    test_rows: NotRequired[int]
    stratify: NotRequired[bool]
    power: NotRequired[float]
    curves: NotRequired[bool]
    max_pooled_rows: NotRequired[int]


class SplitChoice(TypedDict):
    """How test rows are kept apart from training rows, which says what the verdict holds for."""

    kind: SplitKind
    column: str | list[str] | None  # the time or the group; a list if several columns make a group
    found: bool  # the profile chose it in place of random folds
    is_feature: NotRequired[bool]  # the group's one column stays a feature, as when data.group is a list of one


class RandomSplit(TypedDict):
    """The same comparison on random folds, where the profile found a stricter split."""

    leader: str
    means: dict[str, float]  # best first
    baseline: float | None


class Recommendation(TypedDict):
    """Why the recommended algorithm was chosen."""

    proven: bool
    rule: Rule
    train_rows: int | None  # the size at which it was chosen
    within_margin: list[str]  # those shown to trail no other by more than the margin


class Reserved(TypedDict):
    """The recommended algorithm's score on rows that played no part in choosing it."""

    algorithm: str
    rows: int
    train_rows: int
    value: float | None
    reason: str | None  # why there is no value


PromotionResult = Literal[
    "promoted",
    "lost",
    "undecided",
    "possible_leak",
    "worse_in_segment",
    "check_failed",
    "large_margin",
    "no_score",
    "behind_at_larger_size",
    "missing_predictions",
]


class Promotion(TypedDict):
    """The challenger against the champion. A positive gap means that the challenger is better."""

    challenger: str
    require: Literal["better", "no-worse"]
    result: PromotionResult
    gap: float | None
    low: float | None
    high: float | None
    test_rows: int | None
    rows_needed: int | None  # about how many test rows would settle it, if it is undecided and that can be told
    worse_in: list[list[str]]  # the column and the label of each segment that would stop it


class Gate(TypedDict):
    """Whether the champion keeps its place or, with a challenger, whether that one is promoted."""

    champion: str
    passed: bool
    beaten_by: list[str]  # empty in a failed gate if the champion has no scores
    train_rows: int | None
    runs: NotRequired[int]  # that share alpha, if there are several
    promotion: NotRequired[Promotion]


class LeaderboardRow(TypedDict):
    """One algorithm against the leader. A positive gap means that the leader is better."""

    algorithm: str
    status: Literal["leader", "worse", "equivalent", "undecided", "failed", "not_tried"]
    value: float | None  # the mean score, or across datasets the mean rank
    gap: float | None
    low: float | None  # None for the leader, across datasets, and where the interval is unbounded
    high: float | None
    p: float | None  # adjusted over the pairs; None in a final, which has intervals only
    tied: bool  # its scores are identical to the leader's
    beaten_by: str | None  # the best algorithm that is shown to beat it
    test_sets: int  # how many it was scored on; fewer than the leader if it was dropped early
    fit_seconds: float | None
    predict_seconds: float | None
    seconds: float | None  # both together
    left_behind_at: NotRequired[int]  # if it was not tried at this size: the last at which it was


class Reason(TypedDict):
    """One reason why the outcome is not `ship`."""

    code: ReasonCode
    algorithms: list[str]  # the rivals that it concerns, if any
    train_rows: int | None  # the training size that it concerns, if not the one that decided


class Verdict(TypedDict):
    """What `decide` concluded. Every output reads its conclusions from here."""

    outcome: Outcome
    proven: bool  # true for `ship` alone
    reasons: list[Reason]  # the most serious first, which gives the outcome; empty for `ship`
    basis: Basis
    train_rows: int | None  # the size that decided; None if nothing was fitted
    test_sets: int  # how many folds, periods, blocks or datasets there are
    recommended: str | None
    rule: Rule | None  # by which it was chosen
    within_margin: list[str]  # those shown to trail no other by as much as the margin
    best: list[str]  # those that no other is shown to beat
    cheapest: str | None  # of the best
    most_lost: dict[str, float | None]  # for each of the best, the most by which another could be better
    means: dict[str, float]  # in the leaderboard's order
    baseline: float | None  # the score of predicting without features
    leaderboard: list[LeaderboardRow]  # the leader, the others nearest first, and then those without a score
    gate: Gate | None
    exact: NotRequired[bool]  # the final's training sets were disjoint
    near_tie: NotRequired[bool]  # it is only undecided, and every gap among the best is shown to be small


def main_algorithm(verdict: Verdict) -> str | None:
    """Return the algorithm that a report is mainly about: the challenger if it has a score, or the recommended one."""
    gate = verdict["gate"]
    challenger = gate["promotion"]["challenger"] if gate and "promotion" in gate else None
    return challenger if challenger in verdict["means"] else verdict["recommended"]


class NoticeEntry(TypedDict):
    """A warning."""

    code: str  # the value of a `Code`
    message: str
    mild: NotRequired[bool]  # it does not stop the verdict, as others of its code do
    columns: NotRequired[list[str]]  # those that it advises to leave out
    advice: NotRequired[str]  # the end of `message`, which says how


class MeanInterval(TypedDict):
    """An algorithm's mean at the design's size, with its own interval."""

    algorithm: str
    mean: float
    low: float
    high: float
    letters: str  # algorithms that share a letter are not shown to differ


class BlockMeans(TypedDict):
    """The ranking on the disjoint blocks at the design's size, which need not be the size that decided."""

    means: dict[str, float]
    best: list[str]  # those that no other is shown to beat at this size
    intervals: list[MeanInterval]  # best first


class CurvePoint(TypedDict):
    """The scores at one training size. The mappings are by algorithm."""

    train_rows: int
    sets: int  # how many training sets there are
    tested: bool  # if not, `alpha`, `best` and `pairs` are None
    alpha: float | None  # this size's share
    means: dict[str, float]
    low: dict[str, float] | None  # None with one training set
    high: dict[str, float] | None
    best: list[str] | None
    pairs: list[Pair] | None
    seconds: dict[str, float]


class SizeChange(TypedDict):
    """A larger size at which `winner` is shown to beat `loser`, which led at a smaller one."""

    train_rows: int | None
    winner: str
    loser: str
    diff: float  # the winner's mean minus the loser's
    low: float | None
    high: float | None


class SelectionEffect(TypedDict):
    """The mean of an algorithm with feature selection minus that of the same one without."""

    selected: str
    plain: str
    diff: float
    low: float
    high: float
    status: Status


class Disagreement(TypedDict):
    """A pair that one of the two tests finds different and the other does not."""

    a: str
    b: str
    pairwise: bool
    tukey: bool


class Advice(TypedDict):
    """The size of one fresh run that would settle `a` against `b`."""

    a: str
    b: str
    gap: float  # the gap that it would find
    settles: bool  # if not, even this run, the largest allowed, would miss the gap seen and the margin
    train_blocks: int
    test_blocks: int
    train_rows: int | None  # in a block
    test_rows: int | None  # in a block
    rows: int | None  # in all
    short: Literal["test_rows", "training_blocks"] | None  # which side adds more to the uncertainty


class WeightFacts(TypedDict):
    """The column that weights every fit and score."""

    column: str
    effective_rows: float  # the effective sample size


class OwnTestRows(TypedDict):
    """The usable rows on each side of `data.test`."""

    train_rows: int
    test_rows: int
    scored_rows: int | None  # by the final, which memory may cap; None without a final


class MemoryLimit(TypedDict):
    """The size to which a worker's memory lowered the final, and the algorithm that needed the most."""

    algorithm: str
    train_rows: int
    worker_bytes: int


class DataFacts(TypedDict):
    """The table that a run read."""

    path: str
    target: str
    task: str
    task_inferred: bool
    rows: int
    features: int
    columns: list[str]  # the features' names
    classes: dict[str, int]  # the rows of each class; empty for regression
    positive: str | None
    group: str | None  # several columns are joined by " + "
    time: str | None
    cutoff: str | None  # the time that separates the blocks' training rows from their test rows
    weight: NotRequired[WeightFacts]
    exposure: NotRequired[str]  # its column
    test: NotRequired[OwnTestRows]
    metric_inferred: NotRequired[bool]  # the config named neither a metric nor costs


class Times(TypedDict):
    """An algorithm's median seconds on one block."""

    fit: float
    predict: float


class CurveGap(TypedDict):
    """A training size at which an algorithm failed."""

    algorithm: str
    train_rows: int
    cause: str


class Histogram(TypedDict):
    """Counts, with one more edge than there are counts."""

    edges: list[float]
    counts: list[int]


class FeatureTest(TypedDict):
    """How one algorithm's features were tested. The result for each feature is in the `features` table."""

    permutations: int
    test: Literal["association", "reliance"]
    rows: int
    score_name: str
    effect_name: str
    hypothesis: str
    critical: float  # the 1 - alpha quantile of `null_max`
    null_max: Histogram  # of the largest z of each permutation
    z: dict[str, float]  # each feature's standardised score


class HistoryInputs(TypedDict):
    """What a run was given. All but `path` are digests, to tell what differs between two runs."""

    path: str
    content: str
    columns: str
    rows: str  # the `data` keys that choose, group and read the rows
    algorithms: dict[str, str]


class HistoryEntry(TypedDict):
    """One of the runs that asked the same question."""

    run: str  # its folder's name
    finished: str
    features: dict[str, list[str]]  # those selected, by algorithm
    metric: str
    means: dict[str, float]
    best: list[str]
    recommended: str | None
    from_final: bool  # `means` and `best` are from a final or from trained models, and not from blocks
    profit: NotRequired[bool]  # the metric is `cost`, and some cost is negative
    thresholds: NotRequired[dict[str, float]]  # those that are on probabilities, by algorithm
    inputs: NotRequired[HistoryInputs]  # not for scores made elsewhere


class FinalGap(TypedDict):
    """How much better the final's leader is than another algorithm, with the interval that decided."""

    algorithm: str
    folds: int  # that it was scored on; the gap is measured on those
    gap: float | None
    low: float | None  # None if the interval is unbounded, as a diverged model's is
    high: float | None
    status: Status  # of this algorithm against the leader


class FinalStep(TypedDict):
    """The means at a size that the final passed on its way to the whole table."""

    train_rows: int | None
    means: dict[str, float]


class Final(TypedDict):
    """The comparison at full size, which decides."""

    train_rows: int | None  # of the largest fit
    least_train_rows: NotRequired[int]  # of the smallest, in a backtest
    folds: int
    leader: str
    means: dict[str, float]  # best first. One that was dropped early is placed by its gap to the leader
    gaps: list[FinalGap]  # nearest first
    anova: NotRequired[list[AnovaRow]]  # if its training sets are disjoint
    tukey: NotRequired[list[TukeyRow]]
    steps: NotRequired[list[FinalStep]]  # its smaller sizes, of which the first has every algorithm
    memory_limit: NotRequired[MemoryLimit]


class Trend(TypedDict):
    """How the recommended algorithm's lead over a rival moved between a smaller size and the one that decided."""

    rival: str  # the nearest that is shown to be catching up, or else the nearest
    from_rows: int
    from_gap: float
    to_gap: float
    moving: Literal["growing", "shrinking"] | None  # None if no change is shown


class GridValue(TypedDict):
    """The combinations of a grid that have one value of a parameter."""

    value: str
    mean: float | None  # over the other parameters' values that every value of this one has a score with
    best: float
    combinations: int  # that have a score
    beaten: int  # of those, how many another algorithm is shown to beat


class GridSetting(TypedDict):
    """How much one parameter of a grid moved the score."""

    parameter: str
    spread: float | None  # from the lowest of its values' means to the highest
    values: list[GridValue]


class Grid(TypedDict):
    """An entry with a `grid`, and how much each of its parameters moved the score."""

    family: str
    train_rows: int | None  # the size of these scores
    combinations: int
    scored: int  # the others failed
    best: str
    settings: list[GridSetting]  # widest spread first


class RankPair(TypedDict):
    """Wilcoxon's signed-rank test of two algorithms over the datasets."""

    a: str
    b: str
    p_raw: float
    p: float  # adjusted over the pairs by Holm's method


class AcrossDatasets(TypedDict):
    """The comparison by ranks, which decides when the scores are from several datasets."""

    mean_ranks: dict[str, float]  # best first; 1 is best
    friedman: Friedman
    critical_difference: float  # Nemenyi's
    pairs: list[RankPair]


class DatasetDetails(TypedDict):
    """What the report says of the datasets beyond their ranks."""

    wins: dict[str, dict[str, int]]  # on how many datasets the first algorithm has a better score than the second
    fewest: int  # with fewer datasets than this, no pair could be shown to differ


class Reading(TypedDict):
    """What the rows of a table of scores were taken to be."""

    kind: Literal["independent", "folds", "datasets"]
    columns: list[str]  # those that said so; empty if none did
    folds: int | None  # of one cross-validation
    left_out: list[str]  # the datasets on which some algorithm has no score


class LeadOverTime(TypedDict):
    """How much better the recommended algorithm was than a rival in each period."""

    rival: str
    gaps: list[float]
    turn: Literal["changes_hands", "fades"] | None
    last: int  # the periods at the end that `late` is the mean of
    early: float  # the mean of as many at the start; or, if the lead changes hands, of all before it does
    late: float


class OverTime(TypedDict):
    """The recommended algorithm's leads in each period of time."""

    periods: list[str]  # their labels
    leads: list[LeadOverTime]  # nearest rival first


class Segment(TypedDict):
    """The score of `a`, the recommended algorithm, minus that of `b` on some rows. All the intervals hold at once."""

    column: str
    segment: str
    rows: int
    a: str
    b: str
    value_a: float | None  # None if the metric is undefined on the rows, as are `diff` and its interval
    value_b: float | None
    diff: float | None
    low: float | None  # None too if the interval is unbounded
    high: float | None
    status: Status  # of a against b
    warned: bool  # a is shown to be worse, by more than the margin if there is one


class MinimalSet(TypedDict):
    """The smallest tested set of an algorithm's features that is shown to lose less than the margin."""

    features: list[str]  # in the table's order; all of them if no smaller set was shown to do
    loss: float  # against all its features; negative if the set does better
    high: float  # the loss's one-sided upper bound


class SearchStep(TypedDict):
    """The test of one set. Each bound is one-sided."""

    dropped: list[str]  # from the set before it
    loss: float | None
    low: float | None
    high: float | None
    passed: bool


class FeatureSearch(TypedDict):
    """How an algorithm's fewest features were found."""

    features: int  # that it began with
    steps: list[SearchStep]  # largest first. Some are passed over after one that fails
    search_rows: int
    train_rows: int  # of the largest fit in the tests
    folds: int  # that tested
    in_time: bool  # they are periods
    held_constant: bool  # the estimator needs its columns, so features were held constant and not removed


class CalibrationPoint(TypedDict):
    """The rows in one range of predicted probability."""

    predicted: float  # their mean probability
    observed: float  # the share of them in which the event happened, with its interval
    low: float
    high: float
    share: float  # of all rows


class Calibrated(TypedDict):
    """One algorithm's probabilities, on all the rows that it predicted."""

    rows: int
    points: list[CalibrationPoint]
    error: float  # the mean distance of `observed` from `predicted`, with its interval
    low: float
    high: float
    status: Literal["good", "bad", "undecided"]  # by that interval and by each point's
    values: list[float | None]  # the metric at each threshold


class Calibration(TypedDict):
    """Whether probabilities can be taken as chances, and what each threshold on them would score."""

    positive: str | None  # the event. If None, it is that the likeliest class is right
    rate: float  # of the event
    tolerance: float
    metric: str  # if rows above a threshold are called positive; with no positive class, the error of those rows
    thresholds: list[float]
    algorithms: dict[str, Calibrated]  # those that give probabilities


class DecilePoint(TypedDict):
    """The rows in one decile of a predicted quantity, or all of them. With an exposure, means are per unit of it."""

    share: float  # of all rows, by weight; where means are compared, by weight times exposure
    predicted: float  # their mean prediction
    actual: float  # their actual mean or, for a quantile, the share of them that is at or below the prediction
    below: NotRequired[float]  # for a quantile, the share that is strictly below it
    low: float | None  # of `actual`; None if the rows are all of one group
    high: float | None
    off: bool  # the prediction is shown to be too high or too low here, allowing for all of the algorithm's points


class ByDecile(TypedDict):
    """One algorithm's predictions of a quantity, on all the rows that it predicted."""

    rows: int
    overall: DecilePoint
    points: list[DecilePoint]  # lowest first; fewer than ten if predictions are tied or rows are few


class Deciles(TypedDict):
    """Whether a predicted quantity is right on average or, for a quantile, covers the share that it should."""

    quantile: float | None  # that the metric asks for; None if means are compared
    signed: bool  # some actual values are negative
    algorithms: dict[str, ByDecile]


class Gain(TypedDict):
    """How much better an algorithm is than another in the final, with its interval. Positive is better."""

    over: str
    gain: float
    low: float | None
    high: float | None


class SearchFacts(TypedDict):
    """The rows on which settings and weights were chosen."""

    rows: int
    in_each_training_set: bool  # and not once, on search rows that nothing is tested on
    has_finalists: bool  # each training set made the last choice for a booster or a forest, among a few settings


class Tuning(TypedDict):
    """What was set for one algorithm or trained model, beyond its own settings."""

    params: Mapping[str, Json]  # the tuned settings of the export, and the objective that matches the metric
    trials: int  # of other settings
    threshold: float | None  # the positive class is predicted above this score; None if its own `predict` decides
    on_margins: NotRequired[bool]  # that score is its decision function, and not a probability
    chosen: NotRequired[bool]  # the threshold was chosen from the data, and not fixed by the config
    checked_on_export: NotRequired[bool]  # that has far more rows, so it takes another if that is clearly better
    cheapest_class: NotRequired[bool]  # it predicts the class with the lowest expected cost
    best_trial: NotRequired[int]  # the number of the trial that its settings come from
    is_improving: NotRequired[bool]  # its latest trials were still finding better settings
    few_trees: NotRequired[bool]  # a budget kept it from the number of trees that it would have had
    weights: NotRequired[dict[str, float]]  # of the blend's members
    over_defaults: NotRequired[Gain]  # its own defaults or, for the blend, those of the best single algorithm
    over_best: NotRequired[Gain]  # of the blend, over the best single algorithm


class ModelDetails(TypedDict):
    """How trained models were judged. The mappings are by model."""

    kinds: dict[str, PredictionKind]  # what its column was read as, unless it was given as a fitted model
    lacking: dict[str, int]  # the rows that it has no prediction for, if any
    left_out: int  # the rows that some model has no prediction for
    filled: bool  # the scores have the baseline's predictions there; otherwise they are without those rows
    by_sums: bool  # the table was too long to hold in memory
    threshold_rows: NotRequired[int]  # the rows on which thresholds were chosen, and on which no model is judged


class Details(TypedDict):
    """What the report needs beyond the summary's main fields."""

    curve: list[CurvePoint]  # ascending, with the final's among them; empty if there is one size
    size_change: SizeChange | None
    selection: list[SelectionEffect]
    disagreements: list[Disagreement]
    advice: Advice | None
    trend: Trend | None  # None without a smaller size that could be tested
    reading: Reading | None  # None unless the scores were made elsewhere
    datasets: DatasetDetails | None
    over_time: OverTime | None  # None unless the test sets are periods of time
    segments: list[Segment]
    search: SearchFacts | None  # None unless something was tuned or blended
    models: ModelDetails | None  # None unless trained models were compared
    title: str
    started: str | None  # when the data was first read
    finished: str
    data: DataFacts | None  # None for scores made elsewhere
    plan: list[str]  # why the design has its sizes
    seed: int | None
    command: str | None
    config: Mapping[str, Json]  # the user's settings, with every default filled in
    versions: dict[str, str]
    times: dict[str, Times]
    metrics: dict[str, dict[str, float]]  # the means, by metric and then by algorithm
    metrics_decide: NotRequired[bool]  # they are from the size that decided; an older run's are from the blocks
    importance: NotRequired[dict[str, float]]  # the main algorithm's chief features, with their shares
    full_names: NotRequired[dict[str, str]]  # by their short labels; only in a summary that `as_shown` returned
    out: NotRequired[str]  # the run folder, for the next command of a run that a command started
    gaps: list[CurveGap]
    feature_tests: dict[str, FeatureTest]
    feature_failures: dict[str, str]  # the cause, by algorithm
    minimal_features: dict[str, FeatureSearch]  # by algorithm
    selected: dict[str, list[str]]  # the features that passed their test, by algorithm
    history: list[HistoryEntry]  # oldest first and this run last; empty if it is the first


class Summary(TypedDict):
    """The whole of summary.json. The pairs and the classical tables are those of the blocks at the design's size.

    `means`, `best`, `recommended`, `recommendation`, `gate` and `final` are copies from `verdict`.
    """

    format: int
    metric: str
    higher_is_better: bool
    alpha: float
    margin: float | None
    comparison: str
    design: DesignSection
    verdict: Verdict
    split: SplitChoice | None  # None unless the command is `run`
    random_split: RandomSplit | None
    means: dict[str, float]
    baseline: float | None  # the score of predicting without features, on the blocks if there are any
    best: list[str]
    recommended: str | None
    recommendation: Recommendation | None
    reserved: Reserved | None
    gate: Gate | None
    failed: dict[str, str]  # the cause, by algorithm
    warnings: list[NoticeEntry]
    blocks: BlockMeans
    pairs: list[Pair]
    anova: list[AnovaRow]
    whole_model: WholeModel | None
    variance_components: Mapping[str, float | None]
    factorial: list[AnovaRow] | None  # None unless the algorithms pair off into plain and selected forms
    tukey: list[TukeyRow]
    letters: Mapping[str, str | None]  # by Tukey's test
    assumptions: Assumptions | BlockedAssumptions | NoAssumptions
    final: Final | None
    across_datasets: AcrossDatasets | None
    minimal_features: dict[str, MinimalSet]  # by algorithm
    calibration: Calibration | None  # None without a final, or without probabilities
    deciles: Deciles | None  # None without a final, and for classes
    tuning: dict[str, Tuning]  # for each algorithm that has a score, if anything was set for any of them
    grids: list[Grid]
    details: Details
