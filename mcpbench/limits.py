"""Sizes past which input is refused at once, each well above real use, and the size under which a table is small."""

COLUMNS = 10_000
CLASSES = 1_000
ALGORITHMS = 100
BLOCKS = 1_000
FOLDS = 200
PERMUTATIONS = 10_000_000
CONFIG_BYTES = 1_000_000
CONFIG_DEPTH = 32
CONFIG_VALUES = 200_000

SMALL_TABLE = 2_000  # a tenth of fewer rows is too few to check a score on, and too many to spare
EXACT = 2**53  # a float holds every whole number up to this
