"""Confidence intervals for the gap between two candidates, for each kind of evidence."""
