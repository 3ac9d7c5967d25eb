"""Fitting candidates on the splits of a partition, and keeping their scores and predictions."""
