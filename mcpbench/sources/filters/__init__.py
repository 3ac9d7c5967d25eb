"""Leaving out the rows that `data.where` rejects."""
