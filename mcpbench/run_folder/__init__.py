"""The folder that a run writes: its lock, its files, and the runs beside it."""
