"""The words and shapes by which the parts of a score table are known."""

import math
import re
from collections.abc import Sequence

from mcpbench.data.text.header import fold

_ID = r"s?( ?(id|name|no\.?|nr|number|index|#))?"
_BLOCK = r"(cv ?)?(block|fold|split|resample|iteration|iter|run|trial|repeat|repetition|rep|seed|data ?set|task)"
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
_SPREAD = r"st(an)?d(ard)?\.? ?(dev(iation)?|err(or)?)|stdev|std|sd|sem?|variance"
MEASURE = (
    r"(balanced )?(accuracy|acc)|error( rate)?|(log ?)?loss|(roc )?auc|f1|precision|recall|r?mse|mae|r2|brier|score"
)
PART = r"train(ing)?|test(ing)?|val(id(ation)?)?|dev|holdout"
CENTRE = r"mean|average|avg|median|min(imum)?|max(imum)?"
SUMMARY = rf"((grand )?totals?|sum|count|overall|{CENTRE}|{_SPREAD})\.?( (rank|(({PART}) )?({MEASURE})))?:?"
NUMBERED_BLOCK = rf"{_BLOCK} ?\d+( test score)?"
# Headers of figures that are kept beside the algorithms' scores.
NO_ALGORITHM = (
    rf"(({CENTRE}) )?(({PART}) )?({MEASURE})|(grand )?totals?|sum|diff(erence)?|delta|gap|p.?value|size"
    rf"|(.+ )?({_SPREAD}|time|seconds|duration)|(std|sd) .+"
)
_HAS_NUMBER = re.compile(r"[-+−($€£¥. ]*\d[\d\s.,'’eE+-]*[%$€£¥)]?")


def named(pattern: str, text: str) -> bool:
    return re.fullmatch(pattern, fold(text)) is not None


def rough(cell: str) -> float:
    """A plain number's value, for judging what a row or a column is; NaN for anything else."""
    try:
        value = float(cell.replace(",", ".").rstrip("% "))
    except ValueError:
        return math.nan
    return value if abs(value) < 1e100 else math.nan


def has_scores(column: Sequence[str]) -> bool:
    return any(_HAS_NUMBER.fullmatch(cell) for cell in column)


def has_fractions(column: Sequence[str]) -> bool:
    """Whether the column has measurements, which unlike labels are not whole and seldom repeat."""
    values = set(column)
    fractions = [cell for cell in values if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)? ?%?", cell)]
    return len(fractions) > len(values) / 2 and (len(values) > len(column) / 2 or len(values) == 1)


def is_counter(column: Sequence[str]) -> bool:
    """Whether the column holds a run of whole numbers, each once, such as 1 to 10 or a span of years."""
    if not all(re.fullmatch(r"\d{1,9}", cell) for cell in column):
        return False
    numbers = sorted(map(int, column))
    return len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
