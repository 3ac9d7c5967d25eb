"""The types of summary.json, and its defaults.

They are TypedDicts because users get the summary as a plain dict. Every key is required, so readers index and a
misspelt field fails mypy. A statistic that the scores leave undefined is None.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, Protocol, TypeAlias, TypedDict, cast, final

FORMAT = 2

Json: TypeAlias = "Mapping[str, Json] | Sequence[Json] | str | int | float | bool | None"
Status = Literal["better", "worse", "equivalent", "undecided"]
PredictionKind = Literal["labels", "numbers", "probabilities", "scores", "model"]
Rule = Literal["sole_best", "cheapest_within_margin", "best_mean"]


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


class Pair(TypedDict):
    """The mean of `a` less the mean of `b`, with an interval that holds for all pairs at once.

    Across datasets `diff` is the typical gap and has no `se`, and too few datasets leave the interval's ends null.
    """

    a: str
    b: str
    diff: float
    se: float | None
    low: float
    high: float
    p_raw: float
    p: float  # adjusted over the pairs
    status: Status  # of a against b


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


class Gate(TypedDict):
    """Whether the champion keeps its place."""

    champion: str
    passed: bool
    beaten_by: list[str]  # empty in a failed gate if the champion has no scores
    train_rows: int | None


class NoticeEntry(TypedDict):
    """A warning."""

    code: str  # the value of a `Code`
    message: str
    mild: NotRequired[bool]  # it does not stop the verdict, as others of its code do


class AnovaRow(TypedDict):
    """One source of variation and its F test. The residual has no test."""

    source: str
    df: float
    ss: float | None
    ms: float | None
    f: float | None
    df_den: float | None
    p: float | None


class WholeModel(TypedDict):
    """All effects together against the residual."""

    df: float
    ss: float | None
    f: float | None
    df_den: float | None
    p: float | None
    ss_total: float | None


class TukeyRow(TypedDict):
    """A pair by Tukey's test, which pools the variance of all pairs."""

    a: str
    b: str
    diff: float
    low: float | None
    high: float | None
    p: float | None


class Shapiro(TypedDict):
    """Shapiro and Wilk's test of normality."""

    w: float | None
    p: float | None


class Bartlett(TypedDict):
    """Bartlett's test of equal variances."""

    statistic: float | None
    df: int
    p: float | None


class SpreadTest(TypedDict):
    """A test of equal variances that is a one-way ANOVA of some measure of spread."""

    f: float | None
    df1: int
    df2: int
    p: float | None


class Sphericity(TypedDict):
    """Mauchly's test, and the algorithms' p as corrected by Greenhouse and Geisser (gg) and Huynh and Feldt (hf)."""

    mauchly_w: float | None
    mauchly_p: float | None
    gg_epsilon: float | None
    gg_p: float | None
    hf_epsilon: float | None
    hf_p: float | None


class Assumptions(TypedDict):
    """The tests of the ANOVA's assumptions that every design has."""

    shapiro: dict[str, Shapiro]  # by algorithm
    shapiro_residuals: Shapiro
    bartlett: Bartlett
    levene: SpreadTest
    brown_forsythe: SpreadTest
    obrien: SpreadTest


class BlockedAssumptions(Assumptions):
    """The tests of the assumptions of a blocked design."""

    sphericity: Sphericity


@final
class NoAssumptions(TypedDict):
    """Stands for the assumptions when fewer than two algorithms have scores."""


class Standing(TypedDict):
    """An algorithm's mean at the design's size, with its own interval."""

    algorithm: str
    mean: float
    low: float
    high: float
    letters: str  # algorithms that share a letter are not shown to differ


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
    """A larger size at which another algorithm is ahead of the design's leader."""

    shown: bool  # if not, it is a hint from a size that cannot be tested, and has no interval
    train_rows: int | None
    winner: str
    loser: str
    diff: float
    low: float | None
    high: float | None


class SelectionEffect(TypedDict):
    """An algorithm with feature selection, less the same one without."""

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
    train_blocks: int
    test_blocks: int
    test_rows: int | None  # in a block
    rows: int | None  # in all
    short: Literal["test_rows", "training_blocks"] | None  # which side adds more to the uncertainty
    message: str


