"""Leaving out the rows that `data.where` rejects, and marking those that `data.test` names."""
