"""Every warning code, with its title."""

from enum import StrEnum
from typing import NamedTuple, Self


class Code(StrEnum):
    """The kinds of warning, most serious first.

    `heading` titles one in the report. `doubt` is what the verdict itself says of a warning that weakens it.
    """

    heading: str
    doubt: str | None

    def __new__(cls, code: str, heading: str, doubt: str | None = None) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.heading, member.doubt = code, heading, doubt
        return member

    POSSIBLE_LEAK = "possible_leak", "Possible leak"
    PROFILE_FAILED = "profile_failed", "The table was not checked"
    NO_BETTER_THAN_BASELINE = "no_better_than_baseline", "No better than the baseline"
    FEW_UNITS = "few_units", "Too few independent units"
    RANKING_CHANGES_WITH_SIZE = "ranking_changes_with_size", "Ranking changes with size"
    WORSE_IN_SEGMENT = "worse_in_segment", "Worse in a segment"
    TEST_ROWS = "test_rows", "About your test rows"
    LARGE_MARGIN = (
        "large_margin",
        "Margin too wide",
        "The margin is so wide that even a useless model could be within it; check its units.",
    )
    INDEPENDENCE_ASSUMED = (
        "independence_assumed",
        "Independence assumed",
        "This assumes independent blocks; overlapping folds make the intervals too narrow.",
    )
    PREDICTS_RATES = (
        "predicts_rates",
        "Predictions look like rates",
        "Some predictions look like rates, but were judged as totals; see the warning.",
    )
    NO_THRESHOLD_ROWS = "no_threshold_rows", "Too few rows to choose thresholds"
    NO_OBJECTIVE = "no_objective", "Fitted for another loss"
    UNLISTED_COST = "unlisted_cost", "A mistake has no listed cost"
    WEIGHTS_UNUSED = "weights_unused", "Fitted without weights"
    DOUBTFUL_WEIGHTS = "doubtful_weights", "Check the weights"
    REFITTED = "refitted", "A fitted model was fitted again"
    EARLIER_DATA = "earlier_data", "Earlier data", "This run was resumed on the rows that it first read."
    CHECK_FAILED = "check_failed", "A check failed"
    SIMILAR_LABELS = "similar_labels", "Similar labels"
    OUTLYING_BLOCK = (
        "outlying_block",
        "Outlying block",
        "At least one block is an outlier, so the confidence may be overstated.",
    )
    FEW_BLOCKS = (
        "few_blocks",
        "Few blocks",
        "There are few blocks, so the intervals lean on assumptions that cannot be checked.",
    )
    ID_LIKE_COLUMN = "id_like_column", "Id-like column"
    RARE_CLASS = "rare_class", "Rare class"
    UNEQUAL_PAIR_VARIANCE = "unequal_pair_variance", "Pairs vary unequally"
    SMALLER_BLOCKS = "smaller_blocks", "Smaller blocks"
    ROWS_DROPPED = "rows_dropped", "Rows dropped"
    COLUMN_SKIPPED = "column_skipped", "Column skipped"
    VALUES_MISSING = "values_missing", "Values treated as missing"
    LARGE_VALUES = "large_values", "Very large values"
    TEXT_READ_AS = "text_read_as", "How the text was read"


# These qualify the tables of the blocks, and not a verdict that the final made.
ABOUT_BLOCKS = frozenset(
    {Code.OUTLYING_BLOCK, Code.FEW_BLOCKS, Code.UNEQUAL_PAIR_VARIANCE, Code.SMALLER_BLOCKS, Code.RARE_CLASS}
)


class Notice(NamedTuple):
    """A warning for the report. The message names its subject and a remedy."""

    code: Code
    message: str
    mild: bool = False  # it does not stop the verdict, as others of its code do
    about: tuple[str, ...] = ()  # the algorithms that it concerns, if not all
    columns: tuple[str, ...] = ()  # those that it advises to leave out
    advice: str = ""  # how to do so, which follows the message

    @property
    def text(self) -> str:
        return f"{self.message} {self.advice}".rstrip()