class WeightFacts(TypedDict):
    """The column that weights every fit and score."""

    column: str
    effective_rows: float  # so many rows of equal weight would give a mean as exactly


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
    group: str | None
    time: str | None
    cutoff: str | None  # the time that parts training rows from test rows
    weight: NotRequired[WeightFacts]


class Times(TypedDict):
    """An algorithm's median seconds on one block."""

    fit: float
    predict: float


class CurveGap(TypedDict):
    """A training size at which an algorithm failed."""

    algorithm: str
    train_rows: int
    cause: str


class Period(TypedDict):
    """The mean scores on the test rows of one stretch of time."""

    label: str
    rows: int
    means: dict[str, float]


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
    from_final: NotRequired[bool]  # `means` and `best` are the final's; otherwise they are at the design's size
    inputs: NotRequired[HistoryInputs]  # not for scores made elsewhere


class FinalGap(TypedDict):
    """How much better the final's leader is than another algorithm, with the interval that decided."""

    algorithm: str
    folds: int  # that it played; the gap is measured on those
    gap: float
    low: float | None  # None if the interval is endless, as a diverged model's is
    high: float | None
    status: Status  # of this algorithm against the leader


class Final(TypedDict):
    """The comparison at full size, which decides."""

    train_rows: int | None  # of the largest fit
    folds: int
    leader: str
    means: dict[str, float]  # best first. One that left the race early is placed by its gap to the leader
    gaps: list[FinalGap]  # nearest first


class FinalDetails(TypedDict):
    """What the report says of the final beyond its gaps. The mappings are by algorithm."""

    periods: list[str]  # a label for each fold, if the folds are periods of time
    baseline: float | None  # the score of predicting without features
    times: dict[str, Times]
    leader_is_proven: bool  # it is shown to beat every other algorithm that has scores
    leaders: list[str]  # the leader, and those that it is not shown to beat
    cheapest: str  # of the leaders
    most_lost: dict[str, float | None]  # for each of the leaders, the most by which another could be better
    raced: bool  # whether algorithms could leave early
    rounds: int  # the folds that the leader played
    seconds: float  # that all its fits and predictions took
    seconds_saved: float  # by the fits that racing spared, at each algorithm's own pace
    failed: list[str]  # those that had scores on the blocks but failed here; the summary's `failed` says why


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
    parameter: str
    spread: float | None  # from the lowest of its values' means to the highest
    values: list[GridValue]


class Grid(TypedDict):
    """An entry with a `grid`, by the final's scores or else by those at the design's size."""

    family: str
    combinations: int
    scored: int  # the others failed
    best: str
    settings: list[GridSetting]  # widest spread first


class Friedman(TypedDict):
    """Friedman's test that all algorithms rank alike, corrected for ties."""

    statistic: float
    p: float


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
    """How much better the recommended algorithm was than a rival in each of the final's periods."""

    rival: str
    gaps: list[float]
    turn: Literal["changes_hands", "fades"] | None
    last: int  # the periods at the end that `late` is the mean of
    early: float  # the mean of as many at the start; or, if the lead changes hands, of all before it does
    late: float


class Segment(TypedDict):
    """The score of `a`, the recommended algorithm, less that of `b` on some rows. All the intervals hold at once."""

    column: str
    segment: str
    rows: int
    a: str
    b: str
    value_a: float | None  # None if the metric is undefined on the rows, as are `diff` and its interval
    value_b: float | None
    diff: float | None
    low: float | None  # None too if the interval is endless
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


class ModelDetails(TypedDict):
    """How trained models were judged. The mappings are by model."""

    kinds: dict[str, PredictionKind]  # what its column was read as, unless it was given as a fitted model
    lacking: dict[str, int]  # the rows that it has no prediction for, if any
    left_out: int  # the rows that some model has no prediction for
    filled: NotRequired[bool]  # the scores have the baseline's predictions there; otherwise they are without those rows
    by_sums: bool  # the table was too long to hold in memory


