"""Sizes past which input is refused at once. Each is well above real use."""

COLUMNS = 10_000
CLASSES = 1_000
ALGORITHMS = 100
BLOCKS = 1_000
PERMUTATIONS = 10_000_000
CONFIG_BYTES = 1_000_000
CONFIG_DEPTH = 32
CONFIG_VALUES = 200_000
