"""Limits on the size of the input, each well above real use, and a few thresholds that several packages share."""

COLUMNS = 10_000
CLASSES = 1_000
ALGORITHMS = 100
BLOCKS = 1_000
FOLDS = 200
TRIALS = 10_000
PERMUTATIONS = 10_000_000
GATE_RUNS = 100_000
CONFIG_BYTES = 1_000_000
CONFIG_DEPTH = 32
CONFIG_VALUES = 200_000

SMALL_TABLE = 2_000  # below this many rows, a 10% holdout is too small to confirm a score, and costly to give up
RARE_CLASS_SHARE = 0.15  # with a rarer class than this, of two, ROC AUC decides unless a metric is named
FEWEST_TRIALS = 8  # with fewer, nothing shows that a search has levelled off
