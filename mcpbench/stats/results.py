"""The rows that the statistical tests return. An undefined statistic is NaN, or None once it is stored."""

from typing import Literal, TypedDict, final

Status = Literal["better", "worse", "equivalent", "undecided"]


class PairTest(TypedDict):
    """The mean of `a` minus the mean of `b`, with an interval that holds for all pairs at once.

    Across datasets `diff` is the typical gap and has no `se`, and with too few datasets the interval is unbounded.
    """

    a: str
    b: str
    diff: float
    se: float | None
    low: float
    high: float
    p_raw: float
    p: float  # adjusted over the pairs


class Pair(PairTest):
    """The test of a pair, with its conclusion."""

    status: Status  # of a against b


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
    """The F test of all effects together against the residual."""

    df: float
    ss: float | None
    f: float | None
    df_den: float | None
    p: float | None
    ss_total: float | None


class TukeyRow(TypedDict):
    """One pair in Tukey's test, which pools the variance of all pairs."""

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
    """The empty set of tests, for when fewer than two algorithms have scores."""


class Friedman(TypedDict):
    """Friedman's test that all algorithms rank alike, corrected for ties."""

    statistic: float
    p: float
