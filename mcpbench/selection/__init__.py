"""Randomization tests of features, adjusted for having tried them all."""

from mcpbench.selection.selector import RandomizationSelector

__all__ = ["RandomizationSelector"]
