"""Sharing a time budget among the stages of a run."""
