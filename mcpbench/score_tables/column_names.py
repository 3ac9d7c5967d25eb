"""The patterns of names and values by which the columns and rows of a score table are recognised."""

import math
import re
from collections.abc import Sequence

from mcpbench.metrics.names import built_in
from mcpbench.sources.csv.header import plain_name

FLAGS = "--algorithm, --score, --block and --dataset choose the columns."

_ID = r"s?( ?(id|name|no\.?|nr|number|index|idx|num|#))?"
_BLOCK = (
    r"((cv ?)?(block|resample|iteration|iter|run|trial|repeat|repetition|rep|seed|data ?set|task)"
    r"|((cv|k|outer|inner|val|validation) ?)?(fold|split))"
)
ROLES = {
    "algorithm": rf"(algorithm|algo|model|learner|classifier|regressor|estimator|method){_ID}",
    "train": rf"train(ing)?( ?(block|set|fold))?{_ID}",
    "test": rf"test(ing)?( ?(block|set|fold))?{_ID}",
    "block": rf"{_BLOCK}{_ID}|cv",
    "index": r"|unnamed: \d+|index|id|row|#|no\.?|nr|level \d",
    "metric": r"metric|measure",
    "cost": r"(n )?(train|test) (rows|size)|n (train|test|rows|samples)|rows"
    r"|((fit|predict|score|train|training|test|run|wall|cpu|elapsed|total) ?)?(seconds|time)( \(?(s|ms|sec)\)?)?",
}
DATASET = rf"(data ?set|task){_ID}"
FOLD = rf"(.* |cv|k|train|training|test|testing)?(fold|split)({_ID}|s? .*)|cv"  # of a column known to mark blocks
REPEAT = rf"(repeat|repetition|rep){_ID}"
RERUN = rf"{REPEAT}|(seed|run){_ID}"
DISJOINT = rf"((train|training|test|testing) ?)?block{_ID}|(train|test)(ing)?( ?set)?{_ID}"  # as a run names its blocks
TRUTH = (
    r"y|y ?(true|test|obs)|(true|actual) (y|label|class|value)"
    r"|(ground )?truth|(actual|label|target)s?|class|observed|outcome"
)
MAY_BE_NEGATIVE = r"(.* )?(?<!log )(loss|cost)"
_SPREAD = r"st(an)?d(ard)?\.? ?(dev(iation)?|err(or)?)|stdev|std|sd|sem?|variance"
MEASURE = (
    r"(balanced )?(accuracy|acc)|error( rate)?|(log ?)?loss|(roc )?auc|f1|precision|recall|r?mse|mae|r2|brier|score"
)
PART = r"train(ing)?|test(ing)?|val(id(ation)?)?|dev|holdout"
CENTRE = r"mean|average|avg|median|min(imum)?|max(imum)?"
SUMMARY = rf"((grand )?totals?|sum|count|overall|{CENTRE}|{_SPREAD})\.?( (rank|(({PART}) )?({MEASURE})))?:?"
NUMBERED_BLOCK = rf"{_BLOCK} ?\d+( test score)?"
NUMBERED_DATASET = r"(data ?set|task) ?\d+"
# Headers of figures that are kept beside the algorithms' scores.
NO_ALGORITHM = (
    rf"(({CENTRE}) )?(({PART}) )?({MEASURE})|(grand )?totals?|sum|diff(erence)?|delta|gap|p.?value|size"
    rf"|(.+ )?({_SPREAD}|time|seconds|duration|latency|memory)|(std|sd) .+"
    r"|.+ \(?([kmg]i?b|ms|secs?)\)?|(n|num|max|min) (features|estimators|trees|param(eter)?s|depth|iter(ations)?)"
    r"|epochs?|depth|param(eter)?s|learning rate|batch size|threshold|year"
)
# Names that other tools give their score columns.
_HIGHER = {"accuracy", "acc", "balanced_accuracy", "auc", "auroc", "precision", "recall", "f1_score", "mcc", "kappa"}
_LOWER = {"error_rate", "err", "loss", "logloss", "mse", "mape", "mean_squared_error", "mean_absolute_error"}
_HAS_NUMBER = re.compile(r"[-+−($€£¥. ]*\d[\d\s.,'’eE+-]*[%$€£¥)]?")


def name_matches(pattern: str, text: str) -> bool:
    """Return whether a name matches a pattern, whatever its case and spacing."""
    return re.fullmatch(pattern, plain_name(text)) is not None


def direction_by_name(name: str) -> bool | None:
    """Return whether higher is better for a score, or None if unknown. Names such as test_neg_mae are understood."""
    bare = re.sub(rf"^(mean )?({PART}|cv) ", "", plain_name(name))
    key = re.sub(r"[^a-z0-9]+", "_", bare).strip("_")
    if metric := built_in(name) or built_in(bare) or built_in(key):
        return metric.higher_is_better
    return True if bare.startswith("neg ") or key in _HIGHER else False if key in _LOWER else None


def is_metric(label: str) -> bool:
    return direction_by_name(label) is not None or name_matches(rf"{MEASURE}|sensitivity|specificity|r²", label)


def plain_number(cell: str) -> float:
    """Parse a plain number, or return NaN. It serves to recognise rows and columns, not to read the scores."""
    try:
        value = float(cell.replace(",", ".").rstrip("% "))
    except ValueError:
        return math.nan
    return value if abs(value) < 1e100 else math.nan


def has_scores(column: Sequence[str]) -> bool:
    return any(_HAS_NUMBER.fullmatch(cell) for cell in column)


def has_fractions(column: Sequence[str]) -> bool:
    """Return whether a column holds measurements, which unlike labels are not integers and seldom repeat."""
    values = set(column)
    fractions = [cell for cell in values if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)? ?%?", cell)]
    return len(fractions) > len(values) / 2 and (len(values) > len(column) / 2 or len(values) == 1)


def is_counter(column: Sequence[str]) -> bool:
    """Return whether a column holds consecutive integers, each once, such as 1 to 10 or a range of years."""
    if not all(re.fullmatch(r"\d{1,9}", cell) for cell in column):
        return False
    numbers = sorted(map(int, column))
    return len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
