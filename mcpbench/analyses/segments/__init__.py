"""Comparing two candidates within each level of a column."""
