"""Choosing each algorithm's settings, and a blend's weights, on rows that never score them."""