class Details(TypedDict):
    """What the report needs beyond the summary's main fields."""

    leaderboard: list[Standing]  # best first
    curve: list[CurvePoint]  # ascending, with the final's among them; empty if there is one size
    size_change: SizeChange | None
    selection: list[SelectionEffect]
    disagreements: list[Disagreement]
    advice: Advice | None
    final: FinalDetails | None
    trend: Trend | None  # None without a smaller size that could be tested
    grids: list[Grid]
    reading: Reading | None  # None unless the scores were made elsewhere
    datasets: DatasetDetails | None
    over_time: list[LeadOverTime]  # nearest rival first; empty unless the final's folds are periods
    segments: list[Segment]
    calibration: Calibration | None  # None without a final, or without probabilities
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
    gaps: list[CurveGap]
    periods: list[Period]
    feature_tests: dict[str, FeatureTest]
    feature_failures: dict[str, str]  # the cause, by algorithm
    minimal_features: dict[str, FeatureSearch]  # by algorithm
    selected: dict[str, list[str]]  # the features that passed their test, by algorithm
    history: list[HistoryEntry]  # oldest first and this run last; empty if it is the first


class Summary(TypedDict):
    """The whole of summary.json. Means, pairs and the papers' tables are at the design's size.

    The recommendation and the gate come from the final, if there is one.
    """

    format: int
    metric: str
    higher_is_better: bool
    alpha: float
    margin: float | None
    comparison: str
    design: DesignSection
    means: dict[str, float]
    baseline: float | None  # the score of predicting without features
    best: list[str]  # those that no other is shown to beat
    recommended: str | None
    recommendation: Recommendation | None
    reserved: Reserved | None
    gate: Gate | None
    failed: dict[str, str]  # the cause, by algorithm
    warnings: list[NoticeEntry]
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
    details: Details


class StatedRules(Protocol):
    """The rules of judging that a summary states."""

    @property
    def higher_is_better(self) -> bool: ...
    @property
    def alpha(self) -> float: ...
    @property
    def margin(self) -> float | None: ...
    @property
    def comparison(self) -> str: ...


def empty_summary(metric: str, rules: StatedRules, design: DesignSection) -> Summary:
    """Every key of a summary, as it stands when nothing could be compared."""
    return _defaults(metric, rules.higher_is_better, rules.alpha, rules.margin, rules.comparison, design)


def completed(stored: Mapping[str, object]) -> Summary:
    """A copy of a stored summary with the default for each key that it lacks, so that an older one reads as new."""
    old = cast(Summary, stored)
    defaults = _defaults(
        old["metric"], old["higher_is_better"], old["alpha"], old["margin"], old["comparison"], old["design"]
    )
    return {**defaults, **old, "details": {**defaults["details"], **old["details"]}}


def _defaults(
    metric: str, higher_is_better: bool, alpha: float, margin: float | None, comparison: str, design: DesignSection
) -> Summary:
    return {
        "format": FORMAT,
        "metric": metric,
        "higher_is_better": higher_is_better,
        "alpha": alpha,
        "margin": margin,
        "comparison": comparison,
        "design": design,
        "means": {},
        "baseline": None,
        "best": [],
        "recommended": None,
        "recommendation": None,
        "reserved": None,
        "gate": None,
        "failed": {},
        "warnings": [],
        "pairs": [],
        "anova": [],
        "whole_model": None,
        "variance_components": {},
        "factorial": None,
        "tukey": [],
        "letters": {},
        "assumptions": {},
        "final": None,
        "across_datasets": None,
        "minimal_features": {},
        "details": {
            "leaderboard": [],
            "curve": [],
            "size_change": None,
            "selection": [],
            "disagreements": [],
            "advice": None,
            "final": None,
            "trend": None,
            "over_time": [],
            "segments": [],
            "calibration": None,
            "models": None,
            "grids": [],
            "reading": None,
            "datasets": None,
            "title": "",
            "started": None,
            "finished": "",
            "data": None,
            "plan": [],
            "seed": None,
            "command": None,
            "config": {},
            "versions": {},
            "times": {},
            "metrics": {},
            "gaps": [],
            "periods": [],
            "feature_tests": {},
            "feature_failures": {},
            "minimal_features": {},
            "selected": {},
            "history": [],
        },
    }
